#include "agent/runtimes/node/sampler.h"

#include "agent/core/link.h"
#include "agent/core/room.h"
#include "agent/runtimes/node/ending.h"
#include "agent/runtimes/node/layout.h"
#include "agent/runtimes/node/observer.h"
#include "agent/runtimes/node/stalls.h"
#include "agent/samplers/heap/heap.h"
#include "agent/samplers/heap/poisson.h"

enum {
    MAX_LIVE = 65535,
    YOUNG_SCAVENGES = 3, /* after which an object is surely in the old generation */
    FREE_SPACE_SIZE = 8,
    WEAK_WITH_PARAMETER = 0,
};

struct live_object {
    uintptr_t *handle; /* weak: V8 keeps the object's tagged address there. NULL in a free entry */
    union {
        struct v8_sampler *sampler;
        struct live_object *next_free;
    };
    uint32_t size, scavenges;
};

struct v8_sampler {
    void *isolate, *observer;
    unsigned filler_type; /* of gaps of one or two words; the next type is that of longer ones */
    unsigned gap_unit;    /* the bytes in which a longer one counts its size */
    unsigned used;
    struct live_object *free, objects[MAX_LIVE];
};

struct weak_callback_info {
    void *isolate;
    struct live_object *parameter;
};

static struct {
    uintptr_t *(*make_handle)(void *isolate, uintptr_t object);
    uintptr_t *(*make_handle_from_handle)(void *isolate, uintptr_t *object); /* up to Node 20 */
    void (*make_weak)(uintptr_t *handle, void *parameter, void (*callback)(const struct weak_callback_info *),
                      int type);
    void (*dispose)(uintptr_t *handle);
    void *(*current_isolate)(void);
} api;

LARGE_TABLE(struct v8_sampler *, samplers, MAX_THREADS);

bool v8_samplers_prepare(void *(*current_isolate)(void)) {
    api.current_isolate = current_isolate;
    api.make_handle = link_find("_ZN2v812api_internal18GlobalizeReferenceEPNS_8internal7IsolateEm");
    api.make_handle_from_handle = link_find("_ZN2v812api_internal18GlobalizeReferenceEPNS_8internal7IsolateEPm");
    api.make_weak =
        link_find("_ZN2v812api_internal8MakeWeakEPmPvPFvRKNS_16WeakCallbackInfoIvEEENS_16WeakCallbackTypeE");
    api.dispose = link_find("_ZN2v812api_internal13DisposeGlobalEPm");
    return (api.make_handle || api.make_handle_from_handle) && api.make_weak && api.dispose && v8_observers_prepare();
}

/* These read objects that V8 has vouched for, so they need no checks. */
static const uint8_t *map_of(uintptr_t address) {
    return *(const uint8_t *const *)address - V8_TAG;
}

static unsigned type_of(uintptr_t address) {
    return *(const uint16_t *)(map_of(address) + V8_MAP_TYPE);
}

/* ---- Gaps: the fillers that V8 writes where there is no object ---- */

static size_t long_gap_units(uintptr_t address) {
    return *(const uint64_t *)(address + FREE_SPACE_SIZE) >> 32;
}

/* From the one that stands in for a new object. */
static void learn_gaps(struct v8_sampler *sampler, uintptr_t address, size_t size) {
    bool is_long = size > 2 * V8_WORD;
    sampler->filler_type = type_of(address) - is_long;
    if (is_long && long_gap_units(address))
        sampler->gap_unit = size / long_gap_units(address);
}

/* 0 for what is no gap. */
static size_t gap_size(const struct v8_sampler *sampler, uintptr_t address) {
    unsigned type = type_of(address);
    if (type == sampler->filler_type)
        return (size_t)map_of(address)[V8_MAP_WORDS] * V8_WORD;
    return type == sampler->filler_type + 1 ? long_gap_units(address) * sampler->gap_unit : 0;
}

/* ---- Live objects ---- */

static void let_go(struct live_object *object) {
    struct v8_sampler *sampler = object->sampler;
    heap_forget(object);
    api.dispose(object->handle);
    *object = (struct live_object){.next_free = sampler->free};
    sampler->free = object;
}

static void on_collected(const struct weak_callback_info *info) {
    let_go(info->parameter);
}

static struct live_object *take_entry(struct v8_sampler *sampler) {
    struct live_object *object = sampler->free;
    if (object) {
        sampler->free = object->next_free;
        return object;
    }
    return sampler->used < MAX_LIVE ? &sampler->objects[sampler->used++] : NULL;
}

static uintptr_t *make_handle(void *isolate, uintptr_t address) {
    uintptr_t tagged = address + V8_TAG;
    return api.make_handle ? api.make_handle(isolate, tagged) : api.make_handle_from_handle(isolate, &tagged);
}

