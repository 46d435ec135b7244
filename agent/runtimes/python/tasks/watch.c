#include "agent/runtimes/python/tasks/watch.h"

#include "agent/core/link.h"
#include "agent/runtimes/python/frames.h"
#include "agent/runtimes/python/strings.h"
#include "agent/runtimes/python/tasks/fields.h"
#include "agent/runtimes/python/tasks/imports.h"
#include "agent/runtimes/python/tasks/look.h"
#include "agent/runtimes/python/tasks/table.h"

typedef void *constructor(void *type, void *arguments, void *keywords);
typedef void destructor(void *object);

/* None of these runs Python code, as they are used here. */
static struct {
    void *(*attribute)(void *object, const char *name);
    void *(*call)(void *function, ...);
    void *(*item)(void *dictionary, void *key);
    int (*is_subtype)(void *type, void *base);
    void (*release)(void *object);
    void (*clear_error)(void);
    void *(*own_interpreter)(void);
    const void *method_descriptor_type;
} api;

/* ---- A type ---- */

struct wrapped_type {
    constructor *make;
    destructor *destroy;
};

static void *attribute_of(void *object, const char *name) {
    void *found = api.attribute(object, name);
    if (!found)
        api.clear_error();
    return found;
}

/* Returns the type, or NULL if its objects cannot be followed. */
static void *wrap_type(void *module, const char *name, struct wrapped_type *real, struct wrapped_type ours) {
    void *type = api.own_interpreter() == python.main_interpreter() ? attribute_of(module, name) : NULL;
    if (!type)
        return NULL;
    if (!task_table_start()) {
        agent_report("waiting tasks are not shown, because the app's limit on address space or data (ulimit -v or -d) "
                     "leaves no room to list them");
        return NULL;
    }
    constructor **make = (constructor **)field_in(type, TYPE_NEW);
    destructor **destroy = (destructor **)field_in(type, TYPE_DEALLOC);
    if (*make != ours.make)
        *real = (struct wrapped_type){*make, *destroy};
    *destroy = ours.destroy;
    *make = ours.make;
    return type;
}

static void follow(void *object, bool is_greenlet) {
    if (!task_table_add((uintptr_t)object, is_greenlet))
        agent_report("wall and threads leave some tasks out, because there were over half a million at once");
    tasks_follow(python_look_at_tasks);
}

/* ---- asyncio ---- */

static struct wrapped_type real_task;
static void *task_type;
static void *current_task; /* a function from 3.12, and before that a dictionary by loop */

static void *make_task(void *type, void *arguments, void *keywords) {
    void *task = real_task.make(type, arguments, keywords);
    if (task && agent_is_on() && api.is_subtype(type, task_type))
        follow(task, false);
    return task;
}

static void destroy_task(void *task) {
    task_table_remove((uintptr_t)task);
    real_task.destroy(task);
}

/* The loop keeps it alive. */
static uintptr_t task_running_on(void *loop) {
    if (python.layout.minor < 12)
        return (uintptr_t)api.item(current_task, loop);
    void *task = api.call(current_task, loop, NULL);
    if (task)
        api.release(task);
    else
        api.clear_error();
    return (uintptr_t)task;
}

/* These add a callback to a task only in order to wait for it, as in gather, wait, wait_for, shield and task groups. */
static bool is_code_that_gathers(struct reader *reader, uintptr_t code) {
    static _Atomic uintptr_t last_found; /* such code lasts as long as its module */
    if (code == last_found)
        return true;
    struct python_text file;
    bool gathers =
        python_read_text(reader, reader_word(reader, code, python.layout.at.code_file), &file) &&
        (python_text_ends_with(&file, "/asyncio/tasks.py") || python_text_ends_with(&file, "/asyncio/taskgroups.py") ||
         python_text_ends_with(&file, "/anyio/_backends/_asyncio.py"));
    if (gathers)
        atomic_store_explicit(&last_found, code, memory_order_relaxed);
    return gathers;
}

static bool is_of_generator(struct reader *reader, uintptr_t frame) {
    const struct python_offsets *at = &python.layout.at;
    if (python.layout.minor < 11)
        return reader_word(reader, frame, at->frame_generator);
    return (char)reader_word(reader, frame, at->frame_owner) == FRAME_OF_GENERATOR;
}

/* 0 if the caller is not gathering, or is in no coroutine. */
static uintptr_t gathering_frame(void) {
    enum { MOST_PLAIN_CALLERS = 8 };
    struct reader reader = {.is_trusting = true};
    struct python_frame frame;
    uintptr_t address = python_own_position(&reader).frame;
    if (!address || !python_read_frame(&reader, address, &frame) || frame.is_entry ||
        !is_code_that_gathers(&reader, frame.code))
        return 0;
    for (unsigned steps = 0; steps < MOST_PLAIN_CALLERS && address; steps++, address = frame.previous) {
        if (!python_read_frame(&reader, address, &frame))
            break;
        if (is_of_generator(&reader, address))
            return address;
    }
    return 0;
}

