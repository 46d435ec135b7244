/* A task that waits for others is shown by them: each has its own chain, below that of the task that waits for it. */
#include "agent/runtimes/python/tasks/look.h"

#include "agent/core/helper.h"
#include "agent/core/link.h"
#include "agent/runtimes/python/describe.h"
#include "agent/runtimes/python/tasks/coroutines.h"
#include "agent/runtimes/python/tasks/fields.h"
#include "agent/runtimes/python/tasks/table.h"
#include "agent/runtimes/shared/places.h"

enum { WORD = sizeof(uintptr_t), MOST_WAITERS = 32, LARGEST_TASK = 1024 };

size_t python_task_size;
static uintptr_t frame_type;

struct reading {
    struct task_look *look;
    struct reader reader;
    struct python_naming naming;
    struct chain chain;
};

void python_find_task_types(void) {
    frame_type = (uintptr_t)link_find("PyFrame_Type");
    coroutines_find_types();
}

static void add_frame(struct reading *reading, const struct python_frame *frame) {
    uint64_t described = python_describe_frame(&reading->reader, reading->look->segment, frame, &reading->naming);
    if (described)
        stack_add(reading->look->stack, described);
}

static void record(struct reading *reading, const char *root, unsigned stands_for) {
    uint32_t place = place_of_name(reading->look->segment, root, strlen(root), "", 0);
    tasks_add(reading->look, frame_at_place(place, 0), stands_for);
}

/* ---- asyncio ---- */

/* No header has a task's layout. Its coroutine is the last field that can be one, and follows the future that it waits
 * for. 0 until a task with a native coroutine has been seen. */
static size_t coroutine_offset(struct reader *reader, uintptr_t task) {
    static size_t known;
    size_t size = python_task_size < LARGEST_TASK ? python_task_size : 0;
    for (size_t end = size; !known && end > field_offset(1); end -= WORD)
        if (is_native_coroutine(reader, reader_word(reader, task, end - WORD)))
            known = end - WORD;
    return known;
}

static uintptr_t coroutine_of(struct reader *reader, uintptr_t task) {
    size_t offset = coroutine_offset(reader, task);
    return offset ? reader_word(reader, task, offset) : 0;
}

static uintptr_t future_of(struct reader *reader, uintptr_t task) {
    size_t offset = coroutine_offset(reader, task);
    return offset ? reader_word(reader, task, offset - WORD) : 0;
}

static bool is_gathered_by(struct reader *reader, const struct task_entry *child, uintptr_t waiter) {
    return child && child->waiter == waiter && coroutine_is_unfinished(reader, coroutine_of(reader, child->object));
}

/* The end of a task group, or a wait_for around a gather or a shield. */
static bool is_joining(struct reading *reading, const struct python_frame *frame) {
    struct python_text *name = &reading->naming.name;
    uintptr_t string = reader_word(&reading->reader, frame->code, python.layout.at.code_name);
    return python_read_text(&reading->reader, string, name) &&
           (python_text_ends_with(name, "__aexit__") || python_text_ends_with(name, "._aexit") ||
            python_text_ends_with(name, "wait_for"));
}

/* In the body of a task group it has children too, but waits for something of its own. */
static bool waits_for_tasks(struct reading *reading, const struct task_entry *entry) {
    if (task_table_find(future_of(&reading->reader, entry->object)))
        return true;
    const struct task_entry *child = task_table_find(entry->child);
    if (!reading->chain.length || !is_gathered_by(&reading->reader, child, entry->object))
        return false;
    const struct python_frame *leaf = &reading->chain.frames[reading->chain.length - 1];
    return leaf->address == child->waiter_frame || is_joining(reading, leaf);
}

/* A plain `await` of a task leaves a callback that is bound to the task that awaits. */
static struct task_entry *awaiter_of(struct reader *reader, uintptr_t task) {
    uintptr_t callback = read_field(reader, task, FUTURE_FIRST_CALLBACK);
    uintptr_t awaiter = read_field(reader, callback, python.layout.minor < 10 ? 0 : BUILT_IN_FUNCTION_SELF);
    struct task_entry *entry = task_table_find(awaiter);
    return entry && future_of(reader, awaiter) == task ? entry : NULL;
}

