/* Each step looks up the rule for an address and applies it. A rule comes from the first of these that has it: the
 * thread's recent rules, the cache that all threads share, unwind data, the instructions, and the frame pointer. */
#include "agent/unwind/unwind.h"

#include <string.h>

enum { CACHE_BITS = 13, MAX_STACK_BYTES = 64 << 20, ROOT_FRAMES_BYTES = 256, MAX_CHAIN_STEP = 1 << 20 };

/* An entry is whole when check is the address, the rule and the module's serial XORed together. So a torn entry, or
 * one for a module that has gone, is simply a miss. */
static struct { _Atomic uint64_t check, rule; } cache[1 << CACHE_BITS];

struct walker {
    struct registers now;
    uintptr_t low, span;   /* a word at low + N is readable if N < span */
    uint64_t last_checked; /* the serial of the last module that was seen to be still loaded */
    struct prober prober;
    struct stack_bounds *bounds;
    struct code_walk *walk;
    bool kernel_copies; /* what lies off the stack; see is_another_threads */
    int memory_fd;      /* negative until it is needed */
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

/* A new serial turns the cached rules of code in no module into misses. */
void unwind_forget_unknown_code(void) {
    atomic_fetch_add(&module_table[0].serial, GOLDEN_MULTIPLIER);
}

/* Proves the thread's stack down to SP. On a fiber or a signal stack that stops at the guard page, once. */
HOT static void enter_stack(struct walker *walker) {
    struct stack_bounds *bounds = walker->bounds;
    uintptr_t sp = walker->now.sp, proven = bounds->proven ? bounds->proven : bounds->top;
    bool may_have_grown = sp < proven && sp >= bounds->floor && bounds->top - sp < MAX_STACK_BYTES;
    if (may_have_grown) {
        while (sp < proven && memory_readable(&walker->prober, proven - 1, 1))
            proven = (proven - 1) / PROBE_PAGE * PROBE_PAGE;
        bool met_a_gap = sp < proven;
        bounds->proven = proven;
        bounds->floor = met_a_gap ? proven : 0;
    }
    bool is_on_own_stack = sp >= proven && sp < bounds->top;
    walker->low = proven;
    walker->span = is_on_own_stack ? bounds->top - proven - (sizeof(uintptr_t) - 1) : 0;
}

__attribute__((noinline)) static bool read_elsewhere(struct walker *walker, uintptr_t address, void *out, size_t size) {
    if (!walker->kernel_copies)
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

static struct rule read_rule(struct walker *walker, uintptr_t address, unsigned place) {
    const struct registers *now = &walker->now;
    if (is_sigreturn(&walker->prober, now->pc))
        return (struct rule){.kind = RULE_SIGNAL};
    if (!place)
        return (struct rule){.kind = stops_outside_modules ? RULE_NONE : RULE_FP_CHAIN};
    struct rule rule = {.kind = RULE_FP_CHAIN};
    uintptr_t start;
    if (!cfi_find(&module_table[place].cfi, address, &rule, &start))
        code_infer_rule(walker->walk, &walker->prober, now->pc, now->after_call, &rule);
    else if (rule.kind == RULE_NONE) /* odd data means hand-written code, whose calls need not keep to the ABI */
        code_infer_rule(walker->walk, &walker->prober, now->pc, false, &rule);
    return rule;
}

__attribute__((noinline)) static struct rule learn_rule(struct walker *walker, uintptr_t address, size_t slot) {
    if (address >= stop_low && address < stop_high)
        return (struct rule){.kind = RULE_NONE};
    bool sure;
    unsigned place = modules_find(&walker->prober, address, &sure);
    struct rule rule = read_rule(walker, address, place);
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
    bool may_be_unloaded = !module->lasting && rule.module && serial != walker->last_checked;
    if (may_be_unloaded) {
        if (!module_is_loaded(&walker->prober, module))
            return learn_rule(walker, address, slot);
        walker->last_checked = serial;
    }
    return rule;
}

/* An address has two places among the recent rules. They hold only rules that can never go stale. */
static inline struct rule rule_for(struct walker *walker, uintptr_t address, struct recent_rule *recents) {
    struct recent_rule *pair = &recents[(address * GOLDEN_MULTIPLIER >> 40) % (RECENT_RULES / 2) * 2];
    bool is_first = pair[0].address == address, is_second = pair[1].address == address;
    if (is_first || is_second)
        return pair[is_second].rule;
    struct rule rule = shared_rule_for(walker, address);
    if (module_table[rule.module % MAX_MODULES].lasting) {
        pair[1] = pair[0];
        pair[0] = (struct recent_rule){address, rule};
    }
    return rule;
}

static bool leave_signal_frame(struct walker *walker) {
    enum { THROUGH_GENERAL_REGISTERS = offsetof(ucontext_t, uc_mcontext) + 40 * sizeof(uintptr_t) };
    _Static_assert(sizeof *walker->walk >= sizeof(ucontext_t), "the idle working space holds a context");
    if (!read_elsewhere(walker, walker->now.sp + SIGNAL_CONTEXT_OFFSET, walker->walk, THROUGH_GENERAL_REGISTERS))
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

/* Moves to the caller, whose stack pointer is `cfa`. */
static inline bool apply(struct walker *walker, struct rule rule, uintptr_t cfa) {
    struct registers *now = &walker->now;
    uintptr_t pc = now->link;
    if (rule.return_slot != RULE_UNCHANGED && !read_word(walker, rule_slot_address(rule, rule.return_slot, cfa), &pc))
        return false;
    bool climbs = cfa >= now->sp + BYTES_PUSHED_BY_CALL;
    if (!climbs)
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

/* A frame record is the caller's FP, then the return address. */
enum { FRAME_RECORD_BYTES = 16 };

static inline bool may_point_at_frame_record(const struct registers *now) {
    return now->has_fp && now->fp % sizeof(uintptr_t) == 0 && now->fp - now->sp <= MAX_CHAIN_STEP;
}

/* vfork takes its return address off the stack, where the child would overwrite it, so no rule describes it. */
static bool leave_vfork(struct walker *walker, struct rule rule) {
    struct registers *now = &walker->now;
    uintptr_t caller = rule.module && !now->after_call ? code_caller_of_vfork(&walker->prober, now) : 0;
    if (!caller || !is_return_address(walker, caller))
        return false;
    now->pc = caller;
    now->after_call = true;
    return true;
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
        cfa += sizeof(uintptr_t);
        break;
    case RULE_AT_FP:
        if (!now->has_fp || !read_word(walker, fp + (uintptr_t)rule.offset, &cfa) || !read_word(walker, fp, &now->fp))
            return false;
        rule.fp_slot = RULE_UNCHANGED;
        break;
    case RULE_FP_CHAIN:
        if (leave_vfork(walker, rule))
            return true;
        if (!may_point_at_frame_record(now))
            return false;
        doubtful = true;
        cfa = fp + FRAME_RECORD_BYTES;
        rule =
            rule_make(RULE_FP, FRAME_RECORD_BYTES, rule_slot(-FRAME_RECORD_BYTES), rule_slot(-FRAME_RECORD_BYTES / 2));
        break;
    case RULE_SIGNAL:
        return leave_signal_frame(walker);
    default:
        return false;
    }
    return apply(walker, rule, cfa) && (!doubtful || is_return_address(walker, now->pc));
}

static struct spare_use use_of_spare(const struct native_frame *frame) {
    return cfi_use_of_spare(&module_table[frame->module].cfi, frame->pc);
}

/* The frame's value is where the nearest of its callees saved it, or else still in the register. 0 if it is lost. */
static uintptr_t recover_spare(struct walker *walker, const struct native_frame *leaf,
                               const struct native_frame *frame) {
    for (; walker->now.after_call && frame > leaf; frame--) {
        int slot = use_of_spare(frame - 1).slot;
        uintptr_t saved;
        if (slot != RULE_UNCHANGED)
            return slot < 0 && read_word(walker, frame->sp + (uintptr_t)slot * sizeof saved, &saved) ? saved : 0;
    }
    return walker->now.spare;
}

__attribute__((noinline)) static bool step_by_spare(struct walker *walker, const struct native_frame *leaf,
                                                    const struct native_frame *frame) {
    struct rule rule = use_of_spare(frame).rule;
    uintptr_t base = rule.kind == RULE_FP ? recover_spare(walker, leaf, frame) : 0;
    return base && apply(walker, rule, base + (uintptr_t)rule.offset) && is_return_address(walker, walker->now.pc);
}

/* musl has no unwind data to say where a thread began, so its place on the stack must. The first thread's is known
 * only roughly, and small frames of the app's own can lie there too. */
static bool started_thread(const struct native_frame *frame, const struct stack_bounds *bounds) {
    bool is_beside_entry = frame->sp - bounds->entry < ROOT_FRAMES_BYTES;
    return is_beside_entry && (module_table[frame->module].starts_threads || modules_is_entry_point(frame->pc));
}

HOT void unwind(struct registers registers, struct stack_bounds *bounds, struct native_stack *out) {
    struct walker walker = {.now = registers,
                            .bounds = bounds,
                            .walk = &out->walk,
                            .kernel_copies = out->is_another_threads,
                            .memory_fd = -1};
    enter_stack(&walker);
    struct native_frame *frame = out->frames, *end = frame + sizeof out->frames / sizeof *frame;
    bool going = registers.pc >= PROBE_PAGE;
    out->complete = false;
    for (; going && frame < end; frame++) {
        uintptr_t address = walker.now.pc - walker.now.after_call;
        struct rule rule = rule_for(&walker, address, out->recent);
        bool follows_no_call = rule.kind == RULE_SIGNAL; /* the kernel made that return address up */
        *frame = (struct native_frame){.pc = follows_no_call ? walker.now.pc : address,
                                       .sp = walker.now.sp,
                                       .fp = walker.now.has_fp ? walker.now.fp : 0,
                                       .module = rule.module};
        if (rule.kind == RULE_SP && !rule.inferred)
            going = apply(&walker, rule, walker.now.sp + (uintptr_t)rule.offset);
        else if (rule.kind == RULE_NONE)
            going = leave_vfork(&walker, rule) || (rule.module && step_by_spare(&walker, out->frames, frame));
        else
            going = step(&walker, rule);
        if (!going)
            out->complete = rule.kind == RULE_ROOT || started_thread(frame, bounds);
    }
    out->depth = (unsigned)(frame - out->frames);
    if (walker.memory_fd >= 0)
        system_call(SYS_close, walker.memory_fd);
}
