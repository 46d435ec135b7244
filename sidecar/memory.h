/* memory.h: keeps the worker below its container's memory limit. Past the cap an allocation fails, and one profile is
 * lost. Past the limit the kernel would kill the supervisor too, and the pod would be unready. */
#pragma once

#include "sidecar/cgroup.h"
#include "sidecar/config.h"

/* Otherwise its cgroup holds other programs too, and says nothing of the sidecar. */
bool memory_has_own_container(const struct sidecar_config *config);
/* The settings, made to fit a limit that is lower than they say: a LimitRange's, or one that a resize has set. The
 * copy borrows from them. */
struct sidecar_config memory_fit(const struct sidecar_config *config);
/* The queue's size under that limit. */
size_t memory_queue_bytes(const struct sidecar_config *config, size_t container_limit);

struct memory_verdict {
    size_t cap;    /* how much the worker may allocate now */
    bool is_short; /* there is no room for more processes */
    bool must_end; /* nor for this worker */
};

struct memory_verdict memory_judge(size_t container_limit, size_t queue_bytes, struct cgroup_use use);

/* How much the worker may allocate at most. */
size_t memory_cap(size_t container_limit, size_t queue_bytes);
/* Sets that cap on this process, and has the allocator give back what it can. */
void memory_confine(const struct sidecar_config *config);
