/* The native unwinder stops at V8's code, which has no unwind data but keeps frame pointers. We follow them until the
 * caller is native again, and hand back. */
#include "agent/runtimes/node/walk.h"

#include "agent/arch/node_frames.h"
#include "agent/runtimes/node/cache.h"
#include "agent/runtimes/node/code.h"
#include "agent/runtimes/node/isolate.h"
#include "agent/runtimes/node/stalls.h"

enum { MAX_STUB_WORDS = 48, MAX_STEPS = 4 * STACK_MAX_DEPTH };

struct walk {
    struct stack *stack;
    const struct sample *sample;
    const struct v8_isolate *isolate;
    struct v8_reader reader;
    uintptr_t pc, sp, fp; /* a caller's pc is inside its call */
    bool is_caller;       /* V8's code was called from here, so the frame is whole and is the code's own */
    unsigned steps;
};

/* 0 for a place that is not on the stack yet. */
static uint64_t stack_word(struct walk *walk, uintptr_t address) {
    const struct stack_bounds *bounds = &walk->sample->thread->bounds;
    uintptr_t proven = bounds->proven;
    if (address < walk->sp)
        return 0;
    if (proven && address >= proven && address < bounds->top - V8_WORD)
        return *(const uint64_t *)address;
    return v8_word(&walk->reader, address);
}

static uint64_t slot(struct walk *walk, int place) {
    return stack_word(walk, walk->fp + (uintptr_t)place);
}

static bool is_builtin(const struct walk *walk, uintptr_t pc) {
    return v8_range_holds(v8_builtins, pc) || v8_range_holds(walk->isolate->builtins, pc);
}

static bool is_compiled(const struct walk *walk, uintptr_t pc) {
    return v8_range_holds(walk->isolate->code, pc) && !is_builtin(walk, pc);
}

/* Where other frames have twice their type, a function's has an object. */
static bool has_function(struct walk *walk) {
    return slot(walk, V8_FRAME_TYPE) & V8_TAG;
}

static struct v8_object frame_owner(struct walk *walk) {
    return v8_shared_of(&walk->reader, has_function(walk) ? slot(walk, V8_FRAME_FUNCTION) : 0);
}

static void add_optimized(struct walk *walk, const struct v8_code *code) {
    for (unsigned i = 0; i < code->depth; i++)
        stack_add(walk->stack, code->frames[i]);
}

/* The interpreter writes its offset to the frame before each call. V8 makes a function's table of positions only when
 * it first needs one. */
static int32_t interpreter_position(struct walk *walk) {
    uint64_t offset = slot(walk, V8_FRAME_BYTECODE_OFFSET);
    struct v8_object bytecode = v8_object_of(&walk->reader, v8_is_integer(offset) ? slot(walk, V8_FRAME_BYTECODE) : 0);
    if (bytecode.type != v8_layout.bytecode_type)
        return V8_NO_POSITION;
    struct v8_object table = v8_field(&walk->reader, bytecode, v8_layout.bytecode_positions);
    int64_t at = (int64_t)v8_integer(offset) - (v8_layout.bytecode_data - V8_TAG);
    return v8_position_in(&walk->reader, table, at).offset;
}

/* Code that does not say whose it is, so the frame must. In a caller, the same code with the same bytecode is the same
 * function, which spares reading the heap. False if the frame is no function's. */
static bool add_owner(struct walk *walk, bool may_interpret) {
    uint64_t key = walk->is_caller ? v8_key(walk->reader.address_salt, ~walk->pc) : 0, frame;
    if (may_interpret)
        key = v8_key(v8_key(key, slot(walk, V8_FRAME_BYTECODE)), slot(walk, V8_FRAME_BYTECODE_OFFSET));
    if (!has_function(walk))
        return false;
    if (!v8_cache_get(key, &frame)) {
        struct v8_object shared = frame_owner(walk);
        if (!shared.address) {
            if (walk->is_caller) /* else the frame may just be half made */
                stack_add(walk->stack, frame_marker(MARKER_UNKNOWN_CODE));
            return walk->is_caller;
        }
        frame = v8_function_frame(&walk->reader, shared, may_interpret ? interpreter_position(walk) : V8_NO_POSITION);
        if (!walk->reader.is_unfinished)
            v8_cache_put(key, frame);
    }
    stack_add(walk->stack, frame);
    return true;
}

/* What is left is WebAssembly, or code that is not V8's at all. */
static void add_foreign(struct walk *walk) {
    uint64_t marker = slot(walk, V8_FRAME_TYPE), type = marker / 2;
    bool is_wasm =
        marker % 2 == 0 && type >= (uint64_t)v8_layout.first_wasm_frame && type <= (uint64_t)v8_layout.last_wasm_frame;
    uint64_t frame = is_wasm ? v8_made_up_frame(&walk->reader, "[wasm]") : frame_marker(MARKER_UNKNOWN_CODE);
    if (!walk->stack->depth || walk->stack->frames[walk->stack->depth - 1] != frame)
        stack_add(walk->stack, frame);
}

