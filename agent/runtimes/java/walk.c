/* Compiled code saves the caller's FP under the return address, but then uses the register for anything, so its frames
 * go by their size. The interpreter's go by FP. */
#include "agent/runtimes/java/walk.h"

#include "agent/arch/java_frames.h"
#include "agent/arch/native_frames.h"
#include "agent/core/capture.h"
#include "agent/runtimes/java/code.h"
#include "agent/runtimes/java/frozen.h"
#include "agent/runtimes/java/stubs.h"
#include "agent/runtimes/java/threads.h"

enum { MAX_STEPS = 2 * STACK_MAX_DEPTH, MAX_STUB_FRAME = 4096, ANCHOR_BYTES = 3 * WORD };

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
    uintptr_t low, high; /* the readable part of the thread's stack */
    /* Of the interrupted frame, if known. */
    struct java_interpreter_registers interpreter;
    uintptr_t link;
};

static uintptr_t stack_word(struct walk *walk, uintptr_t address) {
    if (address % WORD || address >= walk->high)
        return 0;
    return address >= walk->low ? word_at(address) : peek_word(&walk->reader->prober, address);
}

static enum outcome go_to(struct walk *walk, struct position caller, enum standing standing) {
    bool may_be_frameless = walk->standing == INTERRUPTED;
    if (caller.sp < walk->at.sp || (caller.sp == walk->at.sp && !may_be_frameless))
        return BROKEN;
    walk->at = caller;
    walk->standing = standing;
    return GO_ON;
}

static const struct java_frame_shape frameless = {BYTES_PUSHED_BY_CALL, false};

static struct java_frame_shape whole_frame(uintptr_t bytes) {
    return (struct java_frame_shape){bytes, true};
}

static struct position caller_of(struct walk *walk, struct java_frame_shape shape) {
    uintptr_t sp = walk->at.sp + shape.bytes;
    return (struct position){.pc = shape.bytes ? stack_word(walk, sp - WORD) : walk->link,
                             .sp = sp,
                             .fp = shape.fp_saved ? stack_word(walk, sp - 2 * WORD) : walk->at.fp};
}

