/* memory_use.h: reads the texts of a memory cgroup, and holds a heap profile against them. */
#pragma once

#include <stdint.h>

#include "sidecar/profiling/coverage/cgroup_place.h"

/* Bytes. Together they are the working set, which `kubectl top` shows: all but the files that have not been used
 * lately. */
struct memory_use {
    uint64_t anonymous, shared, files, kernel;
};

/* `usage` is the cgroup's whole, and `stat` the text of memory.stat. */
bool memory_use_read(uint64_t usage, const char *stat, enum cgroup_hierarchy hierarchy, struct memory_use *use);
/* What is left when a profile explains that much. */
struct memory_use memory_use_beyond(struct memory_use use, uint64_t explained);

/* The number on the line that begins with `key`. */
bool cgroup_count_read(const char *text, const char *key, uint64_t *count);
