/* origin.h: which profiles a merged file is the sum of. The counts travel in the file's comments, so that they outlast
 * a download and `go tool pprof -comments` shows them. Users keep such files as baselines, so the form is fixed. */
#pragma once

#include "common/pprof/pprof.h"

struct pprof_origin {
    size_t merged, matched;
    size_t untimed;  /* left out for having no duration */
    size_t unusable; /* left out for being unreadable, or in other units */
    bool is_average; /* only written: such a file reads as one profile */
    /* These are only read. */
    bool is_merged;
    bool is_whole_job;
};

/* The comment of a profile that covers a command from its start to its own, successful end. */
#define PPROF_WHOLE_JOB "podprof: the whole of a job"

void pprof_origin_write(struct pprof *profile, const struct pprof_origin *origin);
/* A file with no such comments is one profile. */
struct pprof_origin pprof_origin_read(const struct pprof *profile);
