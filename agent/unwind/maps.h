/* maps.h: reads the kernel's list of the process's mappings, whose lines are "START-END DETAILS /path". */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* Start from {.fd = an open maps file, .text = working space, .size = its size}. */
struct maps {
    long fd;
    char *text;
    size_t size;
    long at, length; /* after the last line, `length` is negative if a read has failed */
};

struct maps_line {
    uintptr_t start, end;
    char details[32]; /* how they begin, as in "rw-p 00000000 00:00 0 " */
    char *path;       /* the caller's, or NULL. It gets "" if there is none, or it does not fit */
    size_t path_size;
};

/* False at the end. */
bool maps_next(struct maps *maps, struct maps_line *line);

/* Writes the path of the mapping that begins at `start`, or "". It keeps no descriptor. */
void maps_find_path(uintptr_t start, char *path, size_t size);

#pragma GCC visibility pop
