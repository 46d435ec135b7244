/* wall.h: `wall` and `threads` for a process with several threads. The helper sees what each is doing, and sends no
 * signal to any. announce.h serves a process with one. */
#pragma once

#include "contract/protocol.h"

#pragma GCC visibility push(hidden)

/* On the helper: looks at the threads, if that is due. Returns as a sampler's `look` does. */
int64_t wall_look(struct segment *segment);

/* Around a call that unmaps memory, which a woken thread could otherwise do under the helper's eyes. The first waits
 * until the helper has finished the stack that it is reading. */
void wall_begin_unmapping(void);
void wall_end_unmapping(void);

#pragma GCC visibility pop
