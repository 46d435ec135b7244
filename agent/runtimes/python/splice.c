/* Each call to the evaluator runs one or more Python frames, which take its place in the native stack. The rest of the
 * interpreter's native frames are left out; all others stay where they were. */
#include "agent/runtimes/python/splice.h"

#include "agent/runtimes/python/describe.h"
#include "agent/runtimes/python/interpreter.h"
#include "agent/runtimes/shared/places.h"

/* A stale chain can be a ring, and each junk frame in it costs a system call. */
enum { MAX_STEPS = 4 * STACK_MAX_DEPTH, MAX_NAMELESS_IN_A_ROW = 8 };

struct splice {
    struct stack *stack;
    struct segment *segment;
    struct reader reader;
    unsigned next; /* the first native frame that is not yet dealt with */
    unsigned described, nameless;
};

/* ---- Native frames ---- */

static bool is_interpreter(const struct native_frame *frame) {
    return frame->module == python.module;
}

static bool is_evaluator(const struct native_frame *frame) {
    return code_range_holds(python.evaluator, frame->pc);
}

static unsigned find_native(const struct native_stack *native, unsigned from,
                            bool (*is_wanted)(const struct native_frame *)) {
    while (from < native->depth && !is_wanted(&native->frames[from]))
        from++;
    return from;
}

static unsigned find_holder(const struct native_stack *native, unsigned from, uintptr_t address) {
    for (; from + 1 < native->depth; from++)
        if (address >= native->frames[from].sp && address < native->frames[from + 1].sp)
            return from;
    return native->depth;
}

/* Publishing a module uses the working space too. */
static struct python_naming *naming_of(struct stack *stack) {
    _Static_assert(sizeof stack->native.walk >= sizeof(struct python_naming), "the idle working space holds names");
    return (struct python_naming *)&stack->native.walk;
}

static void add_natives(struct splice *splice, unsigned end) {
    for (; splice->next < end; splice->next++) {
        if (is_interpreter(&splice->stack->native.frames[splice->next]))
            continue;
        stack_add_native(splice->stack, splice->segment, splice->next, splice->next + 1);
        naming_of(splice->stack)->file_string = 0;
    }
}

/* Adds what the evaluator at `index` has called, and steps over it. If none was found, `index` is the depth. */
static void reach_evaluator(struct splice *splice, unsigned index) {
    const struct native_stack *native = &splice->stack->native;
    if (index < native->depth) {
        add_natives(splice, index);
        splice->next++;
    } else if (native->complete) { /* the thread's first frames must not pass for callees */
        index = find_native(native, splice->next, is_interpreter);
        add_natives(splice, index < native->depth ? index : 0);
    } else if (splice->next < native->depth) {
        add_natives(splice, index);
        if (!is_interpreter(&native->frames[index - 1]))
            stack_add(splice->stack, frame_marker(MARKER_TRUNCATED));
    }
}

/* Keeps the callers in a program that embeds Python. Above a greenlet lie other greenlets' frames, or junk. */
static void add_root(struct splice *splice) {
    const struct native_stack *native = &splice->stack->native;
    if (!native->complete || find_native(native, splice->next, is_evaluator) < native->depth)
        return;
    unsigned end = native->depth - 1; /* that is _start, or clone */
    while (end > splice->next &&
           (native->frames[end - 1].module == python.libc || module_table[native->frames[end - 1].module].is_self))
        end--;
    add_natives(splice, end);
}

static void name_gil_wait(struct splice *splice) {
    static const char name[] = "[waiting for the GIL]";
    const struct native_stack *native = &splice->stack->native;
    unsigned caller = find_native(native, 0, is_interpreter);
    if (caller == 0 || caller == native->depth || !code_range_holds(python.gil_wait, native->frames[caller - 1].pc))
        return;
    uint32_t place = place_of_name(splice->segment, name, sizeof name - 1, "", 0);
    if (!place)
        return;
    stack_add(splice->stack, frame_make(FRAME_NAMED, place, 0));
    splice->next = caller;
}

/* ---- Python frames. Each of the three walks returns whether it reached the root. ---- */

static bool add_frame(struct splice *splice, const struct python_frame *frame) {
    uint64_t described = python_describe_frame(&splice->reader, splice->segment, frame, naming_of(splice->stack));
    if (!described)
        return ++splice->nameless < MAX_NAMELESS_IN_A_ROW;
    splice->described++;
    splice->nameless = 0;
    return stack_add(splice->stack, described);
}

static bool pair_off(struct splice *splice, uintptr_t address) {
    const struct native_stack *native = &splice->stack->native;
    struct python_frame frame = {0};
    for (unsigned steps = 0; address; address = frame.previous) {
        if (steps++ == MAX_STEPS || !python_read_frame(&splice->reader, address, &frame))
            return false;
        reach_evaluator(splice, find_native(native, splice->next, is_evaluator));
        if (!add_frame(splice, &frame))
            return false;
    }
    /* While an exception is thrown through a generator, its frame has no link to the thrower's. */
    return !reader_word(&splice->reader, frame.address, python.layout.at.frame_generator) ||
           find_native(native, splice->next, is_evaluator) == native->depth;
}

