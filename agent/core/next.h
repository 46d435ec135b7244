/* next.h: calls a function of the app's libc that the agent does not import. "Next" is in the loader's order: the
 * first definition after the agent's own, which may belong to another preloaded library. */
#pragma once

#include "agent/core/agent.h"

#pragma GCC visibility push(hidden)

struct next {
    void *function;
    const char *name;
};

/* Defines next_NAME. `first` stands in until the function is found, and must find it; or it is NULL. With one, a hot
 * hook can call `function` without testing it. */
#define DECLARE_NEXT(name, first)                                                                                      \
    static struct next next_##name __attribute__((used, section("podprof_next"), aligned(8))) = {first, #name}

/* Finds all that are declared. It runs at start-up, as a first call could come from a signal handler. */
void next_find_all(void);
/* For a call that comes earlier. Never NULL: what the libc lacks returns -1 with ENOSYS. */
void *next_find(struct next *next);

static inline void *next_function(struct next *next) {
    return LIKELY(next->function) ? next->function : next_find(next);
}

/* With the type that libc's header gives it: LIBC(pthread_join)(thread, NULL) */
#define LIBC(name) ((__typeof__(&(name)))next_function(&next_##name))

#pragma GCC visibility pop
