/* HotSpot's frames on x86-64. Compiled code saves the caller's FP under the return address, but then uses the register
 * for anything, so its frames go by their size. The interpreter's go by FP. */
#include "agent/runtimes/java/walk.h"

#include "agent/arch/x86_64/decode.h"
#include "agent/runtimes/java/code.h"
#include "agent/runtimes/java/frozen.h"
#include "agent/runtimes/java/threads.h"

enum { SLOT_CALL_WRAPPER = 6 }; /* words below the call stub's FP */
enum { MAX_STEPS = 2 * STACK_MAX_DEPTH, MAX_STUB_FRAME = 4096, MAX_INTERPRETER_ENTRY = 512 };
enum { MAX_LOOK_AHEAD = 128, MAX_POLL = 3 }; /* instructions */

struct position {
    uintptr_t pc, sp, fp;
};

enum standing {
    INTERRUPTED, /* at any instruction, so its frame may be half made */
    CALLED_OUT,  /* in a call to the VM or a stub, of which the compiler may have kept no record */
    CALLED_JAVA,
};

enum outcome { GO_ON, WHOLE, BROKEN };

struct walk {
    struct java_reader *reader;
    struct stack *stack;
    struct thread *thread;
    struct position at;
    enum standing standing;
    uintptr_t low, high;     /* the readable part of the thread's stack */
    uintptr_t rax, rbx, r13; /* of the interrupted frame, if known */
};

static uintptr_t stack_word(struct walk *walk, uintptr_t address) {
    if (address % WORD || address >= walk->high)
        return 0;
    return address >= walk->low ? word_at(address) : peek_word(&walk->reader->prober, address);
}

static enum outcome go_to(struct walk *walk, struct position caller, enum standing standing) {
    if (caller.sp < walk->at.sp + (walk->standing != INTERRUPTED))
        return BROKEN;
    walk->at = caller;
    walk->standing = standing;
    return GO_ON;
}

/* `bytes` above SP is the caller's SP. */
static struct position above(struct walk *walk, uintptr_t bytes, bool fp_saved) {
    uintptr_t sp = walk->at.sp + bytes;
    return (struct position){stack_word(walk, sp - WORD), sp, fp_saved ? stack_word(walk, sp - 2 * WORD) : walk->at.fp};
}

static bool is_call_site(struct walk *walk, uintptr_t pc) {
    return java_code_holds(pc) && x86_follows_call(&walk->reader->prober, pc);
}

static bool decode(struct walk *walk, uintptr_t pc, struct x86_instruction *instruction) {
    if (!memory_readable(&walk->reader->prober, pc, X86_LOOKAHEAD))
        return false;
    *instruction = x86_decode((const uint8_t *)pc);
    return instruction->length;
}

/* ---- Anchors, which the VM fills in when a thread leaves Java code ---- */

static bool read_anchor(struct walk *walk, uintptr_t anchor, struct position *position) {
    position->sp = word_at(anchor + java_layout.anchor_sp);
    position->fp = word_at(anchor + java_layout.anchor_fp);
    position->pc = word_at(anchor + java_layout.anchor_pc);
    if (position->sp && !position->pc)
        position->pc = stack_word(walk, position->sp - WORD);
    return position->sp;
}

static bool start_at_anchor(struct walk *walk) {
    uintptr_t record = java_thread_of(&walk->reader->prober, walk->thread);
    walk->standing = CALLED_OUT;
    return record && read_anchor(walk, record + java_layout.thread_anchor, &walk->at) && java_code_holds(walk->at.pc);
}

/* Where the VM called Java, it kept the anchor of the Java frames further up. */
static enum outcome leave_call_stub(struct walk *walk) {
    uintptr_t anchor = stack_word(walk, walk->at.fp - SLOT_CALL_WRAPPER * WORD) + java_layout.wrapper_anchor;
    if (anchor % WORD || anchor <= walk->at.fp || anchor <= walk->at.sp || anchor >= walk->high ||
        !(anchor >= walk->low ? anchor + 3 * WORD <= walk->high
                              : memory_readable(&walk->reader->prober, anchor, 3 * WORD)))
        return BROKEN;
    struct position caller;
    return read_anchor(walk, anchor, &caller) ? go_to(walk, caller, CALLED_OUT) : WHOLE;
}

/* ---- The interpreter ---- */