/* With no greenlet's frames before it, a last evaluator is left over only if the first was starting or ending. */
static bool has_spare_evaluator(const struct splice *splice) {
    const struct native_stack *native = &splice->stack->native;
    unsigned spare = splice->next;
    while (spare < native->depth && is_interpreter(&native->frames[spare]) && !is_evaluator(&native->frames[spare]))
        spare++;
    return native->complete && spare < native->depth && is_evaluator(&native->frames[spare]) &&
           find_native(native, spare + 1, is_evaluator) == native->depth;
}

/* 3.9 and 3.10: each frame has an evaluator of its own. */
static bool walk_one_each(struct splice *splice, uintptr_t address) {
    unsigned depth = splice->stack->depth, next = splice->next;
    bool whole = pair_off(splice, address);
    if (!whole || !has_spare_evaluator(splice))
        return whole;
    splice->stack->depth = depth;
    splice->next = next;
    reach_evaluator(splice, find_native(&splice->stack->native, next, is_evaluator));
    return pair_off(splice, address);
}

/* A new cframe is linked in before it is given its frame, and until then holds what was on the stack. That leads
 * nowhere, or round a ring. */
static bool is_stale(struct reader *reader, uintptr_t address, uintptr_t end) {
    uintptr_t landmark = 0;
    struct python_frame frame;
    for (unsigned steps = 1; address != end && steps <= STACK_MAX_DEPTH; steps++, address = frame.previous) {
        if (address == landmark || !python_read_frame(reader, address, &frame))
            return true;
        bool is_power_of_two = (steps & (steps - 1)) == 0;
        if (is_power_of_two) /* so a ring of any length soon holds the landmark */
            landmark = address;
    }
    return false;
}

/* 3.11 and 3.12: an evaluator runs the frames from its cframe's down to the previous cframe's. */
static bool walk_cframes(struct splice *splice, uintptr_t cframe) {
    struct reader *reader = &splice->reader;
    const struct python_offsets *at = &python.layout.at;
    uintptr_t address = reader_word(reader, cframe, at->cframe_frame);
    struct python_frame frame = {0};
    for (unsigned steps = 0; address && steps++ < MAX_STEPS;) {
        reach_evaluator(splice, find_holder(&splice->stack->native, splice->next, cframe));
        cframe = reader_word(reader, cframe, at->cframe_previous);
        uintptr_t end = reader_word(reader, cframe, at->cframe_frame);
        if (steps == 1 && is_stale(reader, address, end))
            address = end;
        for (; address != end; address = frame.previous)
            if (steps++ >= MAX_STEPS || !python_read_frame(reader, address, &frame) || !add_frame(splice, &frame))
                return false;
    }
    return !address && frame.may_be_root;
}

/* From 3.13: an evaluator's frames end with its entry frame. */
static bool walk_entries(struct splice *splice, uintptr_t address) {
    struct python_frame frame = {0};
    for (unsigned steps = 0; address;) {
        uintptr_t entry = address;
        for (unsigned left = STACK_MAX_DEPTH;
             left && python_read_frame(&splice->reader, entry, &frame) && !frame.is_entry; left--)
            entry = frame.previous;
        unsigned holder = find_holder(&splice->stack->native, splice->next, entry);
        if (holder == splice->stack->native.depth)
            holder = find_native(&splice->stack->native, splice->next, is_evaluator);
        reach_evaluator(splice, holder);
        do {
            if (steps++ == MAX_STEPS || !python_read_frame(&splice->reader, address, &frame) ||
                !add_frame(splice, &frame))
                return false;
            address = frame.previous;
        } while (address && !frame.is_entry);
    }
    return frame.may_be_root;
}

static bool walk(struct splice *splice, struct python_position position) {
    if (python.layout.minor < 11)
        return walk_one_each(splice, position.frame);
    if (python.layout.minor < 13)
        return walk_cframes(splice, position.cframe);
    return walk_entries(splice, position.frame);
}

/* ---- The whole ---- */

static struct python_position find_position(struct splice *splice, struct thread *thread) {
    const struct native_stack *native = &splice->stack->native;
    if (thread != thread_self) {
        if (native->complete && find_native(native, 0, is_interpreter) == native->depth)
            return (struct python_position){0};
        if (reader_open(&splice->reader))
            return python_position_of(&splice->reader, thread);
        agent_report("some blocked threads have no Python frames, because the process could not open its own "
                     "/proc/self/mem; allow that in the sandbox, or raise the limit on open files");
        return (struct python_position){0};
    }
    /* Until 3.12 a thread's own state is its first, even while it runs in another interpreter. */
    struct python_position position = python_own_position(&splice->reader);
    bool is_elsewhere =
        !position.frame && python.layout.minor < 12 && find_native(native, 0, is_evaluator) < native->depth;
    return is_elsewhere ? python_position_of(&splice->reader, thread) : position;
}

bool python_compose(struct stack *stack, const struct sample *sample) {
    struct splice splice = {.stack = stack, .segment = sample->segment};
    if (!python_is_loaded(splice.reader.probers))
        return false;
    unsigned depth_before = stack->depth;
    struct python_position position = find_position(&splice, sample->thread);
    if (position.frame) {
        naming_of(stack)->file_string = 0;
        name_gil_wait(&splice);
        if (walk(&splice, position))
            add_root(&splice);
        else
            stack_add(stack, frame_marker(MARKER_TRUNCATED));
    }
    reader_close(&splice.reader);
    if (!splice.described)
        stack->depth = depth_before;
    return splice.described;
}
