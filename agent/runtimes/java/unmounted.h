/* unmounted.h: `wall` and `threads` for virtual threads that are on no carrier. The helper thread reads them from the
 * Java heap, so starting and parking one costs the app nothing. */
#pragma once

#include <stdint.h>

#pragma GCC visibility push(hidden)

/* On the helper: starts the looks once the app has made a virtual thread. Returns the nanoseconds until it is due
 * again, or a negative number for never. */
int64_t java_unmounted_tend(void);

#pragma GCC visibility pop
