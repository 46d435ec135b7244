/* runtime.h: how a language runtime plugs into the agent. Each has a folder of its own, and a process has one at most.
 * Every function may be NULL. */
#pragma once

#include "agent/core/thread.h"

#pragma GCC visibility push(hidden)

struct runtime {
    enum runtime_id id;
    bool calls_back;         /* into code that uses the large tables of room.h, even after the agent has stopped */
    unsigned heap_sample_ns; /* what its collector later spends on a heap sample that was kept */
    /* True if this process runs it; then it also sets itself up. It is asked at start-up, and again at the first
     * few pthread_create and fork calls, for a runtime that was loaded by dlopen. It may use link.h. */
    bool (*detect)(void);
    /* Writes stack->frames from stack->native and the runtime's own frames; or writes nothing and returns false.
     * Must be signal-safe. It runs on sample->thread, except for RECORD_BLOCKED, when it may run on the helper. */
    bool (*compose)(struct stack *stack, const struct sample *sample);
    /* A cheap hash of the calling thread's frames, if its native stack says little of them. Signal-safe. */
    uint64_t (*fingerprint)(void);
    /* The same, of every frame, for a thread that is about to wait. */
    uint64_t (*whole_fingerprint)(void);
    /* In the signal handler: at least 20 times for each second of a thread's CPU time, if memory is profiled. */
    void (*tick)(void);
    /* On the thread itself. */
    void (*thread_ending)(struct thread *thread);
    /* True while the runtime tears its objects down, which must stay in the last heap profile. Any thread. */
    bool (*is_ending)(void);
    /* In the child, with only signal-safe calls. */
    void (*forked)(void);
    /* On the helper thread, which a process has once it has a second thread: at its start, when a window opens or
     * closes, and after the nanoseconds that it last returned (never, if negative). It has none of the app's
     * descriptors. */
    int64_t (*tend)(void);
};

#define REGISTER_RUNTIME(name)                                                                                         \
    static const struct runtime *const registered_##name __attribute__((used, section("podprof_runtimes"))) = &(name)

/* Never NULL. */
extern const struct runtime *runtime_now;

void runtime_detect(void);
/* For a child whose parent had other threads, one of which may have held the loader's lock. */
void runtime_stop_detecting(void);

#pragma GCC visibility pop
