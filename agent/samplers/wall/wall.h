/* wall.h: sees what each thread is doing, from the helper thread, and sends no signal to any. */
#pragma once

#include "agent/core/agent.h"

#pragma GCC visibility push(hidden)

/* Records each change of state while a window is open. Returns the nanoseconds until it should look again, or -1. */
int64_t wall_look(struct segment *segment);
/* Around a call that unmaps memory, which a woken thread could otherwise do under the helper's eyes. */
void wall_begin_unmapping(void);
void wall_end_unmapping(void);
void wall_forked(void);
/* Ends the states that it has recorded. */
void wall_stop(struct segment *segment);

#pragma GCC visibility pop
