#include "agent/core/stack.h"

#include <string.h>

#include "agent/core/hand_over.h"

/* The sidecar has its own working folder, so a relative path gets ours. */
static size_t copy_path(struct prober *prober, uintptr_t path, char out[NAME_MAX_BYTES]) {
    size_t length = memory_string_length(prober, path, NAME_MAX_BYTES), start = 0;
    bool is_relative = length && *(const char *)path != '/';
    long folder_size = is_relative ? system_call(SYS_getcwd, out, NAME_MAX_BYTES - length) : 0;
    if (folder_size > 0) {
        start = (size_t)folder_size;
        out[start - 1] = '/'; /* over the folder's final zero */
    }
    memcpy(out + start, (const char *)path, length);
    return start + length;
}

static uint32_t flags_of(const struct module *module) {
    if (module->is_program)
        return MODULE_IS_PROGRAM;
    return module->is_vdso ? MODULE_IS_VDSO : 0;
}

/* Puts the module's name in the segment, and returns its place there, or 0. */
__attribute__((noinline)) static uint32_t publish(struct stack *stack, struct segment *segment, struct module *module) {
    _Static_assert(sizeof stack->native.walk >= NAME_MAX_BYTES, "the idle working space holds a path");
    char *path = (char *)&stack->native.walk;
    struct prober prober = {0};
    size_t length = copy_path(&prober, module->path, path);
    hand_over_if_in_memory(path, length, module->header);
    bool has_id = memory_readable(&prober, module->build_id, module->build_id_length);
    const char *id = has_id ? (const char *)module->build_id : "";
    uint32_t place =
        segment_add_name(segment, path, length, id, has_id ? module->build_id_length : 0, flags_of(module));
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
        enum marker why_nameless = frame->module ? MARKER_NAMES_FULL : MARKER_UNKNOWN_CODE;
        stack_add(stack,
                  LIKELY(name) ? frame_make(FRAME_NATIVE, name, frame->pc - module->bias) : frame_marker(why_nameless));
    }
}