static void add_frame(struct walk *walk) {
    struct v8_code code = {0};
    if (is_compiled(walk, walk->pc))
        v8_code_at(&walk->reader, walk->pc, walk->isolate->code.start, &code);
    if (code.kind == V8_CODE_OPTIMIZED) {
        add_optimized(walk, &code);
    } else if (code.kind == V8_CODE_REGEXP) {
        stack_add(walk->stack, v8_made_up_frame(&walk->reader, "[regexp]"));
    } else {
        bool is_plumbing = is_builtin(walk, walk->pc) || code.kind == V8_CODE_STUB; /* such as the interpreter */
        if (!add_owner(walk, is_plumbing) && !is_plumbing && code.kind == V8_CODE_UNKNOWN)
            add_foreign(walk);
    }
}

/* The innermost code may have no frame: it is a small built-in, or a function at its entry or exit. Then the frame
 * pointer is its caller's, and the caller's pc is somewhere near the top of the stack. */
static void leave_frameless_code(struct walk *walk) {
    struct v8_code code = {0};
    struct v8_object owner = frame_owner(walk);
    if (is_compiled(walk, walk->pc)) {
        v8_code_at(&walk->reader, walk->pc, walk->isolate->code.start, &code);
        bool is_building = walk->fp + V8_FRAME_FUNCTION < walk->sp;
        if (code.kind != V8_CODE_OPTIMIZED || code.shared == owner.address || is_building)
            return;
        add_optimized(walk, &code);
        walk->pc = v8_builtins.start; /* unless the search does better, the frame says what it is */
    } else if (!is_builtin(walk, walk->pc)) {
        return;
    }
    for (uintptr_t at = walk->sp; owner.address && at < walk->fp && at < walk->sp + MAX_STUB_WORDS * V8_WORD;
         at += V8_WORD) {
        uintptr_t pc = stack_word(walk, at) - 1;
        if (is_builtin(walk, pc))
            return;
        if (is_compiled(walk, pc)) {
            v8_code_at(&walk->reader, pc, walk->isolate->code.start, &code);
            if (code.kind == V8_CODE_BASELINE || (code.kind == V8_CODE_OPTIMIZED && code.shared == owner.address))
                walk->pc = pc;
            return;
        }
    }
}

static bool step_out(struct walk *walk) {
    uintptr_t return_address = slot(walk, V8_FRAME_RETURN), caller = slot(walk, V8_FRAME_CALLER);
    walk->sp = walk->fp + V8_FRAME_CALLER_SP;
    walk->pc = return_address - 1;
    walk->fp = caller;
    return return_address && ++walk->steps < MAX_STEPS && walk->stack->depth < STACK_MAX_DEPTH;
}

/* False if the chain broke before it came to code that is not V8's. */
static bool add_v8_frames(struct walk *walk, const struct native_frame *first) {
    walk->pc = first->pc, walk->sp = first->sp, walk->fp = first->fp;
    walk->is_caller = false;
    do {
        if (walk->fp % V8_WORD || walk->fp < walk->sp)
            return false;
        if (!walk->is_caller)
            leave_frameless_code(walk);
        add_frame(walk);
        if (!step_out(walk))
            return false;
        walk->is_caller = true;
    } while (is_builtin(walk, walk->pc) || is_compiled(walk, walk->pc));
    return true;
}

/* The depth, if there is none. */
static unsigned first_v8_frame(const struct native_stack *native) {
    unsigned at = 0;
    while (at < native->depth && native->frames[at].module && !v8_range_holds(v8_builtins, native->frames[at].pc))
        at++;
    return at;
}

static bool add_all(struct walk *walk) {
    struct native_stack *native = &walk->stack->native;
    for (;;) {
        unsigned first = first_v8_frame(native);
        stack_add_native(walk->stack, walk->sample->segment, 0, first);
        if (first == native->depth)
            return native->complete;
        if (!add_v8_frames(walk, &native->frames[first]))
            return false;
        struct registers caller = {walk->pc + 1, walk->sp, walk->fp, .has_fp = true, .after_call = true};
        unwind(caller, &walk->sample->thread->bounds, native);
    }
}

bool v8_compose(struct stack *stack, const struct sample *sample) {
    if (!v8_builtins.size || first_v8_frame(&stack->native) == stack->native.depth)
        return false;
    const struct v8_isolate *isolate = v8_isolate_of(sample->thread);
    struct walk walk = {.stack = stack, .sample = sample, .isolate = isolate, .reader.segment = sample->segment};
    walk.reader.is_remote = sample->thread != thread_self;
    walk.reader.isolate_salt = v8_key(isolate->serial, 0);
    walk.reader.address_salt =
        v8_key(v8_key(isolate->full_gc_serial, (uintptr_t)sample->segment), agent_process.generation);
    int64_t began = v8_stall_begin();
    if (!add_all(&walk))
        stack_add(stack, frame_marker(MARKER_TRUNCATED));
    v8_reader_close(&walk.reader);
    if (!walk.reader.is_remote)
        v8_stall_end(began);
    return true;
}
