/* shortfall.h: decides from a census how much CPU time no sample covers. Samples only estimate the time of their
 * process, so a difference counts only if chance could not explain it. Times are in seconds. */
#pragma once

#include "sidecar/profiling/coverage/census.h"

enum { SHORTFALL_MAX_NAMES = 8 };

struct shortfall {
    double total, missing; /* the container's, less podprof's own; and what no sample covers of that */
    double lasting;        /* the part of `missing` from processes that more than one look found */
    double unnamed;        /* the part of it that is in none of `parts` */
    size_t part_count;
    struct shortfall_part {
        char name[PROC_NAME_BYTES];
        double missing, lasting;
        bool has_agent, has_declined;
    } parts[SHORTFALL_MAX_NAMES]; /* the largest first */
};

struct shortfall shortfall_of(const struct census *census);
/* Whether it is most of the container's CPU time over that many seconds, in a container that was not idle. */
bool shortfall_is_most(const struct shortfall *shortfall, double seconds);
bool sighting_is_overhead(const struct sighting *sighting);
