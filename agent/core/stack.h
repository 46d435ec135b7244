/* stack.h: takes a thread's stack, in the form that the sidecar reads. Signal-safe. */
#pragma once

#include "agent/core/agent.h"
#include "agent/unwind/unwind.h"

#pragma GCC visibility push(hidden)

struct thread;

struct stack {
    unsigned depth;
    uint64_t frames[STACK_MAX_DEPTH]; /* from the leaf to the root */
    struct native_stack native;
};

struct sample {
    enum record_type type; /* RECORD_ALLOC serves the live heap too */
    struct segment *segment;
    struct thread *thread; /* the caller, unless the helper is looking at a blocked thread */
    struct registers registers;
    ucontext_t *context; /* in the signal handler; else NULL */
    uint64_t leaf;       /* a frame to put first, or 0 */
};

void stack_capture(struct stack *stack, const struct sample *sample);

/* For a hook: the calling thread's stack from `caller` up. NULL if this thread cannot be sampled now.
 * Give it back with stack_done. */
struct stack *stack_of_hook(enum record_type type, struct registers caller, uint64_t leaf);
void stack_done(void);

/* For a runtime that composes a stack. The last place is kept for [truncated]. */
static inline bool stack_add(struct stack *stack, uint64_t frame) {
    if (stack->depth >= STACK_MAX_DEPTH - 1) {
        stack->frames[STACK_MAX_DEPTH - 1] = frame_marker(MARKER_TRUNCATED);
        stack->depth = STACK_MAX_DEPTH;
        return false;
    }
    stack->frames[stack->depth++] = frame;
    return true;
}

/* Adds stack->native.frames[first] up to, but not including, [end]. */
void stack_add_native(struct stack *stack, struct segment *segment, unsigned first, unsigned end);

#pragma GCC visibility pop
