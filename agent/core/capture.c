#include "agent/core/capture.h"

#include "agent/core/runtime.h"
#include "agent/core/thread.h"

static bool has_interrupted_the_agent(const struct stack *stack, const struct sample *sample) {
    return sample->context && stack->native.depth && module_table[stack->native.frames[0].module].is_self;
}

HOT void stack_capture(struct stack *stack, const struct sample *sample) {
    unwind(sample->registers, &sample->thread->bounds, &stack->native);
    stack->depth = 0;
    if (sample->leaf)
        stack_add(stack, sample->leaf);
    else if (has_interrupted_the_agent(stack, sample))
        stack_add(stack, frame_marker(MARKER_AGENT));
    if (runtime_now->compose && runtime_now->compose(stack, sample))
        return;
    stack_add_walk(stack, sample->segment);
}

/* A handler that has interrupted a hook is further down the same stack, or on another. Else it has jumped out. */
static bool is_inside_hook(const struct thread *thread, uintptr_t sp) {
    if (!thread->in_hook)
        return false;
    bool hook_was_on_own_stack = thread->in_hook >= thread->bounds.proven;
    bool has_jumped_out = hook_was_on_own_stack && sp >= thread->in_hook && sp < thread->bounds.top;
    return !has_jumped_out;
}

struct stack *stack_of_hook(enum record_type type, struct registers caller, uint64_t leaf) {
    struct sample sample = {
        .type = type, .segment = agent_process.segment, .thread = thread_self, .registers = caller, .leaf = leaf};
    if (!sample.thread || !sample.segment || is_inside_hook(sample.thread, caller.sp))
        return NULL;
    sample.thread->in_hook = caller.sp;
    atomic_signal_fence(memory_order_seq_cst);
    stack_capture(&sample.thread->hook_stack, &sample);
    return &sample.thread->hook_stack;
}

void stack_done(void) {
    atomic_signal_fence(memory_order_seq_cst);
    thread_self->in_hook = 0;
}
