#include "agent/samplers/heap/heap.h"

#include "agent/core/link.h"
#include "agent/core/sampler.h"
#include "agent/samplers/heap/poisson.h"

enum { MAX_IGNORED = 4 };

__thread uint64_t heap_countdown;
static __thread bool has_drawn;

static struct link_object ignored[MAX_IGNORED];
static _Atomic unsigned ignored_count;

/* ---- The countdown ---- */

uint64_t heap_next_distance(struct thread *thread) {
    if (!agent_is_on())
        return INT64_MAX;
    uint64_t random = thread ? thread_random(thread) : scramble((uint64_t)agent_clock(CLOCK_MONOTONIC));
    return poisson_distance(random, HEAP_PERIOD_BYTES);
}

void heap_draw_countdown(struct thread *thread) {
    heap_countdown = heap_next_distance(thread);
    has_drawn = true;
}

static const struct sampler allocations = {.thread_began = heap_draw_countdown};
REGISTER_SAMPLER(allocations);

/* ---- A sample ---- */

uint64_t heap_estimate(uint64_t size) {
    return poisson_weight(size, HEAP_PERIOD_BYTES);
}

static uint32_t objects_for(uint64_t bytes, size_t size) {
    return size ? (uint32_t)((bytes + size / 2) / size) : 1;
}

static bool is_alloc_window_open(void) {
    return agent_open_types() & PROFILE_BIT(PROFILE_ALLOC);
}

/* Starts the next countdown, and tells whether the allocation that ended the last is to be recorded. */
static bool begin_sample(const void *address) {
    bool was_counting = has_drawn; /* a thread that we did not see start has a countdown of 0 */
    heap_draw_countdown(thread_self);
    bool has_use = agent_control->allowed & PROFILE_BIT(PROFILE_HEAP) || is_alloc_window_open();
    if (!address || !was_counting || !has_use)
        return false;
    agent_keep_in_touch();
    if (!agent_segment())
        agent_report("the heap profile lacks what was allocated before the sidecar answered");
    return true;
}

void heap_record(const void *key, uint64_t bytes, uint32_t objects, const uint64_t *frames, unsigned depth) {
    struct segment *segment = agent_segment();
    if (segment && is_alloc_window_open())
        segment_push(segment, (struct record){.type = RECORD_ALLOC, .amount = bytes, .count = objects, .depth = depth},
                     frames);
    if (key)
        heap_keep(key, bytes, objects, frames, depth);
}

void heap_sample(const void *address, size_t size, struct registers caller) {
    if (!begin_sample(address))
        return;
    const struct stack *stack = stack_of_hook(RECORD_ALLOC, caller, 0);
    uint64_t bytes = heap_estimate(size);
    uint32_t objects = objects_for(bytes, size);
    if (stack) {
        heap_record(address, bytes, objects, stack->frames, stack->depth);
        stack_done();
    } else {
        heap_record(address, bytes, objects, (uint64_t[]){frame_marker(MARKER_TRUNCATED)}, 1);
    }
}

__attribute__((noinline)) void heap_sample_here(const void *address, size_t size) {
    heap_sample(address, size, REGISTERS_OF_CALLER());
}

/* ---- Mappings ---- */

void heap_sample_mapping(const void *address, size_t size, struct registers caller) {
    if (!begin_sample(address))
        return;
    const struct stack *stack = stack_of_hook(RECORD_ALLOC, caller, frame_marker(MARKER_MMAP));
    if (!stack)
        return;
    uint64_t bytes = heap_estimate(size);
    uint32_t objects = objects_for(bytes, size);
    heap_record(NULL, bytes, objects, stack->frames, stack->depth);
    heap_keep_mapping(address, size, bytes, objects, stack->frames, stack->depth);
    stack_done();
}

void heap_ignore_mappings_from(const void *code) {
    if (ignored_count < MAX_IGNORED && link_object_at(code, &ignored[ignored_count]))
        ignored_count++;
}

bool heap_ignores_mappings_from(const void *code) {
    for (unsigned i = 0; i < ignored_count; i++)
        if ((uintptr_t)code >= ignored[i].low && (uintptr_t)code < ignored[i].high)
            return true;
    return false;
}
