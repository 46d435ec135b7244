/* Walks a C or Rust stack with the agent's own walker. That reads memory and finds modules only through memory.h and
 * modules.h, so this file fills both for another process: the stack is the snapshot's, and the code is the app's. */
#include "agent/unwind/unwind.h"

#include "agent/launcher/native/unwind_data.h"
#include "agent/launcher/snapshot.h"

enum {
    RED_ZONE_BYTES = 128, /* below the stack pointer, where a function's last instructions leave what they restored */
    START_FRAMES_BYTES = 256,
};

/* What is being walked. */
static struct {
    struct app *app;
    const struct snapshot *snapshot;
} now;
static uint64_t thread_local_bytes;

/* ---- memory.h ---- */

bool memory_read(struct prober *prober, uintptr_t address, void *out, size_t size) {
    (void)prober;
    if (stack_copy_read(&now.snapshot->running, address, out, size))
        return true;
    bool is_code = app_module_at(now.app, address) || app_module_at(now.app, address + size - 1);
    return is_code && unwind_data_read(address, out, size);
}

/* The walker would read such a stack in place. */
bool memory_readable(struct prober *prober, uintptr_t address, size_t size) {
    (void)prober, (void)address, (void)size;
    return false;
}

int memory_open(void) {
    return -ENOSYS;
}

/* ---- modules.h ---- */

struct module module_table[MAX_MODULES];
static unsigned module_count;

static void forget_modules(void) {
    while (module_count)
        module_table[module_count--].serial = 0;
    thread_local_bytes = 0;
    unwind_data_start(now.app);
}

static unsigned add_module(const struct app_module *module) {
    static uint64_t last_serial;
    if (module_count == MAX_MODULES - 1)
        return 0;
    if (module->is_program)
        thread_local_bytes = unwind_data_thread_local_bytes(module);
    module_table[++module_count] = (struct module){.serial = ++last_serial * GOLDEN_MULTIPLIER,
                                                   .bias = module->bias,
                                                   .published = module->name,
                                                   .starts_threads = true, /* libc may be part of any */
                                                   .low = module->start,
                                                   .high = module->end,
                                                   .cfi = unwind_data_find(module)};
    return module_count;
}

unsigned modules_find(struct prober *prober, uintptr_t pc, bool *sure) {
    (void)prober;
    if (!app_module_at(now.app, pc))
        app_refresh_modules(now.app);
    const struct app_module *module = app_module_at(now.app, pc);
    unsigned place = module ? module_count : 0;
    while (place && module_table[place].low != module->start)
        place--;
    if (module && !place)
        place = add_module(module);
    *sure = place != 0;
    return place;
}

/* A module that goes changes the app's generation. */
bool module_is_loaded(struct prober *prober, const struct module *module) {
    (void)prober;
    return module->serial != 0;
}

bool modules_is_entry_point(uintptr_t pc) {
    (void)pc;
    return false;
}

/* ---- A sample ---- */

/* Both libcs keep a thread's own variables just above its stack, and the first thread's somewhere below. */
static bool is_first_thread(const struct tracee_registers *registers) {
    return registers->thread_pointer < registers->frame.sp;
}

void native_take_snapshot(struct snapshot *snapshot, const struct app *app) {
    const struct tracee_registers *registers = &snapshot->registers;
    uint64_t top = is_first_thread(registers) ? app->status.stack_start : registers->thread_pointer;
    stack_copy_take(&snapshot->running, app, registers->frame.sp - RED_ZONE_BYTES, top + sizeof top);
    if (!snapshot->running.size)
        stack_copy_take(&snapshot->running, app, registers->frame.sp, top + sizeof top);
}

static uint64_t frame_for(const struct native_frame *frame) {
    const struct module *module = &module_table[frame->module];
    return frame->module ? frame_make(FRAME_NATIVE, module->published, frame->pc - module->bias)
                         : frame_marker(MARKER_UNKNOWN_CODE);
}

size_t native_unwind(const struct snapshot *snapshot, struct app *app, uint64_t *frames) {
    static struct native_stack stack;
    static uint32_t generation;
    now.app = app;
    now.snapshot = snapshot;
    if (generation != app->generation)
        forget_modules();
    generation = app->generation;

    const struct tracee_registers *registers = &snapshot->registers;
    modules_find(NULL, registers->frame.pc, &(bool){false}); /* so that the program's thread-local size is known */
    uint64_t top =
        is_first_thread(registers) ? app->status.stack_start : registers->thread_pointer - thread_local_bytes;
    unwind(registers->frame, &(struct stack_bounds){.entry = top - START_FRAMES_BYTES}, &stack);
    size_t depth = 0;
    for (; depth < stack.depth; depth++)
        frames[depth] = frame_for(&stack.frames[depth]);
    if (!stack.complete)
        frames[depth++] = frame_marker(MARKER_TRUNCATED);
    return depth;
}
