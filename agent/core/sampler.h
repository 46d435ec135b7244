/* sampler.h: all that core knows of the samplers. Each fills this table with the moments that it must hear of, and
 * registers it. Hooks that must hear of one do the same. Every function may be NULL, and no order among the tables is
 * promised. */
#pragma once

#include "agent/core/thread.h"

#pragma GCC visibility push(hidden)

struct sampler {
    /* ---- The process ---- */
    /* Once, when the sidecar's folder has been found and before any thread begins. It may use link.h. */
    void (*start)(void);
    /* In the child, with only signal-safe calls. Its one thread then begins again. */
    void (*forked)(void);
    /* The agent is standing down, and other threads may be running. */
    void (*stop)(void);
    /* exit() has been called. It comes with the destructors; under glibc, on the first thread, also before the app has
     * freed anything. */
    void (*exiting)(void);
    /* The last that the agent hears of the process. */
    void (*exited)(void);
    /* Whether the process has one thread, and so no helper. The first call says no, even if the agent stays off. */
    void (*set_alone)(bool is_alone);

    /* ---- Each of the app's threads. These run on that thread, and must be signal-safe. A thread also ends and
     * begins again when our signal changes. ---- */
    void (*thread_began)(struct thread *thread);
    void (*thread_ending)(struct thread *thread);
    /* thread->signal_holds has become nonzero, or zero again. It can come before thread_began. */
    void (*signal_held)(struct thread *thread, bool is_held);
    /* A moment for a little work: at each timer signal, with the sample that it would take; and now and then before a
     * lone thread waits, with NULL. */
    void (*chores)(const struct sample *interrupted);
    /* The moments are wanted more often, for a short while. Any thread. */
    void (*hurry_ticks)(void);

    /* ---- The helper thread ---- */
    /* The types that need it. It is started only if one of them is wanted. */
    uint32_t helper_types;
    /* Whenever it wakes. Returns the nanoseconds until it should wake again, or LOOK_NEVER. */
    int64_t (*look)(struct segment *segment);
    /* It is ending, or going over to another segment. */
    void (*stop_looking)(struct segment *segment);
};

enum { LOOK_NEVER = -1 };

static inline int64_t look_sooner(int64_t delay, int64_t other) {
    if (delay < 0)
        return other;
    return other >= 0 && other < delay ? other : delay;
}

#define REGISTER_SAMPLER(name)                                                                                         \
    static const struct sampler *const registered_##name __attribute__((used, section("podprof_samplers"))) = &(name)

/* ---- For core ---- */

extern const struct sampler *const __start_podprof_samplers[], *const __stop_podprof_samplers[];

#define FOR_EACH_SAMPLER(each)                                                                                         \
    for (const struct sampler *const *(each) = __start_podprof_samplers; (each) < __stop_podprof_samplers; (each)++)

/* TELL_SAMPLERS(thread_began, thread) */
#define TELL_SAMPLERS(operation, ...)                                                                                  \
    do {                                                                                                               \
        FOR_EACH_SAMPLER (each_) {                                                                                     \
            if ((*each_)->operation)                                                                                   \
                (*each_)->operation(__VA_ARGS__);                                                                      \
        }                                                                                                              \
    } while (0)

#pragma GCC visibility pop
