/* cgroup.h: the memory of this process's container, as cgroup v2 counts it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct cgroup {
    int max, stat; /* its memory.* files */
};

/* The bytes that the kernel cannot take back, as it can caches. */
struct cgroup_use {
    size_t allocated; /* by its processes */
    size_t tmpfs;     /* the queue, the agent's files, and pages of a segment that the worker was first to touch */
    size_t kernel;
};

/* False on cgroup v1, or where the files are not shown. Close it in either case. */
bool cgroup_open(struct cgroup *cgroup);
void cgroup_close(struct cgroup *cgroup);
/* 0 if there is none. */
size_t cgroup_limit(const struct cgroup *cgroup);
struct cgroup_use cgroup_use(const struct cgroup *cgroup);

static inline size_t cgroup_use_total(struct cgroup_use use) {
    return use.allocated + use.tmpfs + use.kernel;
}
