#include "agent/runtimes/node/isolate.h"

#include "agent/core/link.h"
#include "agent/core/room.h"
#include "agent/runtimes/node/sampler.h"

enum { GC_SCAVENGE = 1, GC_MARK_COMPACT = 4, GC_COLLECTIONS = 7 };

typedef void gc_callback(void *handle, int type, int flags, void *isolate);

static struct {
    void *(*current)(void);
    void (*code_range)(void *handle, uintptr_t *start, size_t *size);
    void (*builtins_range)(void *handle, uintptr_t *start, size_t *size);
    void (*before_gc)(void *handle, gc_callback *callback, void *isolate, int types);
    void (*after_gc)(void *handle, gc_callback *callback, void *isolate, int types);
} api;

LARGE_TABLE(struct v8_isolate, isolates, MAX_THREADS);
static _Atomic uint64_t last_serial;
struct v8_collections v8_collections;

struct v8_isolate *v8_isolate_of(const struct thread *thread) {
    return &isolates[thread->index];
}

bool v8_isolates_prepare(void) {
#define GC_CALLBACK_PARAMETERS "EPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_S2_"
    api.current = link_find("_ZN2v87Isolate13TryGetCurrentEv");
    api.code_range = link_find("_ZN2v87Isolate12GetCodeRangeEPPvPm");
    api.builtins_range = link_find("_ZN2v87Isolate20GetEmbeddedCodeRangeEPPKvPm");
    api.before_gc = link_find("_ZN2v87Isolate21AddGCPrologueCallback" GC_CALLBACK_PARAMETERS);
    api.after_gc = link_find("_ZN2v87Isolate21AddGCEpilogueCallback" GC_CALLBACK_PARAMETERS);
    return api.current && api.code_range && api.builtins_range && api.before_gc && api.after_gc &&
           v8_samplers_prepare(api.current);
}

static void before_gc(void *handle, int type, int flags, void *context) {
    (void)flags;
    struct v8_isolate *isolate = context;
    if (isolate->handle != handle)
        return;
    v8_collections.under_way++;
    v8_collections.begun++;
    v8_collections.full_begun += type == GC_MARK_COMPACT;
    v8_sampler_before_gc(thread_at(isolate - isolates), type == GC_SCAVENGE);
    if (type == GC_MARK_COMPACT)
        isolate->full_gc_serial = 0;
}

static void after_gc(void *handle, int type, int flags, void *context) {
    (void)flags;
    struct v8_isolate *isolate = context;
    if (isolate->handle != handle)
        return;
    v8_collections.under_way--;
    if (type == GC_MARK_COMPACT)
        isolate->full_gc_serial = ++last_serial;
}

void *v8_isolate_attach(struct thread *thread, bool sample_heap) {
    struct v8_isolate *isolate = v8_isolate_of(thread);
    void *handle = api.current();
    if (!handle || isolate->handle)
        return NULL;
    isolate->handle = handle;
    api.code_range(handle, &isolate->code.start, &isolate->code.size);
    struct v8_range told = {0};
    api.builtins_range(handle, &told.start, &told.size);
    isolate->builtins = v8_builtins_find(told, isolate->code, api.current);
    api.before_gc(handle, before_gc, isolate, GC_COLLECTIONS);
    api.after_gc(handle, after_gc, isolate, GC_COLLECTIONS);
    isolate->full_gc_serial = isolate->serial = ++last_serial;
    if (sample_heap)
        v8_sampler_start(thread, handle);
    return handle;
}

void v8_isolate_forget(struct thread *thread) {
    struct v8_isolate *isolate = v8_isolate_of(thread);
    if (!isolate->handle) /* which leaves the table's pages untouched */
        return;
    *isolate = (struct v8_isolate){0};
    v8_sampler_end(thread);
}
