/* An extension module. */
#if __has_include(<Python.h>) /* the tests say which; the linter has none */
#include <Python.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((noinline)) static void spinner_turn(void) {
    for (volatile int i = 0; i < 100000; i++) {
    }
}

static PyObject *spinner_spin(PyObject *module, PyObject *seconds) {
    double end = cpu_seconds() + PyFloat_AsDouble(seconds);
    PyThreadState *state = PyEval_SaveThread();
    while (cpu_seconds() < end)
        spinner_turn();
    PyEval_RestoreThread(state);
    return PyModule_GetNameObject(module);
}

static PyObject *spinner_call_back(PyObject *module, PyObject *arguments) {
    PyObject *function;
    double seconds;
    if (!PyArg_ParseTuple(arguments, "Od", &function, &seconds))
        return NULL;
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
        Py_DecRef(PyObject_CallObject(function, NULL));
    return PyModule_GetNameObject(module);
}

enum { ARENA_BYTES = 1 << 20 };
static char *aligned_arena;

static void *allocate_aligned_arena(void *context, size_t size) {
    (void)context;
    char *room = mmap(NULL, size + ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return aligned_arena = room + -(uintptr_t)room % ARENA_BYTES;
}

__attribute__((noinline)) static void spinner_make_and_free(long count) {
    while (count--)
        Py_DecRef(PyBytes_FromStringAndSize(NULL, 8));
}

/* CPython's free takes five instructions more in the part of an arena that lies past a 1 MiB boundary, so the objects
 * come from an aligned one. Holes among objects that stay keep it from filling or emptying a pool each time round. */
static PyObject *spinner_make_objects(PyObject *module, PyObject *count) {
    PyObjectArenaAllocator arenas;
    PyObject_GetArenaAllocator(&arenas);
    arenas.alloc = allocate_aligned_arena;
    PyObject_SetArenaAllocator(&arenas);
    for (int i = 0; i < 200000 && !aligned_arena; i++) /* mimalloc has no such arenas */
        PyBytes_FromStringAndSize(NULL, 8);
    static PyObject *others[1000];
    for (int i = 0; i < 1000; i++)
        others[i] = PyBytes_FromStringAndSize(NULL, 8);
    for (int i = 0; i < 1000; i += 2)
        Py_DecRef(others[i]);
    spinner_make_and_free(PyLong_AsLong(count));
    return PyModule_GetNameObject(module);
}

static void *held;

static void let_go(void *module) {
    (void)module;
    free(held);
}

static PyObject *spinner_hold(PyObject *module, PyObject *size) {
    held = malloc(PyLong_AsSize_t(size));
    return PyModule_GetNameObject(module);
}

/* Makes the agent sample this thread every 200 microseconds, with a timer that carries the mark of its own. */
static PyObject *spinner_storm(PyObject *module, PyObject *mark) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG};
    event.sigev_value.sival_ptr = PyLong_AsVoidPtr(mark);
    event._sigev_un._tid = gettid();
    timer_t timer;
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0 ||
        timer_settime(timer, 0, &(struct itimerspec){{0, 200000}, {0, 200000}}, NULL) != 0)
        return PyErr_SetFromErrno(PyExc_OSError);
    return PyModule_GetNameObject(module);
}

static struct {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags, restorer, mask;
} agents;
static volatile long signals;

static void count_signal(int signal, siginfo_t *info, void *context) {
    agents.handler(signal, info, context);
    signals++;
}

static long last_tick(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return time.tv_nsec;
}

/* A signal comes with one of the kernel's ticks, which pause the thread with or without it. Gives the mean CPU time
 * of the next pauses with a sample, and that of the plain ticks between them. */
static PyObject *spinner_time_samples(PyObject *module, PyObject *count) {
    if (!agents.handler) { /* past libc, where the agent would keep its handler in front */
        syscall(SYS_rt_sigaction, SIGURG, NULL, &agents, sizeof agents.mask);
        __typeof__(agents) wrapped = agents;
        wrapped.handler = count_signal;
        syscall(SYS_rt_sigaction, SIGURG, &wrapped, NULL, sizeof agents.mask);
    }
    long wanted = PyLong_AsLong(count), samples = 0, ticks = 0, seen = signals, tick = last_tick();
    double sampled = 0, plain = 0, earlier = cpu_seconds(), before = earlier;
    (void)module;
    while (samples < wanted) {
        long seen_now = signals, tick_now = last_tick();
        double now = cpu_seconds(); /* the pause may lie on either side of the last reading, so two turns are taken */
        if (seen_now != seen) {
            sampled += now - earlier;
            samples++;
        } else if (tick_now != tick && signals == seen) {
            plain += now - earlier;
            ticks++;
        }
        seen = seen_now;
        tick = tick_now;
        earlier = before;
        before = now;
    }
    return Py_BuildValue("dd", sampled / (double)samples, plain / (double)ticks);
}

PyMODINIT_FUNC PyInit_spinner(void);

PyMODINIT_FUNC PyInit_spinner(void) {
    static PyMethodDef methods[] = {{"spin", spinner_spin, METH_O, NULL},
                                    {"call_back", spinner_call_back, METH_VARARGS, NULL},
                                    {"hold", spinner_hold, METH_O, NULL},
                                    {"storm", spinner_storm, METH_O, NULL},
                                    {"time_samples", spinner_time_samples, METH_O, NULL},
                                    {"make_objects", spinner_make_objects, METH_O, NULL},
                                    {NULL, NULL, 0, NULL}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "spinner", .m_methods = methods,
                                     .m_free = let_go};
    return PyModule_Create(&definition);
}
#endif
