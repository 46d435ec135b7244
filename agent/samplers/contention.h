/* contention.h: records waits for locks while a contention window is open. The hooks and the runtimes time them. */
#pragma once

#include "agent/core/capture.h"

#pragma GCC visibility push(hidden)

static inline bool locks_are_timed(void) {
    return UNLIKELY(agent_open_types() & PROFILE_BIT(PROFILE_CONTENTION));
}

/* Records a wait of the calling thread that began at `since` (CLOCK_MONOTONIC). `leaf` is a first frame, or 0. */
void locks_record_wait(int64_t since, uint64_t leaf);
/* The same in two steps, for a runtime that takes the stack itself. The second gives the stack back, and takes NULL. */
bool locks_choose_wait(int64_t waited);
void locks_push_wait(const struct stack *stack, int64_t waited);

#pragma GCC visibility pop
