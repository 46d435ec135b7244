/* classes.h: remembers the namesakes of the scripts that have been read, for all processes. It holds no file open.
 * Start from {.room = BYTES}. */
#pragma once

#include "common/table.h"
#include "sidecar/source_maps/namesakes.h"

enum { CLASSES_MAX_SCRIPT_MIB = 32 };

struct classes {
    size_t room; /* past it, all are forgotten, and read again as needed */
    /* private */
    struct table scripts; /* a file's device, inode, size and time -> struct namesakes */
    size_t bytes;
    uint64_t forgotten; /* how many scripts have been */
};

/* A ticket stands for a script that has been read; 0 for none. NULL once the script has been forgotten. */
const struct namesakes *classes_recall(const struct classes *classes, uint64_t ticket);
/* Reads the script, unless it is known. One that cannot be understood has no namesakes; it gives an error only the
 * first time, and a ticket too. ENODATA means that there is no such file, or none that may be read. */
MUST_USE bool classes_learn(struct classes *classes, int root_fd, const char *path, struct effort *effort,
                            uint64_t *ticket, struct error *err);
void classes_release(struct classes *classes);