static bool is_call_site(struct walk *walk, uintptr_t pc) {
    return java_code_holds(pc) && code_follows_call(&walk->reader->prober, pc);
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

static bool may_be_anchor(struct walk *walk, uintptr_t address) {
    bool is_further_up = address > walk->at.fp && address > walk->at.sp && address < walk->high;
    if (address % WORD || !is_further_up)
        return false;
    if (address >= walk->low)
        return address + ANCHOR_BYTES <= walk->high;
    return memory_readable(&walk->reader->prober, address, ANCHOR_BYTES);
}

/* Where the VM called Java, it kept the anchor of the Java frames further up. */
static enum outcome leave_call_stub(struct walk *walk) {
    uintptr_t anchor = stack_word(walk, walk->at.fp - JAVA_SLOT_CALL_WRAPPER * WORD) + java_layout.wrapper_anchor;
    if (!may_be_anchor(walk, anchor))
        return BROKEN;
    struct position caller;
    return read_anchor(walk, anchor, &caller) ? go_to(walk, caller, CALLED_OUT) : WHOLE;
}

/* ---- The interpreter ---- */

/* Until it has made a method's frame, the method and the caller's SP are only in registers. */
static bool is_entering(struct walk *walk) {
    struct prober *prober = &walk->reader->prober;
    uintptr_t entry = peek_word(prober, walk->interpreter.method + java_layout.interpreter_entry);
    return java_is_before_frame(prober, entry, walk->at.pc);
}

static bool is_return_point(struct walk *walk, uintptr_t pc) {
    struct java_blob blob;
    return java_blob_at(&walk->reader->prober, pc, &blob) && (blob.kind == BLOB_INTERPRETER || is_call_site(walk, pc));
}

/* The interpreter's entries and the adapters take the return address off the stack while they shift the arguments. */
static enum outcome leave_entry(struct walk *walk) {
    uintptr_t caller_sp = walk->interpreter.caller_sp;
    if (caller_sp - walk->at.sp >= MAX_STUB_FRAME)
        return BROKEN;
    const uintptr_t places[] = {caller_of(walk, frameless).pc, walk->interpreter.return_address};
    for (size_t i = 0; i < LENGTH_OF(places); i++)
        if (is_return_point(walk, places[i]))
            return go_to(walk, (struct position){places[i], caller_sp, walk->at.fp}, CALLED_JAVA);
    return BROKEN;
}

static bool add_interpreted(struct walk *walk, uintptr_t method, uintptr_t saved_bcp) {
    uintptr_t live_bcp = walk->standing == INTERRUPTED ? walk->interpreter.bcp : 0;
    uint64_t frame = java_interpreted_frame(walk->reader, method, live_bcp, saved_bcp);
    return frame && stack_add(walk->stack, frame);
}

/* Gives `before_push` while the frame has not grown as far as that slot. */
static uintptr_t frame_slot(struct walk *walk, unsigned slot, uintptr_t before_push) {
    uintptr_t address = walk->at.fp - slot * WORD;
    return address < walk->at.sp ? before_push : stack_word(walk, address);
}

static enum outcome step_interpreted(struct walk *walk) {
    if (walk->standing == INTERRUPTED && is_entering(walk))
        return add_interpreted(walk, walk->interpreter.method, 0) ? leave_entry(walk) : BROKEN;
    uintptr_t fp = walk->at.fp;
    if (fp < walk->at.sp || fp >= walk->high)
        return BROKEN;
    uintptr_t method = frame_slot(walk, JAVA_SLOT_METHOD, walk->interpreter.method);
    uintptr_t bcp = frame_slot(walk, java_layout.version == 8 ? JAVA_8_SLOT_BCP : JAVA_SLOT_BCP, 0);
    if (!add_interpreted(walk, method, bcp))
        return BROKEN;
    uintptr_t caller_sp = frame_slot(walk, JAVA_SLOT_CALLER_SP, walk->interpreter.caller_sp);
    return go_to(walk, (struct position){stack_word(walk, fp + WORD), caller_sp, stack_word(walk, fp)}, CALLED_JAVA);
}

/* ---- Virtual threads ---- */

/* Above this are the frames of whichever thread carries it just now. */
static enum outcome end_virtual_thread(struct walk *walk) {
    return stack_add(walk->stack, JAVA_LABEL(walk->reader, "virtual thread")) ? WHOLE : BROKEN;
}

/* These stubs make room on the stack, have the VM fill it with frames, and jump to them. Until then the room holds
 * what is left of other virtual threads' frames, which would pass every check. */
static bool is_thawing_stub(struct walk *walk, const struct java_blob *blob) {
    static const char name[] = "StubRoutines (continuation";
    return memory_readable(&walk->reader->prober, blob->name, sizeof name) &&
           memcmp((const void *)blob->name, name, sizeof name - 1) == 0;
}

/* The one stub that a Java method returns to is the barrier that thaws its callers. */
static enum outcome cross_return_barrier(struct walk *walk, const struct java_blob *blob) {
    if (!is_thawing_stub(walk, blob) ||
        !java_add_frozen(walk->reader, walk->stack, walk->thread, walk->at.pc, walk->at.sp))
        return BROKEN;
    return end_virtual_thread(walk);
}

/* ---- Compiled methods ---- */

static bool find_scope(struct walk *walk, const struct java_blob *blob, struct java_scope *scope,
                       struct java_frame_shape *shape) {
    struct prober *prober = &walk->reader->prober;
    uintptr_t pc = walk->at.pc;
    *shape = blob->frame_bytes ? whole_frame(blob->frame_bytes) : frameless;
    if (walk->standing != INTERRUPTED &&
        java_scope_at(walk->reader, blob, java_original_pc(prober, blob, pc, walk->at.sp), SITE_CALL, scope))
        return true;
    if (walk->standing == CALLED_JAVA)
        return false;
    bool is_in_prologue = pc < blob->frame_complete;
    if (is_in_prologue)
        *shape = java_shape_in_prologue(prober, blob->code, pc);
    if (is_in_prologue || java_correct_shape(prober, pc, shape))
        return java_scope_at(walk->reader, blob, pc, SITE_ENTRY, scope);
    if (walk->standing == INTERRUPTED)
        return java_scope_at(walk->reader, blob, pc, SITE_INTERRUPTED, scope);
    return java_scope_at(walk->reader, blob, pc - 1, SITE_IN_CALL, scope);
}

static enum outcome step_compiled(struct walk *walk, const struct java_blob *blob) {
    struct java_scope scope;
    struct java_frame_shape shape;
    if (!find_scope(walk, blob, &scope, &shape))
        return BROKEN;
    if (blob->kind == BLOB_NATIVE_METHOD &&
        java_frame_begins(walk->reader->segment, scope.frame, "jdk.internal.vm.Continuation.enterSpecial"))
        return end_virtual_thread(walk);
    if (!java_add_scopes(walk->reader, blob, scope, walk->stack))
        return BROKEN;
    return go_to(walk, caller_of(walk, shape), CALLED_JAVA);
}

/* ---- Stubs: intrinsics, dispatch, barriers, and the ways into the VM ---- */

static bool infer_caller(struct walk *walk, struct position *caller) {
    struct rule rule;
    if (!code_infer_rule(&walk->stack->native.walk, &walk->reader->prober, walk->at.pc, false, &rule) ||
        (rule.kind != RULE_SP && rule.kind != RULE_FP))
        return false;
    uintptr_t sp = (rule.kind == RULE_SP ? walk->at.sp : walk->at.fp) + (uintptr_t)rule.offset;
    uintptr_t fp = rule.fp_slot < 0 ? stack_word(walk, sp + (uintptr_t)rule.fp_slot * WORD) : walk->at.fp;
    *caller = (struct position){stack_word(walk, sp - WORD), sp, fp};
    return sp > walk->at.sp;
}

static void add_stub_name(struct walk *walk, const struct java_blob *blob) {
    stack_add(walk->stack, java_stub_frame(walk->reader, blob, walk->at.pc));
}

static bool returns_from(struct walk *walk, struct java_frame_shape shape, struct position *caller) {
    *caller = caller_of(walk, shape);
    return is_return_point(walk, caller->pc);
}

/* Stubs that end in a jump have no frame, one that only aligns the stack, or a frame pointer. */
static bool guess_caller(struct walk *walk, const struct java_blob *blob, struct position *caller) {
    if (walk->standing == INTERRUPTED && returns_from(walk, frameless, caller))
        return true;
    if (returns_from(walk, (struct java_frame_shape){JAVA_ALIGNED_STUB_BYTES, false}, caller))
        return true;
    uintptr_t below_fp = walk->at.fp - walk->at.sp;
    return blob->frame_bytes && below_fp < MAX_STUB_FRAME &&
           returns_from(walk, whole_frame(below_fp + 2 * WORD), caller);
}

static enum outcome step_stub(struct walk *walk, const struct java_blob *blob) {
    if (walk->standing == INTERRUPTED)
        add_stub_name(walk, blob);
    if (is_thawing_stub(walk, blob))
        return BROKEN;
    struct position caller;
    if (walk->standing == CALLED_OUT && blob->frame_bytes) {
        caller = caller_of(walk, whole_frame(blob->frame_bytes));
        if (java_code_holds(caller.pc))
            return go_to(walk, caller, CALLED_OUT);
    }
    bool is_inferred = infer_caller(walk, &caller) && is_return_point(walk, caller.pc);
    return is_inferred || guess_caller(walk, blob, &caller) ? go_to(walk, caller, CALLED_OUT) : BROKEN;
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
    walk->at = (struct position){interrupted ? frame->pc : frame->pc + 1, frame->sp, frame->fp};
    walk->standing = interrupted ? INTERRUPTED : CALLED_OUT;
    if (interrupted && sample->context) {
        walk->interpreter = java_interpreter_registers_of(sample->context);
        walk->link = sample->registers.link;
    }
    return true;
}

/* The VM's own code calls stubs too, to copy arrays and flush caches. Then the native walk starts again above. */
static void skip_stub_under_vm(struct walk *walk, const struct sample *sample) {
    struct java_blob blob;
    struct position caller;
    bool is_in_stub = start_at_native_frame(walk, sample, 0) &&
                      java_blob_at(&walk->reader->prober, walk->at.pc, &blob) && blob.kind == BLOB_STUB;
    if (!is_in_stub || is_thawing_stub(walk, &blob) || !infer_caller(walk, &caller))
        return;
    if (java_code_holds(caller.pc) || !code_follows_call(&walk->reader->prober, caller.pc))
        return;
    add_stub_name(walk, &blob);
    unwind((struct registers){caller.pc, caller.sp, caller.fp, .has_fp = true, .after_call = true},
           &sample->thread->bounds, &walk->stack->native);
}

static uintptr_t lowest_proven(const struct sample *sample) {
    uintptr_t proven = sample->thread->bounds.proven;
    if (!proven)
        return UINTPTR_MAX;
    return proven > sample->registers.sp ? proven : sample->registers.sp;
}

bool java_walk_sample(struct java_reader *reader, struct stack *stack, const struct sample *sample) {
    const struct native_stack *native = &stack->native;
    struct walk walk = begin(reader, stack, sample->thread, lowest_proven(sample));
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
    stack_add_thread_name(stack, segment, thread);
    return stack;
}

/* Compiled code calls out through a stub, whose frame is small and ends with the place of the call. */
uint64_t java_fingerprint_of_caller(void) {
    enum { STUB_WORDS = 4 };
    struct java_reader reader = {0};
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
    if (!thread_self || !java_code_ready())
        return 0;
    struct walk walk = begin(&reader, NULL, thread_self, sp);
    if (!start_at_anchor(&walk))
        return 0;
    uintptr_t place = 0;
    for (unsigned word = 0; word < STUB_WORDS && !java_code_holds(place); word++)
        place = stack_word(&walk, walk.at.sp + word * WORD);
    return scramble(java_code_holds(place) ? place : walk.at.pc) + (walk.high - walk.at.sp);
}
