/* capture.h: takes a thread's stack. It unwinds the native frames, and lets the runtime add its own. Signal-safe. */
#pragma once

#include "agent/core/stack.h"

#pragma GCC visibility push(hidden)

void stack_capture(struct stack *stack, const struct sample *sample);
/* Ends a stack with the label that names its thread. stack_capture does so itself. */
void stack_add_thread_name(struct stack *stack, struct segment *segment, const struct thread *thread);

/* For a hook: the calling thread's stack from `caller` up. NULL if this thread cannot be sampled now.
 * Give it back with stack_done. */
struct stack *stack_of_hook(enum record_type type, struct registers caller, uint64_t leaf);
void stack_done(void);

/* Around a hook's reading of the app's memory: lets its faults reach fault.c, though the thread blocks every signal. */
struct fault_opening {
    uint64_t mask;
    bool has_asked, has_unblocked;
};
struct fault_opening capture_open_faults(struct thread *thread);
void capture_close_faults(struct thread *thread, struct fault_opening opening);

#pragma GCC visibility pop