static void note_waiter(void *task) {
    struct task_entry *child = task_table_find((uintptr_t)task);
    uintptr_t frame = child ? gathering_frame() : 0;
    struct task_entry *waiter = frame ? task_table_find(task_running_on(*field_in(task, FUTURE_LOOP))) : NULL;
    if (!waiter || waiter == child)
        return;
    child->waiter = waiter->object;
    child->waiter_frame = frame;
    waiter->child = (uintptr_t)task;
}

/* Its arguments differ between versions, but are never more than these. */
typedef void *method(void *self, void *b, void *c, void *d, void *e);
static method *real_add_callback;

static void *add_callback(void *task, void *b, void *c, void *d, void *e) {
    void *result = real_add_callback(task, b, c, d, e);
    if (result && agent_is_on())
        note_waiter(task);
    return result;
}

static void wrap_add_callback(void *descriptor) {
    static struct definition {
        const char *name;
        method *function;
        long flags;
        const char *documentation;
    } ours;
    struct definition **definition = (struct definition **)field_in(descriptor, METHOD_DESCRIPTOR_DEFINITION);
    if (type_in(descriptor) != api.method_descriptor_type || *definition == &ours)
        return;
    real_add_callback = (*definition)->function;
    ours = (struct definition){(*definition)->name, add_callback, (*definition)->flags, (*definition)->documentation};
    *definition = &ours;
}

static void adopt_asyncio(void *module) {
    void *type = wrap_type(module, "Task", &real_task, (struct wrapped_type){make_task, destroy_task});
    if (!type)
        return;
    task_type = type;
    python_task_size = (size_t)*field_in(type, TYPE_BASIC_SIZE);
    /* Future.__new__(Task) is allowed only while the two have one constructor. */
    void *future_type = attribute_of(module, "Future"), *descriptor = attribute_of(type, "add_done_callback");
    if (future_type && *field_in(future_type, TYPE_NEW) == real_task.make)
        *field_in(future_type, TYPE_NEW) = make_task;
    current_task = attribute_of(module, python.layout.minor < 12 ? "_current_tasks" : "current_task") ?: current_task;
    if (current_task && descriptor)
        wrap_add_callback(descriptor);
}

/* ---- greenlet ---- */

static struct wrapped_type real_greenlet;
static void *greenlet_type, *current_greenlet;

/* A thread's first greenlet is not made as the others are. */
static void follow_running_greenlet(void) {
    void *running = api.call(current_greenlet, NULL);
    if (!running) {
        api.clear_error();
        return;
    }
    if (type_in(running) == greenlet_type && !task_table_find((uintptr_t)running))
        follow(running, true);
    api.release(running);
}

static void *make_greenlet(void *type, void *arguments, void *keywords) {
    void *greenlet = real_greenlet.make(type, arguments, keywords);
    if (!greenlet || !agent_is_on())
        return greenlet;
    bool is_event_loop = strcmp(*field_in(type, TYPE_NAME), "Hub") == 0; /* it waits only while another runs */
    if (!is_event_loop)
        follow(greenlet, true);
    follow_running_greenlet();
    return greenlet;
}

static void destroy_greenlet(void *greenlet) {
    task_table_remove((uintptr_t)greenlet);
    real_greenlet.destroy(greenlet);
}

static void adopt_greenlet(void *module) {
    if (api.own_interpreter() != python.main_interpreter())
        return;
    current_greenlet = attribute_of(module, "getcurrent") ?: current_greenlet;
    if (current_greenlet)
        greenlet_type =
            wrap_type(module, "greenlet", &real_greenlet, (struct wrapped_type){make_greenlet, destroy_greenlet});
}

void python_watch_tasks(void) {
    api.attribute = link_find("PyObject_GetAttrString");
    api.call = link_find("PyObject_CallFunctionObjArgs");
    api.item = link_find("PyDict_GetItem");
    api.is_subtype = link_find("PyType_IsSubtype");
    api.release = link_find("Py_DecRef");
    api.clear_error = link_find("PyErr_Clear");
    api.own_interpreter = link_find("PyInterpreterState_Get");
    api.method_descriptor_type = link_find("PyMethodDescr_Type");
    python_find_task_types();
    if (api.attribute && api.call && api.item && api.is_subtype && api.release && api.clear_error &&
        api.own_interpreter && python.main_interpreter)
        python_watch_imports(adopt_asyncio, adopt_greenlet);
}
