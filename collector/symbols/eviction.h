/* eviction.h: which debug files go when a new one does not fit. It does no I/O. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct holding {
    int64_t bytes, last_used;
    uint32_t owner; /* they are numbered from 0, and 0 is the new file's */
    bool must_go;
    char name[NAME_MAX + 1];
};

/* Sets `must_go` until `new_bytes` more fit under `cap`. The owner that holds the most loses the file that it has used
 * least lately, but no other than owner 0 loses any while within an equal share. False if they cannot be made to fit,
 * or memory runs out: then none should go. */
bool eviction_choose(struct holding *files, size_t count, size_t owner_count, int64_t new_bytes, int64_t cap);
