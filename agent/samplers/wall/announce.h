/* announce.h: wall time for a process with one thread, which must not be given a second. Before each call that may
 * block it says so in the segment's header, where the sidecar samples it. Signal-safe.
 *
 * A wait comes with its stack, as it may outlast a window; sites.h makes that cheap. A call that is made in a tight
 * loop comes with its name alone, and takes its stack at the end only if the sidecar has sampled it.
 *
 * After a system call the CPU guesses each return wrongly, so a hook's frame above libc's costs a busy server over 1%.
 * A very busy call is therefore direct until the next timer signal, or the sidecar's next look: its hook stores the
 * call's name, and makes the system call itself. That is all that glibc does in a process that has never had a second
 * thread. */
#pragma once

#include "agent/arch/shortcuts.h"
#include "agent/core/next.h"
#include "agent/core/waiting.h"

#pragma GCC visibility push(hidden)

/* One for each hooked function. */
struct wait_call {
    const struct next *next;
    uint32_t name, generation; /* its place in that segment */
    int64_t spent_until;       /* its budget of stacks */
    uint32_t refusals;         /* by that, lately */
    uint32_t waits_in_run;     /* since `run_began`, by the thread's CPU clock */
    int64_t run_began, hurried_until;
    uint8_t direct_call; /* its index in the header, if it may be direct */
    bool may_be_direct, is_of_event_loop;
};

/* Waits are announced from now on if the process is alone, and a type needs them. */
void announce_waits_if(bool is_alone);

static inline bool waits_are_announced(void) {
    return waiting.is_announced;
}

/* Announces that the calling function is about to wait. Returns the segment in which to end the wait, or NULL. */
struct segment *announce_wait(struct wait_call *call);

__attribute__((cold)) void announce_answer(struct segment *segment, struct wait_call *call);

/* Ends the wait. True if announce_answer must follow. */
static inline bool announce_end(struct segment *segment) {
    uint32_t state = atomic_load_explicit(&segment->header.wait.state, memory_order_relaxed);
    wait_set(segment, WAIT_NONE);
    return UNLIKELY((state & (WAIT_HAS_STACK | WAIT_IS_ASKED)) == WAIT_IS_ASKED);
}

/* For a hook that needs a frame of its own even when waits are not announced. */
void announce_nothing_but_go_direct(struct wait_call *call);

/* Announces a direct call. NULL if this one is not to be. */
static inline struct segment *announce_direct_wait(unsigned direct_call) {
    if (!glibc_is_single_threaded())
        return NULL;
    struct segment *segment = atomic_load_explicit(&agent_process.segment, memory_order_relaxed);
    uint32_t state = LIKELY(segment) ? segment->header.wait.direct[direct_call] : WAIT_NONE;
    if (UNLIKELY(state == WAIT_NONE))
        return NULL;
    wait_set(segment, state);
    return segment;
}

#pragma GCC visibility pop