/* Until it has made a method's frame, the method is in RBX and the caller's SP in R13. */
static bool is_entering(struct walk *walk) {
    static const uint8_t enter[] = {0x50, 0x55, 0x48, 0x8b, 0xec}; /* push rax; push rbp; mov rbp, rsp */
    struct prober *prober = &walk->reader->prober;
    uintptr_t entry = peek_word(prober, walk->rbx + java_layout.interpreter_entry);
    if (walk->at.pc - entry >= MAX_INTERPRETER_ENTRY || !memory_readable(prober, entry, MAX_INTERPRETER_ENTRY))
        return false;
    for (uintptr_t at = entry; at + sizeof enter <= entry + MAX_INTERPRETER_ENTRY; at++)
        if (memcmp((const void *)at, enter, sizeof enter) == 0)
            return walk->at.pc < at + sizeof enter;
    return false;
}

static bool is_return_point(struct walk *walk, uintptr_t pc) {
    struct java_blob blob;
    return java_blob_at(&walk->reader->prober, pc, &blob) && (blob.kind == BLOB_INTERPRETER || is_call_site(walk, pc));
}

/* The interpreter's entries and the adapters take the return address off the stack while they shift the arguments. */
static enum outcome leave_entry(struct walk *walk) {
    const uintptr_t places[] = {stack_word(walk, walk->at.sp), walk->rax};
    for (size_t i = 0; i < LENGTH_OF(places); i++)
        if (walk->r13 - walk->at.sp < MAX_STUB_FRAME && is_return_point(walk, places[i]))
            return go_to(walk, (struct position){places[i], walk->r13, walk->at.fp}, CALLED_JAVA);
    return BROKEN;
}

static enum outcome step_interpreted(struct walk *walk) {
    bool interrupted = walk->standing == INTERRUPTED, entering = interrupted && is_entering(walk);
    uintptr_t fp = walk->at.fp, sp = walk->at.sp;
    if (!entering && (fp < sp || fp >= walk->high))
        return BROKEN;
    uintptr_t method_slot = fp - SLOT_METHOD * WORD, bcp_slot = fp - (SLOT_BCP - (java_layout.version == 8)) * WORD;
    uintptr_t method = entering || method_slot < sp ? walk->rbx : stack_word(walk, method_slot);
    uintptr_t bcp = entering || bcp_slot < sp ? 0 : stack_word(walk, bcp_slot);
    uint64_t frame = java_interpreted_frame(walk->reader, method, interrupted ? walk->r13 : 0, bcp);
    if (!frame || !stack_add(walk->stack, frame))
        return BROKEN;
    if (entering)
        return leave_entry(walk);
    uintptr_t caller_sp = fp == sp ? walk->r13 : stack_word(walk, fp - SLOT_CALLER_SP * WORD);
    return go_to(walk, (struct position){stack_word(walk, fp + WORD), caller_sp, stack_word(walk, fp)}, CALLED_JAVA);
}

/* ---- Virtual threads ---- */

/* Above this are the frames of whichever thread carries it just now. */
static enum outcome end_virtual_thread(struct walk *walk) {
    return stack_add(walk->stack, JAVA_LABEL(walk->reader, "virtual thread")) ? WHOLE : BROKEN;
}

/* The one stub that a Java method returns to is the barrier that thaws its callers. */
static enum outcome cross_return_barrier(struct walk *walk, const struct java_blob *blob) {
    static const char name[] = "StubRoutines (continuation";
    bool is_barrier = memory_readable(&walk->reader->prober, blob->name, sizeof name) &&
                      memcmp((const void *)blob->name, name, sizeof name - 1) == 0;
    return is_barrier && java_add_frozen(walk->reader, walk->stack, walk->thread) ? end_virtual_thread(walk) : BROKEN;
}

/* ---- Compiled methods ---- */

static bool caller_in_prologue(struct walk *walk, const struct java_blob *blob, struct position *caller) {
    if (walk->at.pc >= blob->frame_complete)
        return false;
    uintptr_t bytes = WORD;
    bool fp_saved = false;
    struct x86_instruction instruction;
    for (uintptr_t at = blob->code; at < walk->at.pc && decode(walk, at, &instruction); at += instruction.length) {
        fp_saved |= instruction.effect == X86_PUSH_FP;
        if (instruction.effect == X86_PUSH_FP || instruction.effect == X86_MOVE_SP)
            bytes -= (uintptr_t)instruction.value;
    }
    *caller = above(walk, bytes, fp_saved);
    return true;
}

/* The straight code ahead shows whether the frame has its usual size. An epilogue drops it, pops FP, polls and returns;
 * barriers and type checks push registers around a call. True if the frame is partly gone. */
