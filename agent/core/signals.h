/* signals.h: shares our signal with the app, which goes on seeing the handler, mask and signal stack that it set.
 *
 * Many programs block every signal in their worker threads without meaning anything by SIGURG. There it stays open,
 * or those threads would have no samples. Where the app does mean it, it is blocked and the timer is held. */
#pragma once

#include "agent/core/thread.h"

#pragma GCC visibility push(hidden)

void signals_start(void);
void signals_begin_thread(struct thread *thread);
void signals_end_thread(struct thread *thread);

/* Sets the thread's real mask, and returns the one before. */
uint64_t signals_set_mask(uint64_t mask);

#pragma GCC visibility pop
