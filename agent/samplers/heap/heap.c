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

static uint64_t next_distance(struct thread *thread) {
    if (!agent_is_on())
        return INT64_MAX;
    uint64_t random = thread ? thread_random(thread) : scramble((uint64_t)agent_clock(CLOCK_MONOTONIC));
    return poisson_distance(random, HEAP_PERIOD_BYTES);
}

void heap_draw_countdown(struct thread *thread) {
    heap_countdown = next_distance(thread);
    has_drawn = true;
}

static const struct sampler allocations = {.thread_began = heap_draw_countdown};
REGISTER_SAMPLER(allocations);

/* ---- A sample ---- */

/* What one sampled allocation stands for, on average. */
static uint64_t estimate(uint64_t size) {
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

bool heap_weigh(struct weighed_stack *sample, struct registers caller, size_t size, uint64_t bytes) {
    *sample = (struct weighed_stack){0};
    sample->bytes = bytes * thinning_choose(&caller, size, bytes, &sample->birth);
    sample->began = sample->bytes ? agent_clock(CLOCK_MONOTONIC) : 0;
    sample->objects = sample->bytes ? objects_for(sample->bytes, size) : 0;
    return sample->bytes;
}

void heap_record(const void *key, const struct weighed_stack *sample) {
    struct segment *segment = agent_segment();
    struct record record = {
        .type = RECORD_ALLOC, .amount = sample->bytes, .count = sample->objects, .depth = sample->depth};
    if (segment && is_alloc_window_open())
        segment_push(segment, record, sample->frames);
    if (key)
        heap_keep(key, sample);
    if (sample->began)
        thinning_note_work(agent_clock(CLOCK_MONOTONIC) - sample->began);
}

void heap_sample_as(const void *address, size_t size, uint64_t bytes, struct registers caller) {
    struct weighed_stack sample;
    if (!begin_sample(address) || !heap_weigh(&sample, caller, size, bytes))
        return;
    const uint64_t no_stack = frame_marker(MARKER_TRUNCATED);
    const struct stack *stack = stack_of_hook(RECORD_ALLOC, caller, 0);
    sample.frames = stack ? stack->frames : &no_stack;
    sample.depth = stack ? stack->depth : 1;
    heap_record(address, &sample);
    if (stack)
        stack_done();
}

void heap_sample(const void *address, size_t size, struct registers caller) {
    heap_sample_as(address, size, estimate(size), caller);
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
    uint64_t bytes = estimate(size);
    struct weighed_stack sample = {
        .bytes = bytes, .objects = objects_for(bytes, size), .depth = stack->depth, .frames = stack->frames};
    heap_record(NULL, &sample);
    heap_keep_mapping(address, size, &sample);
    stack_done();
}

void heap_ignore_mappings_from(const void *code) {
    if (ignored_count < MAX_IGNORED && link_object_at(code, &ignored[ignored_count]))
        ignored_count++;
}

bool heap_ignores_mappings_from(const void *code) {
    for (unsigned i = 0; i < ignored_count; i++)
        if (link_holds(&ignored[i], code))
            return true;
    return false;
}
