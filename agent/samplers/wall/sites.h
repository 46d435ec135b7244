/* sites.h: remembers the stacks from which a lone thread has waited, so that a wait from the same place can be
 * announced with its stack at almost no cost. A place is known again by its return addresses and by its runtime's
 * frames. Signal-safe, for the one thread. */
#pragma once

#include "agent/core/thread.h"

#pragma GCC visibility push(hidden)

/* 0 if a wait from here cannot be known again, as on a stack that is not the thread's own. */
uint64_t site_key(const struct thread *thread, struct registers caller);
/* The wait's state, or WAIT_NONE if the place is new or its stack has been written over. */
uint32_t site_recall(struct segment *segment, uint64_t key, uintptr_t sp);
/* Puts the stack in the segment, and returns the wait's state. `key` may be 0. */
uint32_t site_add(struct segment *segment, uint64_t key, uintptr_t sp, const struct stack *stack);

#pragma GCC visibility pop
