/* memory.h: keeps the worker below its container's memory limit. Past the cap an allocation fails, and one profile is
 * lost. Past the limit the kernel would kill the supervisor too, and the pod would be unready. */
#pragma once

#include "sidecar/config.h"

/* How much the worker may allocate. */
size_t memory_cap(size_t container_limit, size_t queue_bytes);
/* Sets that cap on this process, and has the allocator give back what it can. */
void memory_confine(const struct sidecar_config *config);
