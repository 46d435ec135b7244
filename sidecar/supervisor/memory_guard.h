/* memory_guard.h: keeps the container clear of its limit on cgroup v2, where an OOM kill takes every process in it.
 *
 * The worker's cap bounds what it allocates, but not what the kernel keeps for it: page tables, descriptors and
 * buffers, which grow with the app's processes. So the supervisor reads the cgroup's own count. As room runs out, it
 * lowers the cap, then lets no more processes register, and at last ends the worker before the kernel would. */
#pragma once

#include <sys/types.h>

#include "sidecar/cgroup.h"
#include "sidecar/config.h"

struct memory_guard {
    const struct sidecar_config *config;
    struct cgroup cgroup;
    size_t workers_limit; /* the container's, when the worker started */
    int64_t looked_at;
    int64_t look_by; /* 0 if there is nothing to guard */
    bool is_short;   /* no process may register */
};

/* Before the first worker starts. Borrows the settings. */
void memory_guard_open(struct memory_guard *guard, const struct sidecar_config *config);
void memory_guard_close(struct memory_guard *guard);
void memory_guard_expect_worker(struct memory_guard *guard);
/* Call it after every wait, and by `look_by`. `worker` is 0 if there is none. */
void memory_guard_look(struct memory_guard *guard, pid_t worker);