static bool adjust_by_code_ahead(struct walk *walk, const struct java_blob *blob, struct position *caller) {
    struct x86_instruction instruction;
    uintptr_t at = walk->at.pc;
    intptr_t popped = 0;
    bool may_be_poll = true;
    for (unsigned count = 0; count < MAX_LOOK_AHEAD && decode(walk, at, &instruction); count++) {
        bool pops_fp = instruction.effect == X86_POP_FP;
        if (pops_fp || instruction.effect == X86_RETURN) {
            *caller = above(walk, (uintptr_t)popped + (pops_fp ? 2 * WORD : WORD), pops_fp);
            return !popped;
        }
        may_be_poll &= count < MAX_POLL && instruction.effect != X86_MOVE_SP && instruction.effect != X86_CALL;
        if (instruction.effect == X86_MOVE_SP)
            popped += instruction.value;
        else if (instruction.effect == X86_BRANCH ? !may_be_poll
                                                  : instruction.effect != X86_PLAIN && instruction.effect != X86_CALL)
            break;
        at += instruction.length;
    }
    if (popped > 0 && blob->frame_bytes)
        *caller = above(walk, blob->frame_bytes + (uintptr_t)popped, true);
    return false;
}

static bool find_scope(struct walk *walk, const struct java_blob *blob, struct java_scope *scope,
                       struct position *caller) {
    *caller = blob->frame_bytes ? above(walk, blob->frame_bytes, true) : above(walk, WORD, false);
    bool interrupted = walk->standing == INTERRUPTED;
    uintptr_t site = interrupted ? 0 : java_original_pc(&walk->reader->prober, blob, walk->at.pc, walk->at.sp);
    if (site && java_scope_at(walk->reader, blob, site, SITE_CALL, scope))
        return true;
    if (walk->standing == CALLED_JAVA)
        return false;
    bool is_frame_partial = caller_in_prologue(walk, blob, caller) || adjust_by_code_ahead(walk, blob, caller);
    return java_scope_at(walk->reader, blob, walk->at.pc - !interrupted, is_frame_partial ? SITE_ENTRY : SITE_ANYWHERE,
                         scope);
}

static enum outcome step_compiled(struct walk *walk, const struct java_blob *blob) {
    struct java_scope scope;
    struct position caller;
    if (!find_scope(walk, blob, &scope, &caller))
        return BROKEN;
    if (blob->kind == BLOB_NATIVE_METHOD &&
        java_frame_begins(walk->reader->segment, scope.frame, "jdk.internal.vm.Continuation.enterSpecial"))
        return end_virtual_thread(walk);
    return java_add_scopes(walk->reader, blob, scope, walk->stack) ? go_to(walk, caller, CALLED_JAVA) : BROKEN;
}

/* ---- Stubs: intrinsics, dispatch, barriers, and the ways into the VM ---- */

static bool infer_caller(struct walk *walk, struct position *caller) {
    struct rule rule;
    if (!x86_infer_rule(&walk->stack->native.walk, &walk->reader->prober, walk->at.pc, false, &rule) ||
        (rule.kind != RULE_SP && rule.kind != RULE_FP))
        return false;
    uintptr_t sp = (rule.kind == RULE_SP ? walk->at.sp : walk->at.fp) + (uintptr_t)rule.offset;
    uintptr_t fp = rule.fp_slot < 0 ? stack_word(walk, sp + (uintptr_t)rule.fp_slot * WORD) : walk->at.fp;
    *caller = (struct position){stack_word(walk, sp - WORD), sp, fp};
    return sp > walk->at.sp;
}

static void add_stub_name(struct walk *walk, const struct java_blob *blob) {
    size_t length = memory_string_length(&walk->reader->prober, blob->name, NAME_MAX_BYTES);
    stack_add(walk->stack, java_label(walk->reader, (const char *)blob->name, length));
}

static enum outcome step_stub(struct walk *walk, const struct java_blob *blob) {
    bool interrupted = walk->standing == INTERRUPTED;
    if (interrupted)
        add_stub_name(walk, blob);
    struct position caller = above(walk, blob->frame_bytes, true);
    if (!interrupted && blob->frame_bytes && java_code_holds(caller.pc))
        return go_to(walk, caller, CALLED_OUT);
    if (infer_caller(walk, &caller) && is_return_point(walk, caller.pc))
        return go_to(walk, caller, CALLED_OUT);
    /* Those that end in a jump have no frame, one word that aligns the stack, or a frame pointer. */
    for (unsigned words = interrupted ? 1 : 2; words <= 2; words++) {
        caller = above(walk, words * WORD, false);
        if (is_return_point(walk, caller.pc))
            return go_to(walk, caller, CALLED_OUT);
    }
    caller = above(walk, walk->at.fp + 2 * WORD - walk->at.sp, true);
    if (walk->at.fp - walk->at.sp < MAX_STUB_FRAME && blob->frame_bytes && is_return_point(walk, caller.pc))
        return go_to(walk, caller, CALLED_OUT);
    return BROKEN;
}

/* ---- The walk ---- */

