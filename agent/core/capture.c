#include "agent/core/capture.h"

#include "agent/core/runtime.h"
#include "agent/core/signals.h"
#include "agent/core/thread_names.h"
#include "agent/core/waiting.h"

static bool has_interrupted_the_agent(const struct stack *stack, const struct sample *sample) {
    return sample->context && stack->native.depth && module_table[stack->native.frames[0].module].is_self;
}

/* The time of a system call that a hook makes is the app's, as if libc had made it. */
static void add_agents_frame(struct stack *stack, const struct sample *sample) {
    struct native_frame *frames = stack->native.frames;
    uintptr_t function = wait_passed_by(sample->segment);
    bool is_sure;
    if (function) {
        frames[0].pc = function;
        frames[0].module = modules_find(&(struct prober){0}, function, &is_sure);
    } else {
        stack_add(stack, frame_marker(MARKER_AGENT));
    }
}

HOT __attribute__((noinline)) static void read_stack(struct stack *stack, const struct sample *sample) {
    unwind(sample->registers, &sample->thread->bounds, &stack->native);
    stack->depth = 0;
    if (sample->leaf)
        stack_add(stack, sample->leaf);
    else if (has_interrupted_the_agent(stack, sample))
        add_agents_frame(stack, sample);
    if (runtime_now->compose && runtime_now->compose(stack, sample))
        return;
    stack_add_walk(stack, sample->segment);
}

__attribute__((cold)) static void give_up(struct stack *stack) {
    modules_abandon();
    stack->depth = 0;
    stack_add(stack, frame_marker(MARKER_TRUNCATED));
}

HOT void stack_add_thread_name(struct stack *stack, struct segment *segment, const struct thread *thread) {
    uint32_t generation = agent_process.generation;
    uint64_t label = segment == agent_process.segment ? thread_name_label(thread->name, segment, generation) : 0;
    if (label && stack->depth)
        stack_add_last(stack, label);
}

/* Another thread may unmap what has just been probed, as dlclose does. fault.c then brings us back here. */
HOT void stack_capture(struct stack *stack, const struct sample *sample) {
    void *way_out[5];
    work_way_out = way_out;
    if (__builtin_setjmp(way_out) == 0)
        read_stack(stack, sample);
    else
        give_up(stack);
    work_way_out = NULL;
    stack_add_thread_name(stack, sample->segment, sample->thread);
}

struct fault_opening capture_open_faults(struct thread *thread) {
    uint64_t mask = 0;
    bool must_ask = !signals_follow_masks();
    if (must_ask)
        thread->believes_blocked =
            system_call(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask) == 0 && mask & SIGNAL_BIT(SIGSEGV);
    bool has_unblocked = thread->believes_blocked && fault_unblock(&mask) == 0; /* it blocks faults with the rest */
    return (struct fault_opening){mask, must_ask, has_unblocked};
}

void capture_close_faults(struct thread *thread, struct fault_opening opening) {
    if (opening.has_unblocked)
        signals_set_mask(opening.mask);
    if (opening.has_asked)
        thread->believes_blocked = false;
}

static void capture_in_hook(struct thread *thread, const struct sample *sample) {
    struct work before = work_begin(FAULT_IN_HOOK, thread->index);
    struct fault_opening opening = capture_open_faults(thread);
    stack_capture(&thread->hook_stack, sample);
    capture_close_faults(thread, opening);
    work_end(before);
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
        .type = type, .segment = agent_segment(), .thread = thread_self, .registers = caller, .leaf = leaf};
    if (!sample.thread || !sample.segment || is_inside_hook(sample.thread, caller.sp))
        return NULL;
    sample.thread->in_hook = caller.sp;
    atomic_signal_fence(memory_order_seq_cst);
    capture_in_hook(sample.thread, &sample);
    return &sample.thread->hook_stack;
}

void stack_done(void) {
    atomic_signal_fence(memory_order_seq_cst);
    thread_self->in_hook = 0;
}
