#include "agent/unwind/unwind.h"

#include <string.h>

enum { CACHE_BITS = 13, MAX_STACK_BYTES = 64 << 20, ROOT_FRAMES_BYTES = 256, MAX_CHAIN_STEP = 1 << 20 };

/* An entry is whole when check is the address, the rule and the module's serial XORed together. So a torn entry, or
 * one for a module that has gone, is simply a miss. */
static struct { _Atomic uint64_t check, rule; } cache[1 << CACHE_BITS];

struct walker {
    struct registers now;
    uintptr_t low, span; /* a word at low + N is readable if N < span */
    uint64_t checked;    /* the serial of the last module that was seen to be still loaded */
    struct prober prober;
    struct stack_bounds *bounds;
    struct code_walk *walk;
    bool copies;
    int memory_fd; /* negative until it is needed */
};

static _Atomic uintptr_t stop_low, stop_high;
static _Atomic bool stops_outside_modules;

void unwind_stop_in(uintptr_t low, uintptr_t high) {
    stop_low = low;
    stop_high = high;
    unwind_forget_unknown_code();
}

void unwind_stop_outside_modules(void) {
    stops_outside_modules = true;
    unwind_forget_unknown_code();
}

void unwind_forget_unknown_code(void) {
    atomic_fetch_add(&module_table[0].serial, UINT64_C(0x9e3779b97f4a7c15));
}

/* Proves the thread's stack down to SP. On a fiber or a signal stack that stops at the guard page, once. */
HOT static void enter_stack(struct walker *walker) {
    struct stack_bounds *bounds = walker->bounds;
    uintptr_t sp = walker->now.sp, proven = bounds->proven ? bounds->proven : bounds->top;
    if (sp < proven && sp >= bounds->floor && bounds->top - sp < MAX_STACK_BYTES) {
        while (sp < proven && memory_readable(&walker->prober, proven - 1, 1))
            proven = (proven - 1) / PROBE_PAGE * PROBE_PAGE;
        bounds->proven = proven;
        bounds->floor = sp < proven ? proven : 0;
    }
    walker->low = proven;
    walker->span = sp >= proven && sp < bounds->top ? bounds->top - proven - (sizeof(uintptr_t) - 1) : 0;
}

__attribute__((noinline)) static bool read_elsewhere(struct walker *walker, uintptr_t address, void *out, size_t size) {
    if (!walker->copies)
        return memory_read(&walker->prober, address, out, size);
    if (walker->memory_fd < 0)
        walker->memory_fd = memory_open();
    return system_call(SYS_pread64, walker->memory_fd, out, size, address) == (long)size;
}

__attribute__((no_sanitize("address"))) static inline bool read_word(struct walker *walker, uintptr_t address,
                                                                     uintptr_t *word) {
    if (__builtin_expect(address - walker->low >= walker->span, 0))
        return read_elsewhere(walker, address, word, sizeof *word);

    *word = *(const any_word *)address;
    return true;
}

static bool is_sigreturn(struct prober *prober, uintptr_t pc) {
    uint8_t code[sizeof SIGRETURN_CODE];
    return memory_read(prober, pc, code, sizeof code) && memcmp(code, SIGRETURN_CODE, sizeof code) == 0;
}

static bool is_return_address(struct walker *walker, uintptr_t address) {
    return is_sigreturn(&walker->prober, address) || code_follows_call(&walker->prober, address);
}

__attribute__((noinline)) static struct rule learn_rule(struct walker *walker, uintptr_t address, size_t slot) {
    if (address >= stop_low && address < stop_high)
        return (struct rule){.kind = RULE_NONE};
    bool sure;
    unsigned place = modules_find(&walker->prober, address, &sure);
    struct rule rule = {.kind = !place && stops_outside_modules ? RULE_NONE : RULE_FP_CHAIN};
    uintptr_t start;
    bool described = cfi_find(&module_table[place].cfi, address, &rule, &start);
    if (is_sigreturn(&walker->prober, walker->now.pc))
        rule = (struct rule){.kind = RULE_SIGNAL};
    else if (place && (!described || rule.kind == RULE_NONE)) /* odd data means hand-written code */
        code_infer_rule(walker->walk, &walker->prober, walker->now.pc, walker->now.after_call && !described, &rule);
    rule.module = place;
    if (sure) {
        uint64_t bits;
        memcpy(&bits, &rule, sizeof bits);
        atomic_store_explicit(&cache[slot].rule, bits, memory_order_relaxed);
        atomic_store_explicit(&cache[slot].check, address ^ bits ^ module_table[place].serial, memory_order_relaxed);
    }
    return rule;
}

static inline struct rule shared_rule_for(struct walker *walker, uintptr_t address) {
    size_t slot = (address ^ address >> CACHE_BITS) % (1 << CACHE_BITS);
    uint64_t bits = atomic_load_explicit(&cache[slot].rule, memory_order_relaxed);
    struct rule rule;
    memcpy(&rule, &bits, sizeof rule);
    const struct module *module = &module_table[rule.module % MAX_MODULES];
    uint64_t serial = atomic_load_explicit(&module->serial, memory_order_acquire);
    if (atomic_load_explicit(&cache[slot].check, memory_order_relaxed) != (address ^ bits ^ serial))
        return learn_rule(walker, address, slot);
    if (!module->lasting && rule.module && serial != walker->checked) {
        if (!module_is_loaded(&walker->prober, module))
            return learn_rule(walker, address, slot);
        walker->checked = serial;
    }
    return rule;
}