static enum outcome step(struct walk *walk) {
    struct java_blob blob;
    if (walk->at.pc == word_at(java_layout.call_stub_return))
        return leave_call_stub(walk);
    if (!java_blob_at(&walk->reader->prober, walk->at.pc, &blob))
        return BROKEN;
    if (blob.kind == BLOB_INTERPRETER)
        return step_interpreted(walk);
    if (blob.kind != BLOB_STUB)
        return step_compiled(walk, &blob);
    return walk->standing == CALLED_JAVA ? cross_return_barrier(walk, &blob) : step_stub(walk, &blob);
}

static bool run(struct walk *walk, unsigned limit) {
    enum outcome outcome = GO_ON;
    for (unsigned steps = 0; outcome == GO_ON && steps < MAX_STEPS && walk->stack->depth < limit; steps++)
        outcome = step(walk);
    return outcome == WHOLE;
}

static struct walk begin(struct java_reader *reader, struct stack *stack, struct thread *thread, uintptr_t low) {
    return (struct walk){reader, stack, thread, .low = low, .high = thread->bounds.top & -WORD};
}

static bool start_at_native_frame(struct walk *walk, const struct sample *sample, unsigned index) {
    const struct native_stack *native = &walk->stack->native;
    if (index == native->depth)
        return false;
    const struct native_frame *frame = &native->frames[index];
    bool interrupted = frame->sp == sample->registers.sp && !sample->registers.after_call;
    walk->at = (struct position){frame->pc + !interrupted, frame->sp, frame->fp};
    walk->standing = interrupted ? INTERRUPTED : CALLED_OUT;
#if defined(__x86_64__)
    if (interrupted && sample->context) {
        walk->rax = sample->context->uc_mcontext.gregs[REG_RAX];
        walk->rbx = sample->context->uc_mcontext.gregs[REG_RBX];
        walk->r13 = sample->context->uc_mcontext.gregs[REG_R13];
    }
#endif
    return true;
}

/* The VM's own code calls stubs too, to copy arrays and flush caches. Then the native walk starts again above. */
static void skip_stub_under_vm(struct walk *walk, const struct sample *sample) {
    struct java_blob blob;
    struct position caller;
    if (!start_at_native_frame(walk, sample, 0) || !java_blob_at(&walk->reader->prober, walk->at.pc, &blob) ||
        blob.kind != BLOB_STUB || !infer_caller(walk, &caller) || java_code_holds(caller.pc) ||
        !x86_follows_call(&walk->reader->prober, caller.pc))
        return;
    add_stub_name(walk, &blob);
    unwind((struct registers){caller.pc, caller.sp, caller.fp, .has_fp = true, .after_call = true},
           &sample->thread->bounds, &walk->stack->native);
}

bool java_walk_sample(struct java_reader *reader, struct stack *stack, const struct sample *sample) {
    const struct native_stack *native = &stack->native;
    uintptr_t proven = sample->thread->bounds.proven, sp = sample->registers.sp;
    struct walk walk = begin(reader, stack, sample->thread, !proven ? UINTPTR_MAX : proven > sp ? proven : sp);
    if (sample->context)
        skip_stub_under_vm(&walk, sample);
    unsigned count = 0, before = stack->depth;
    while (count < native->depth && !java_code_holds(native->frames[count].pc))
        count++;
    if (count == native->depth && native->complete)
        return false;
    stack_add_native(stack, sample->segment, 0, count);
    unsigned native_end = stack->depth;
    bool reached_java = start_at_native_frame(&walk, sample, count);
    if (reached_java && run(&walk, STACK_MAX_DEPTH))
        return true;

    /* The anchor helps where native code has no unwind data or has lost FP, and in a stub that cannot be followed. */
    if (stack->depth <= native_end + 1 && start_at_anchor(&walk)) {
        stack->depth = native_end;
        if (!reached_java)
            stack_add(stack, frame_marker(MARKER_UNKNOWN_CODE));
        if (run(&walk, STACK_MAX_DEPTH))
            return true;
    } else if (!reached_java) {
        stack->depth = before;
        return false;
    }
    stack_add(stack, frame_marker(MARKER_TRUNCATED));
    return true;
}

struct stack *java_stack_of_caller(struct segment *segment, unsigned limit) {
    struct thread *thread = thread_self;
    if (!thread || thread->in_hook || !java_code_ready())
        return NULL;
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
    thread->in_hook = sp;
    atomic_signal_fence(memory_order_seq_cst);
    struct stack *stack = &thread->hook_stack;
    struct java_reader reader = java_reader_for(segment);
    struct walk walk = begin(&reader, stack, thread, sp);
    stack->depth = 0;
    if (!start_at_anchor(&walk))
        stack_add(stack, JAVA_LABEL(&reader, "JVM"));
    else if (!run(&walk, limit))
        stack_add(stack, frame_marker(MARKER_TRUNCATED));
    return stack;
}