static struct live_object *follow(struct v8_sampler *sampler, uintptr_t address, size_t size) {
    struct live_object *object = take_entry(sampler);
    if (!object) {
        agent_report("the heap profile is short of the truth: more than 65535 sampled JavaScript objects were live");
        return NULL;
    }
    learn_gaps(sampler, address, size);
    *object = (struct live_object){.handle = make_handle(sampler->isolate, address),
                                   .sampler = sampler,
                                   .size = size < UINT32_MAX ? size : UINT32_MAX};
    api.make_weak(object->handle, object, on_collected, WEAK_WITH_PARAMETER);
    return object;
}

/* Array.shift moves an array's start forward and leaves a gap, which no handle may point at during a collection. */
static void follow_trimming(struct v8_sampler *sampler, struct live_object *object) {
    uintptr_t start = *object->handle - V8_TAG, at = start, end = start + object->size;
    while (at < end && gap_size(sampler, at))
        at += gap_size(sampler, at);
    if (at == start)
        return;
    int type = at < end ? (int)type_of(at) : 0;
    if (type == v8_layout.array_type || type == v8_layout.double_array_type) {
        *object->handle = at + V8_TAG;
        object->size = end - at;
    } else {
        let_go(object);
    }
}

void v8_sampler_before_gc(struct thread *thread, bool is_scavenge) {
    struct v8_sampler *sampler = samplers[thread->index];
    if (!sampler)
        return;
    int64_t began = v8_stall_begin();
    for (struct live_object *object = sampler->objects; object < sampler->objects + sampler->used; object++) {
        if (!object->handle || (is_scavenge && object->scavenges == YOUNG_SCAVENGES))
            continue;
        object->scavenges += is_scavenge;
        follow_trimming(sampler, object);
    }
    v8_stall_end(began);
}

/* ---- Sampling ---- */

/* V8's allocator would be the leaf of every sample, so a stack starts at its first JavaScript frame, if it has one. */
static unsigned first_frame_to_keep(const struct stack *stack) {
    for (unsigned i = 0; i < stack->depth; i++)
        if (frame_form(stack->frames[i]) == FRAME_NAMED)
            return i;
    return 0;
}

static void record(struct v8_sampler *sampler, uintptr_t address, size_t size, struct weighed_stack *sample,
                   const struct stack *stack) {
    unsigned first = first_frame_to_keep(stack);
    sample->frames = stack->frames + first;
    sample->depth = stack->depth - first;
    heap_record(agent_control->allowed & PROFILE_BIT(PROFILE_HEAP) ? follow(sampler, address, size) : NULL, sample);
}

static void on_allocation(void *observer, int bytes_since, uintptr_t address, size_t size) {
    (void)observer, (void)bytes_since;
    struct v8_sampler *sampler = thread_self ? samplers[thread_self->index] : NULL;
    bool wanted = agent_control->allowed & PROFILE_BIT(PROFILE_HEAP) || agent_open_types() & PROFILE_BIT(PROFILE_ALLOC);
    if (!wanted || !address || !size || !sampler)
        return;
    if (sampler->isolate != api.current_isolate()) /* an addon may run another on the same thread */
        return;
    struct registers caller = REGISTERS_OF_CALLER();
    struct weighed_stack sample;
    if (!heap_weigh(&sample, caller, size, poisson_weight(size, v8_heap_period())))
        return;
    agent_keep_in_touch();
    node_watch_for_ending(sampler->isolate);
    const struct stack *stack = stack_of_hook(RECORD_ALLOC, caller, 0);
    if (stack) {
        record(sampler, address, size, &sample, stack);
        stack_done();
    }
}

static intptr_t bytes_to_next_sample(void *observer) {
    (void)observer;
    uint64_t period = v8_heap_period();
    uint64_t distance = thread_self ? poisson_distance(thread_random(thread_self), period) : period;
    return (intptr_t)(distance < V8_WORD ? V8_WORD : distance);
}

void v8_sampler_start(struct thread *thread, void *isolate) {
    static const struct v8_observer_methods methods = {{NULL}, on_allocation, bytes_to_next_sample};
    struct v8_sampler *sampler = room_map(sizeof *sampler);
    void *observer = sampler ? v8_observer_install(isolate, &methods) : NULL;
    if (observer) {
        sampler->isolate = isolate;
        sampler->observer = observer;
        samplers[thread->index] = sampler;
        return;
    }
    if (sampler)
        room_unmap(sampler, sizeof *sampler);
    agent_report("heap and alloc lack JavaScript objects, because V8's allocations could not be observed; "
                 "use an official build of Node.js");
}

void v8_sampler_end(struct thread *thread) {
    struct v8_sampler *sampler = samplers[thread->index];
    if (!sampler)
        return;
    samplers[thread->index] = NULL;
    for (unsigned i = 0; i < sampler->used; i++)
        if (sampler->objects[i].handle)
            heap_forget(&sampler->objects[i]);
    v8_observer_free(sampler->observer);
    room_unmap(sampler, sizeof *sampler);
}