static inline struct rule rule_for(struct walker *walker, uintptr_t address, struct recent_rule *recents) {
    struct recent_rule *pair = &recents[(address * UINT64_C(0x9e3779b97f4a7c15) >> 40) % (RECENT_RULES / 2) * 2];
    if (pair[0].address == address || pair[1].address == address)
        return pair[pair[1].address == address].rule;
    struct rule rule = shared_rule_for(walker, address);
    if (module_table[rule.module % MAX_MODULES].lasting) {
        pair[1] = pair[0];
        pair[0] = (struct recent_rule){address, rule};
    }
    return rule;
}

static bool leave_signal_frame(struct walker *walker) {
    enum { SIZE = offsetof(ucontext_t, uc_mcontext) + 40 * 8 };
    _Static_assert(sizeof *walker->walk >= sizeof(ucontext_t), "the idle working space holds a context");
    if (!read_elsewhere(walker, walker->now.sp + SIGNAL_CONTEXT_OFFSET, walker->walk, SIZE))
        return false;
    walker->now = registers_of_context((const ucontext_t *)walker->walk);
    enter_stack(walker);
    return true;
}

static bool recover_fp(struct walker *walker, struct rule rule) {
    uintptr_t start = 0;
    int64_t distance;
    cfi_find(&module_table[rule.module].cfi, walker->now.pc - walker->now.after_call, &rule, &start);
    if (!code_infer_fp(walker->walk, &walker->prober, start, walker->now.pc, &distance))
        return false;
    walker->now.fp = walker->now.sp + (uintptr_t)distance;
    return true;
}

static inline bool apply(struct walker *walker, struct rule rule, uintptr_t cfa) {
    struct registers *now = &walker->now;
    uintptr_t pc = now->link;
    if (rule.return_slot != RULE_UNCHANGED && !read_word(walker, rule_slot_address(rule, rule.return_slot, cfa), &pc))
        return false;
    if (cfa < now->sp + BYTES_PUSHED_BY_CALL)
        return false;
    if (rule.fp_slot != RULE_UNCHANGED)
        now->has_fp =
            rule.fp_slot != RULE_LOST && read_word(walker, rule_slot_address(rule, rule.fp_slot, cfa), &now->fp);
    now->pc = pc & CODE_ADDRESS_MASK;
    now->sp = cfa;
    now->link = 0;
    now->after_call = true;
    return now->pc != 0;
}

/* Every step but the commonest. One that rests on inference must land after a call. */
HOT __attribute__((noinline)) static bool step(struct walker *walker, struct rule rule) {
    struct registers *now = &walker->now;
    bool doubtful = rule.inferred;
    uintptr_t cfa = 0, fp = now->fp;
    switch (rule.kind) {
    case RULE_SP:
        cfa = now->sp + (uintptr_t)rule.offset;
        break;
    case RULE_FP:
        doubtful |= !now->has_fp;
        if (!now->has_fp && !recover_fp(walker, rule))
            return false;
        cfa = now->fp + (uintptr_t)rule.offset;
        break;
    case RULE_AT_SP:
        if (!read_word(walker, now->sp + (uintptr_t)rule.offset, &cfa))
            return false;
        cfa += 8;
        break;
    case RULE_AT_FP:
        if (!now->has_fp || !read_word(walker, fp + (uintptr_t)rule.offset, &cfa) || !read_word(walker, fp, &now->fp))
            return false;
        rule.fp_slot = RULE_UNCHANGED;
        break;
    case RULE_FP_CHAIN:
        if (!now->has_fp || fp % 8 || fp - now->sp > MAX_CHAIN_STEP)
            return false;
        doubtful = true;
        cfa = fp + 16;
        rule = rule_make(RULE_FP, 16, -2, -1);
        break;
    case RULE_SIGNAL:
        return leave_signal_frame(walker);
    default:
        return false;
    }
    return apply(walker, rule, cfa) && (!doubtful || is_return_address(walker, now->pc));
}

/* musl has no unwind data to say where a thread began, so its place on the stack must. The first thread's is known
 * only roughly, and small frames of the app's own can lie there too. */
static bool started_thread(const struct native_frame *frame, const struct stack_bounds *bounds) {
    bool is_library = frame->module && !module_table[frame->module].is_program;
    return frame->sp - bounds->entry < ROOT_FRAMES_BYTES && (is_library || modules_is_entry_point(frame->pc));
}

HOT void unwind(struct registers registers, struct stack_bounds *bounds, struct native_stack *out) {
    struct walker walker = {
        .now = registers, .bounds = bounds, .walk = &out->walk, .copies = out->is_another_threads, .memory_fd = -1};
    enter_stack(&walker);
    struct native_frame *frame = out->frames, *end = frame + sizeof out->frames / sizeof *frame;
    bool going = registers.pc >= PROBE_PAGE;
    out->complete = false;
    for (; going && frame < end; frame++) {
        uintptr_t address = walker.now.pc - walker.now.after_call;
        struct rule rule = rule_for(&walker, address, out->recent);
        *frame = (struct native_frame){address + (rule.kind == RULE_SIGNAL && walker.now.after_call), walker.now.sp,
                                       walker.now.has_fp ? walker.now.fp : 0, rule.module};
        if (rule.kind == RULE_SP && !rule.inferred)
            going = apply(&walker, rule, walker.now.sp + (uintptr_t)rule.offset);
        else
            going = step(&walker, rule);
        if (!going)
            out->complete = rule.kind == RULE_ROOT || started_thread(frame, bounds);
    }
    out->depth = (unsigned)(frame - out->frames);
    if (walker.memory_fd >= 0)
        system_call(SYS_close, walker.memory_fd);
}
