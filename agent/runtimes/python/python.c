/* Plugs CPython into the agent. Nothing here runs Python code or takes the GIL. */
#include "agent/core/runtime.h"
#include "agent/hooks/hook.h"
#include "agent/runtimes/python/cache.h"
#include "agent/runtimes/python/fingerprint.h"
#include "agent/runtimes/python/interpreter.h"
#include "agent/runtimes/python/objects.h"
#include "agent/runtimes/python/pools.h"
#include "agent/runtimes/python/reader.h"
#include "agent/runtimes/python/splice.h"
#include "agent/runtimes/python/tasks/watch.h"
#include "agent/runtimes/shared/places.h"
#include "agent/samplers/heap/heap.h"

static bool detect(void) {
    if (!python_find())
        return false;
    python_cache_start();
    /* The lock that matters is the GIL, and waits for that are in `wall`. */
    agent_set_types(0, PROFILE_BIT(PROFILE_CONTENTION));
    if (agent_control->wanted & PROFILE_MEMORY_TYPES) {
        python_watch_objects();
        heap_ignore_reservations_from((const void *)python.evaluator.start); /* its own mimalloc's hold those */
    }
    if (agent_wants(PROFILE_THREAD_STATE_TYPES))
        python_watch_tasks();
    return true;
}

static void forked(void) {
    places_forget();
    python_pools_forked();
}

static bool is_ending(void) {
    const char *runtime = (const char *)python.runtime;
    return python_is_loaded(&(struct prober){0}) && word_in(runtime, python.layout.at.runtime_finalizing) &&
           word_in(runtime, python.layout.at.runtime_interpreters);
}

static void tick(void) {
    python_fingerprint_forget_pages();
    python_pools_tick();
}

static const struct runtime cpython = {
    .id = RUNTIME_PYTHON,
    .detect = detect,
    .compose = python_compose,
    .fingerprint = python_fingerprint,
    .whole_fingerprint = python_whole_fingerprint,
    .tick = tick,
    .forked = forked,
    .is_ending = is_ending,
};
REGISTER_RUNTIME(cpython);

static bool is_libpython(uintptr_t code) {
    static const char wanted[] = "libpython";
    struct prober prober = {0};
    bool sure;
    uintptr_t path = module_table[modules_find(&prober, code, &sure)].path;
    size_t length = memory_string_length(&prober, path, NAME_MAX_BYTES), start = length;
    while (start && ((const char *)path)[start - 1] != '/')
        start--;
    return length - start >= sizeof wanted && memcmp((const char *)path + start, wanted, sizeof wanted - 1) == 0;
}

/* Every interpreter calls this as it starts, which shows one that came by dlopen before it has run anything. */
HOOK(int, pthread_condattr_setclock, void *attributes, clockid_t clock) {
    if (agent_is_on() && runtime_now->id == RUNTIME_NATIVE && is_libpython((uintptr_t)__builtin_return_address(0)))
        runtime_detect();
    return NEXT(pthread_condattr_setclock)(attributes, clock);
}
