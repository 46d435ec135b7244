/* waiting.h: whether the one thread of a process is inside a call that it has announced, in the segment's header. The
 * wall sampler opens and closes such a wait. The CPU sampler marks the samples that fall in one, so that their time
 * is not counted twice. Signal-safe. */
#pragma once

#include "agent/arch/registers.h"
#include "agent/core/agent.h"

#pragma GCC visibility push(hidden)

extern struct waiting {
    bool is_announced;                 /* this process announces its waits */
    uintptr_t sp;                      /* of the code that announced the last one, unless that was direct */
    uintptr_t passed_by[DIRECT_CALLS]; /* the function of libc's that each direct call stands in for */
} waiting;

static inline void wait_set(struct segment *segment, uint32_t state) {
    atomic_store_explicit(&segment->header.wait.state, state, memory_order_release);
}

/* For the signal handler: whether the interrupted code is inside an announced call. Closes one
 * that a longjmp has left.
 */
bool wait_is_under_way(struct segment *segment, struct registers interrupted);
/* The function that has been passed by, if the open wait is direct; or 0. */
uintptr_t wait_passed_by(struct segment *segment);

#pragma GCC visibility pop
