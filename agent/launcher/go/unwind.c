/* Go frames are stepped over by the sizes in the function table, which hold at every instruction, so a function with
 * no frame pointer keeps its caller. C frames have only their frame pointers to go by. */
#include "agent/launcher/snapshot.h"

enum { RULE_CACHE_BITS = 12 };

enum step {
    STEP_FOREIGN,      /* not Go code */
    STEP_BY_SIZE,      /* the frame is `frame_size` bytes */
    STEP_BY_POINTER,   /* has moved the stack pointer, but kept its frame pointer */
    STEP_TO_GOROUTINE, /* has left a goroutine's stack for the thread's */
    STEP_HIDDEN,       /* the stand-in that marks where the goroutine left off */
    STEP_NONE,         /* a root */
};

struct rule {
    uint64_t address;
    uint32_t frame_size;
    uint16_t generation;
    uint8_t step;
    bool at_entry;
};

struct walk {
    const struct snapshot *snapshot;
    uint64_t pc, sp, fp; /* `fp` is 0 once it is no longer known */
    bool on_goroutine;
};

static enum step step_for(const struct go_program *program, const struct go_function *function) {
    static const struct {
        const char *name;
        enum step step;
    } SPECIAL[] = {{"runtime.systemstack", STEP_TO_GOROUTINE},
                   {"runtime.morestack", STEP_TO_GOROUTINE},
                   {"runtime.asmcgocall", STEP_TO_GOROUTINE},
                   {"runtime.systemstack_switch", STEP_HIDDEN},
                   {"runtime.cgocallback", STEP_BY_SIZE},
                   {"runtime.mcall", STEP_NONE}, /* its goroutine may by now run on another thread */
                   {"runtime.sigtramp", STEP_NONE}};
    const char *name = go_program_name(program, function->name);
    for (size_t i = 0; i < sizeof SPECIAL / sizeof *SPECIAL; i++)
        if (strcmp(name, SPECIAL[i].name) == 0)
            return SPECIAL[i].step;
    if (function->flags & GO_FUNCTION_IS_ROOT)
        return STEP_NONE;
    return function->flags & GO_FUNCTION_SWITCHES_STACK ? STEP_BY_POINTER : STEP_BY_SIZE;
}

static struct rule rule_at(const struct app *app, uint64_t address) {
    static struct rule cache[1 << RULE_CACHE_BITS];
    struct rule *rule = &cache[address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RULE_CACHE_BITS)];
    if (rule->address != address || rule->generation != (uint16_t)app->generation) {
        struct go_function function;
        *rule = (struct rule){.address = address, .generation = (uint16_t)app->generation};
        if (go_table_function(&app->go.table, address, &function, &rule->frame_size)) {
            rule->step = step_for(&app->go, &function);
            rule->at_entry = address == function.entry;
        }
    }
    return *rule;
}

static bool read_copy(const struct stack_copy *copy, uint64_t address, uint64_t *word) {
    return stack_copy_read(copy, address, word, sizeof *word);
}

static bool read_stack(const struct walk *walk, uint64_t address, uint64_t *word) {
    return read_copy(&walk->snapshot->goroutine, address, word) || read_copy(&walk->snapshot->running, address, word);
}

static bool step_by_size(struct walk *walk, uint32_t frame_size) {
    struct go_frame frame = tracee_go_frame(walk->sp, frame_size);
    walk->sp = frame.caller_sp;
    walk->fp = 0;
    return read_stack(walk, frame.return_slot, &walk->pc);
}

static bool step_by_pointer(struct walk *walk, const struct app *app) {
    uint64_t pc, fp, unused;
    /* Where the goroutine has noted its place, that is the better way onto its stack. */
    bool crosses = !walk->on_goroutine && read_copy(&walk->snapshot->goroutine, walk->fp, &unused);
    bool climbs = crosses ? !walk->snapshot->goroutine_pc : walk->fp >= walk->sp;
    if (!climbs)
        return false;
    /* A frame record is the caller's FP, then the return address. */
    if (!read_stack(walk, walk->fp, &fp) || !read_stack(walk, walk->fp + sizeof fp, &pc) || !app_module_at(app, pc))
        return false;
    walk->pc = pc;
    walk->sp = walk->fp + sizeof fp + sizeof pc;
    walk->fp = fp;
    return true;
}

static bool step_to_goroutine(struct walk *walk) {
    if (walk->on_goroutine || !walk->snapshot->goroutine_pc)
        return false;
    const struct snapshot *snapshot = walk->snapshot;
    *walk = (struct walk){snapshot, .pc = snapshot->goroutine_pc, .sp = snapshot->goroutine_sp, .on_goroutine = true};
    return true;
}

static bool take_step(struct walk *walk, const struct app *app, struct rule rule, bool leaf) {
    switch (rule.step) {
    case STEP_FOREIGN:
        return step_by_pointer(walk, app) || step_to_goroutine(walk);
    case STEP_BY_POINTER:
        if (rule.frame_size)
            return step_by_pointer(walk, app);
        return leaf && step_by_size(walk, 0); /* it has no frame pointer, but may not have moved yet */
    case STEP_TO_GOROUTINE:                   /* a leaf may not have left yet */
        return step_to_goroutine(walk) || (leaf && step_by_size(walk, rule.frame_size));
    default:
        return step_by_size(walk, rule.frame_size);
    }
}

/* A return address is moved back into its call. One at a function's entry was planted there, and follows no call. */
static uint64_t frame_for(const struct app_module *module, uint64_t pc, struct rule rule, bool leaf) {
    if (!module)
        return frame_marker(MARKER_UNKNOWN_CODE);
    bool follows_call = !leaf && !rule.at_entry;
    return frame_make(FRAME_NATIVE, module->name, pc - module->bias - (follows_call ? 1 : 0));
}

static size_t walk_to_root(struct walk walk, struct app *app, uint64_t *frames, size_t capacity) {
    if (!app_module_at(app, walk.pc))
        app_refresh_modules(app);
    size_t depth = 0;
    for (size_t steps = 0; steps < capacity - 1; steps++) {
        const struct app_module *module = app_module_at(app, walk.pc);
        bool leaf = steps == 0 && !walk.on_goroutine;
        if (!module && !leaf)
            break;
        struct rule rule = {.step = STEP_FOREIGN};
        if (module && module->is_program)
            rule = rule_at(app, walk.pc - module->bias);
        if (rule.step != STEP_HIDDEN)
            frames[depth++] = frame_for(module, walk.pc, rule, leaf);
        if (rule.step == STEP_NONE)
            return depth;
        if (!take_step(&walk, app, rule, leaf))
            break;
    }
    frames[depth] = frame_marker(MARKER_TRUNCATED);
    return depth + 1;
}

size_t go_unwind(const struct snapshot *snapshot, struct app *app, uint64_t *frames) {
    const struct registers *leaf = &snapshot->registers.frame;
    return walk_to_root((struct walk){snapshot, .pc = leaf->pc, .sp = leaf->sp, .fp = leaf->fp}, app, frames,
                        STACK_MAX_DEPTH);
}

size_t go_unwind_parked(const struct snapshot *snapshot, struct app *app, uint64_t *frames, size_t capacity) {
    struct walk walk = {.snapshot = snapshot};
    step_to_goroutine(&walk);
    return walk_to_root(walk, app, frames, capacity);
}
