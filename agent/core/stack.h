/* stack.h: a thread's stack in the form that the sidecar reads, and how frames are added to one. Signal-safe.
 * capture.h takes a whole one. */
#pragma once

#include "agent/core/agent.h"
#include "agent/unwind/unwind.h"

#pragma GCC visibility push(hidden)

struct thread;

struct stack {
    unsigned depth;
    uint64_t frames[STACK_MAX_DEPTH]; /* from the leaf to the root */
    struct native_stack native;       /* what the unwinder found, from which `frames` is made */
};

/* Which stack to take, and why. */
struct sample {
    enum record_type type; /* RECORD_ALLOC serves the live heap too */
    struct segment *segment;
    struct thread *thread; /* the caller, unless the helper is looking at a blocked thread */
    struct registers registers;
    ucontext_t *context; /* in the signal handler; else NULL */
    uint64_t leaf;       /* a frame to put first, or 0 */
};

/* False if the stack is full. The last place is kept for [truncated]. */
static inline bool stack_add(struct stack *stack, uint64_t frame) {
    if (stack->depth >= STACK_MAX_DEPTH - 1) {
        stack->frames[STACK_MAX_DEPTH - 1] = frame_marker(MARKER_TRUNCATED);
        stack->depth = STACK_MAX_DEPTH;
        return false;
    }
    stack->frames[stack->depth++] = frame;
    return true;
}

/* Ends a stack with what must not be lost, even if the stack is full. */
static inline void stack_add_last(struct stack *stack, uint64_t frame) {
    if (stack_add(stack, frame))
        return;
    stack->frames[STACK_MAX_DEPTH - 2] = frame_marker(MARKER_TRUNCATED);
    stack->frames[STACK_MAX_DEPTH - 1] = frame;
}

/* Adds stack->native.frames[first] up to, but not including, [end]. */
void stack_add_native(struct stack *stack, struct segment *segment, unsigned first, unsigned end);

/* Adds all of stack->native, and [truncated] unless that reached the root. */
static inline void stack_add_walk(struct stack *stack, struct segment *segment) {
    stack_add_native(stack, segment, 0, stack->native.depth);
    if (!stack->native.complete)
        stack_add(stack, frame_marker(MARKER_TRUNCATED));
}

#pragma GCC visibility pop
