#include "agent/runtimes/node/observer.h"

#include "agent/core/agent.h"
#include "agent/core/link.h"
#include "agent/unwind/memory.h"

enum {
    OWNER_WORDS = 16,    /* of the HeapProfiler, among which is its pointer to the sampling one */
    PROFILER_WORDS = 12, /* of that, among which is the observer */
    TELLTALE_RATE = HEAP_PERIOD_BYTES + 8,
};

struct observer {
    const struct v8_observer_methods *methods;
    intptr_t step_size;
    void *profiler, *heap, *random;
    uint64_t rate;
};

static struct {
    uintptr_t *(*heap_profiler)(void *isolate);
    bool (*start)(void *heap_profiler, uint64_t rate, int stack_depth, int flags);
    void (*stop)(void *heap_profiler);
    void (*operator_delete)(void *object);
} api;

bool v8_observers_prepare(void) {
    api.heap_profiler = link_find("_ZN2v87Isolate15GetHeapProfilerEv");
    api.start = link_find("_ZN2v812HeapProfiler25StartSamplingHeapProfilerEmiNS0_13SamplingFlagsE");
    api.stop = link_find("_ZN2v812HeapProfiler24StopSamplingHeapProfilerEv");
    api.operator_delete = link_find("_ZdlPv");
    if (!api.operator_delete) /* a program with its own C++ library, which passes straight on to this */
        api.operator_delete = link_find("free");
    return api.heap_profiler && api.start && api.stop && api.operator_delete;
}

/* Nothing is changed unless the object points at the isolate, and its observer back at it and has our rate. */
static struct observer *observer_in(uintptr_t profiler, void *isolate) {
    struct prober prober = {0};
    void **words = (void **)profiler;
    if (profiler % sizeof *words || !memory_readable(&prober, profiler, PROFILER_WORDS * sizeof *words) ||
        words[0] != isolate)
        return NULL;
    for (size_t i = 1; i + sizeof(struct observer) / sizeof *words <= PROFILER_WORDS; i++) {
        struct observer *observer = (struct observer *)&words[i];
        if (observer->profiler == words && observer->rate == TELLTALE_RATE)
            return observer;
    }
    return NULL;
}

void *v8_observer_install(void *isolate, const struct v8_observer_methods *methods) {
    uintptr_t *owner = api.heap_profiler(isolate), before[OWNER_WORDS];
    struct prober prober = {0};
    if (!memory_read(&prober, (uintptr_t)owner, before, sizeof before) || !api.start(owner, TELLTALE_RATE, 0, 0))
        return NULL;
    for (size_t i = 0; i < OWNER_WORDS; i++) {
        struct observer *observer = before[i] ? NULL : observer_in(owner[i], isolate);
        if (observer) {
            observer->methods = methods;
            owner[i] = 0;
            return observer->profiler;
        }
    }
    api.stop(owner);
    return NULL;
}

/* It never took a sample, so it owns no other memory. */
void v8_observer_free(void *installed) {
    api.operator_delete(installed);
}
