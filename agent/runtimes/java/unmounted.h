/* unmounted.h: `wall` and `threads` for virtual threads that are on no carrier. The helper thread reads them from the
 * Java heap, so starting and parking one costs the app nothing. */
#pragma once

#pragma GCC visibility push(hidden)

/* Call once, on the helper, when the app has made a virtual thread. */
void java_follow_unmounted(void);

#pragma GCC visibility pop
