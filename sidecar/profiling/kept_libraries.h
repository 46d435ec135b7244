/* kept_libraries.h: the libraries that one container's agents have handed over, because no path leads to them. They
 * serve all its processes, since a child of fork has its parent's. Start from {0}. */
#pragma once

#include "common/symbols/symbols.h"
#include "sidecar/profiling/problems.h"

enum { KEPT_MAX_LIBRARIES = 32, KEPT_MAX_MIB = 256 }; /* past either, the oldest go */

struct kept_libraries {
    struct kept_library {
        struct symbol_file *symbols;
        uint64_t bytes;
        char *name;
        uint32_t inode;          /* an overlay may put more in the high bits, which a list of mappings lacks */
    } items[KEPT_MAX_LIBRARIES]; /* the oldest first */
    size_t count;
};

/* Borrows `fd`. What is not ELF is not kept. */
void kept_libraries_add(struct kept_libraries *kept, struct symbols *symbols, int fd, struct problems *problems);
/* By its build id or, if that is "", by its file's name. The caller closes it. NULL if there is none. */
struct symbol_file *kept_libraries_open(const struct kept_libraries *kept, const char *path, const char *build_id);
/* A set of libraries has a bit for each one's index. */
uint64_t kept_libraries_all(const struct kept_libraries *kept);
/* Those of `among` that a process's list of mappings lacks. None, if the list cannot be read. */
uint64_t kept_libraries_unmapped(const struct kept_libraries *kept, uint64_t among, int maps_fd);
/* The later ones move up. */
void kept_libraries_drop(struct kept_libraries *kept, size_t index);
void kept_libraries_release(struct kept_libraries *kept);