/* Puts the chain of the task that waits for this one in place of its own. NULL if none does. */
static const struct task_entry *read_waiter(struct reading *reading, const struct task_entry *entry) {
    struct reader *reader = &reading->reader;
    struct chain *chain = &reading->chain;
    const struct task_entry *awaiter = awaiter_of(reader, entry->object);
    const struct task_entry *waiter = awaiter ?: task_table_find(entry->waiter);
    if (!waiter || !coroutine_read_chain(reader, coroutine_of(reader, waiter->object), chain))
        return NULL;
    while (!awaiter && chain->length && chain->frames[chain->length - 1].address != entry->waiter_frame)
        chain->length--;
    return chain->length ? waiter : NULL;
}

static void look_at_task(struct reading *reading, const struct task_entry *entry, unsigned stands_for) {
    struct chain *chain = &reading->chain;
    uintptr_t coroutine = coroutine_of(&reading->reader, entry->object);
    if (!coroutine || !coroutine_read_chain(&reading->reader, coroutine, chain) || waits_for_tasks(reading, entry))
        return;
    if (!chain->length && !future_of(&reading->reader, entry->object))
        return; /* its coroutine is compiled, so only the future says that it waits */
    if (!chain->length || chain->is_cut)
        stack_add(reading->look->stack, frame_marker(chain->is_cut ? MARKER_TRUNCATED : MARKER_UNKNOWN_CODE));
    for (unsigned waiters = 0; entry && waiters <= MOST_WAITERS; waiters++, entry = read_waiter(reading, entry))
        for (unsigned i = chain->length; i-- > 0;)
            add_frame(reading, &chain->frames[i]);
    if (entry)
        stack_add(reading->look->stack, frame_marker(MARKER_TRUNCATED));
    record(reading, "[async task]", stands_for);
}

/* A waiter cannot tell which of its children are left, so they tell it. */
static void tell_waiters(struct reader *reader, struct task_choice choice) {
    for (struct task_entry *entry; (entry = task_table_next(&choice));) {
        struct task_entry *waiter = task_table_find(entry->waiter);
        if (waiter && is_gathered_by(reader, entry, entry->waiter))
            waiter->child = entry->object;
    }
}

/* ---- greenlet ---- */

/* A suspended greenlet keeps its innermost frame, in a C++ object whose layout changes with each release. It is the
 * only field there that is a frame. 0 if the greenlet is running, has not begun, or has ended. */
static uintptr_t top_frame_of(struct reader *reader, uintptr_t greenlet) {
    enum { STATE_FIELD = 2, WORDS_SEARCHED = 18 };
    static size_t known;
    uintptr_t state = read_field(reader, greenlet, STATE_FIELD);
    for (size_t offset = WORD; !known && frame_type && offset < (size_t)WORDS_SEARCHED * WORD; offset += WORD)
        if (read_type(reader, reader_word(reader, state, offset)) == frame_type)
            known = offset;
    uintptr_t frame = known ? reader_word(reader, state, known) : 0;
    return read_type(reader, frame) == frame_type ? frame : 0;
}

static void look_at_greenlet(struct reading *reading, uintptr_t greenlet, unsigned stands_for) {
    struct reader *reader = &reading->reader;
    struct stack *stack = reading->look->stack;
    uintptr_t top = top_frame_of(reader, greenlet);
    uintptr_t address = python.layout.minor < 11 ? top : read_field(reader, top, FRAME_OBJECT_FRAME);
    if (!address)
        return;
    /* An entry frame lies on a C stack that another greenlet is using now. */
    struct python_frame frame;
    for (unsigned steps = 0;
         address && steps < STACK_MAX_DEPTH && python_read_frame(reader, address, &frame) && !frame.is_entry;
         steps++, address = frame.previous)
        add_frame(reading, &frame);
    if (address)
        stack_add(stack, frame_marker(MARKER_TRUNCATED));
    reader_forget(reader);
    if (top_frame_of(reader, greenlet) == top)
        record(reading, "[greenlet]", stands_for);
    stack->depth = 0;
}

void python_look_at_tasks(struct task_look *look) {
    struct reading reading = {.look = look};
    if (!python_is_loaded(&(struct prober){0}))
        return;
    if (!helper_may_open_files() || !reader_open(&reading.reader)) {
        agent_report("waiting tasks are not shown, because the process could not open its own /proc/self/mem; allow "
                     "that in the sandbox, and start the app as the user that it runs as");
        return;
    }
    struct task_choice choice = task_table_choose(look->most, look->random);
    tell_waiters(&reading.reader, choice);
    for (const struct task_entry *entry; (entry = task_table_next(&choice));) {
        reader_forget(&reading.reader);
        reading.naming.file_string = 0;
        if (entry->is_greenlet)
            look_at_greenlet(&reading, entry->object, choice.step);
        else
            look_at_task(&reading, entry, choice.step);
    }
    reader_close(&reading.reader);
}
