/* pools.h: samples the small objects that pymalloc serves, with hooks that are in place only in slices (slices.h).
 * A sampled object is made just large enough to come from malloc. The hook on libc's free then sees its end, so
 * Python's free needs no hook. That wastes at most 512 bytes for every 512 KiB. */
#pragma once

#include "agent/runtimes/python/allocator.h"

#pragma GCC visibility push(hidden)

/* Call once, while both domains have pymalloc. */
void python_pools_watch(const struct allocator_api *api);

/* These do nothing before that, and are signal-safe. */
void python_pools_grew(void);
void python_pools_tick(void);
void python_pools_forked(void);

#pragma GCC visibility pop
