#include "agent/core/stack.h"

#include <string.h>

#include "agent/core/runtime.h"
#include "agent/core/thread.h"

/* The sidecar has its own working folder, so a relative path gets ours. */
static size_t copy_path(struct prober *prober, uintptr_t path, char out[NAME_MAX_BYTES]) {
    size_t length = memory_string_length(prober, path, NAME_MAX_BYTES), start = 0;
    if (length && *(const char *)path != '/') {
        long size = system_call(SYS_getcwd, out, NAME_MAX_BYTES - length);
        start = size > 0 ? (size_t)size : 0;
        if (start)
            out[start - 1] = '/';
    }
    memcpy(out + start, (const char *)path, length);
    return start + length;
}

__attribute__((noinline)) static uint32_t publish(struct stack *stack, struct segment *segment, struct module *module) {
    _Static_assert(sizeof stack->native.walk >= NAME_MAX_BYTES, "the idle working space holds a path");
    char *path = (char *)&stack->native.walk;
    struct prober prober = {0};
    size_t length = copy_path(&prober, module->path, path);
    bool has_id = memory_readable(&prober, module->build_id, module->build_id_length);
    uint32_t flags = module->is_program ? MODULE_IS_PROGRAM : module->is_vdso ? MODULE_IS_VDSO : 0;
    uint32_t place = segment_add_name(segment, path, length, has_id ? (const char *)module->build_id : "",
                                      has_id ? module->build_id_length : 0, flags);
    if (segment == agent_process.segment)
        module->published = place;
    return place;
}

HOT void stack_add_native(struct stack *stack, struct segment *segment, unsigned first, unsigned end) {
    for (const struct native_frame *frame = &stack->native.frames[first]; frame < &stack->native.frames[end]; frame++) {
        struct module *module = &module_table[frame->module];
        uint32_t name = atomic_load_explicit(&module->published, memory_order_acquire);
        if (UNLIKELY(!name) && module->is_self) /* hooks would only hide the app's calls */
            continue;
        if (UNLIKELY(!name) && frame->module)
            name = publish(stack, segment, module);
        stack_add(stack, LIKELY(name) ? frame_make(FRAME_NATIVE, name, frame->pc - module->bias)
                                      : frame_marker(frame->module ? MARKER_NAMES_FULL : MARKER_UNKNOWN_CODE));
    }
}

HOT void stack_capture(struct stack *stack, const struct sample *sample) {
    unwind(sample->registers, &sample->thread->bounds, &stack->native);
    stack->depth = 0;
    if (sample->leaf)
        stack_add(stack, sample->leaf);
    else if (sample->context && stack->native.depth && module_table[stack->native.frames[0].module].is_self)
        stack_add(stack, frame_marker(MARKER_AGENT));
    if (runtime_now->compose && runtime_now->compose(stack, sample))
        return;
    stack_add_native(stack, sample->segment, 0, stack->native.depth);
    if (!stack->native.complete)
        stack_add(stack, frame_marker(MARKER_TRUNCATED));
}

/* A handler that has interrupted a hook is further down the same stack, or on another. Else it has jumped out. */
static bool is_inside_hook(const struct thread *thread, uintptr_t sp) {
    return thread->in_hook &&
           !(thread->in_hook >= thread->bounds.proven && sp >= thread->in_hook && sp < thread->bounds.top);
}

struct stack *stack_of_hook(enum record_type type, struct registers caller, uint64_t leaf) {
    struct sample sample = {type, agent_process.segment, thread_self, caller, NULL, leaf};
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
