#include "agent/samplers/heap/heap.h"

#include "agent/core/link.h"
#include "agent/core/sampler.h"
#include "agent/samplers/heap/period.h"
#include "agent/samplers/heap/poisson.h"

enum { MAX_IGNORED = 4 };

__thread uint64_t heap_countdown;
static __thread uint8_t drawn_periods; /* the mean of its countdown, in HEAP_PERIOD_BYTES; 0 before the first */
static struct period period;

static struct {
    struct link_object object;
    bool has_buffers_counted;
} ignored[MAX_IGNORED];
static _Atomic unsigned ignored_count;

/* ---- The countdown ---- */

static uint64_t drawn_mean(void) {
    return (uint64_t)drawn_periods * HEAP_PERIOD_BYTES;
}

static uint64_t next_distance(struct thread *thread) {
    if (!agent_is_on())
        return INT64_MAX;
    uint64_t random = thread ? thread_random(thread) : scramble((uint64_t)agent_clock(CLOCK_MONOTONIC));
    return poisson_distance(random, drawn_mean());
}

void heap_draw_countdown(struct thread *thread) {
    drawn_periods = drawn_periods ?: 1;
    heap_countdown = next_distance(thread);
}

static const struct sampler allocations = {.thread_began = heap_draw_countdown};
REGISTER_SAMPLER(allocations);

/* ---- A sample ---- */

static uint32_t objects_for(uint64_t bytes, size_t size) {
    return size ? (uint32_t)((bytes + size / 2) / size) : 1;
}

static bool is_alloc_window_open(void) {
    return agent_open_types() & PROFILE_BIT(PROFILE_ALLOC);
}

static int64_t cpu_time(void) {
    return agent_clock(CLOCK_PROCESS_CPUTIME_ID);
}

/* Starts the next countdown. Returns the mean of the last, or 0 if the allocation that ended it is not to be recorded.
 */
static uint64_t begin_sample(const void *address) {
    uint64_t mean = drawn_mean(); /* a thread that we did not see start has a countdown of 0 */
    if (agent_is_on())
        period_note_sample(&period, heap_live_count(), is_alloc_window_open(), cpu_time);
    drawn_periods = 1U << period.doublings;
    heap_draw_countdown(thread_self);
    bool has_use = agent_control->allowed & PROFILE_BIT(PROFILE_HEAP) || is_alloc_window_open();
    if (!address || !mean || !has_use)
        return 0;
    agent_keep_in_touch();
    if (!agent_segment())
        agent_report("the heap profile lacks what was allocated before the sidecar answered");
    return mean;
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

void heap_sample_scaled(const void *address, size_t size, unsigned doublings, struct registers caller) {
    struct weighed_stack sample;
    uint64_t mean = begin_sample(address);
    if (!mean || !heap_weigh(&sample, caller, size, poisson_weight(size, mean >> doublings) << doublings))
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
    heap_sample_scaled(address, size, 0, caller);
}

__attribute__((noinline)) void heap_sample_here(const void *address, size_t size) {
    heap_sample(address, size, REGISTERS_OF_CALLER());
}

/* ---- Mappings ---- */

void heap_sample_mapping(const void *address, size_t size, enum mapping_kind kind, struct registers caller) {
    uint64_t mean = begin_sample(address);
    if (!mean)
        return;
    const struct stack *stack = stack_of_hook(RECORD_ALLOC, caller, frame_marker(MARKER_MMAP));
    if (!stack)
        return;
    uint64_t bytes = poisson_weight(size, mean);
    struct weighed_stack sample = {
        .bytes = bytes, .objects = objects_for(bytes, size), .depth = stack->depth, .frames = stack->frames};
    if (kind == MAPPING_OF_BUFFER)
        heap_record(NULL, &sample);
    if (kind == MAPPING_ARENA)
        TELL_SAMPLERS(hurry_ticks); /* to see what fills it */
    heap_keep_mapping(address, size, kind, &sample);
    stack_done();
}

static void ignore(const void *code, bool has_buffers_counted) {
    if (ignored_count == MAX_IGNORED || !link_object_at(code, &ignored[ignored_count].object))
        return;
    ignored[ignored_count].has_buffers_counted = has_buffers_counted;
    ignored_count++;
}

void heap_ignore_mappings_from(const void *code) {
    ignore(code, false);
}

void heap_ignore_reservations_from(const void *code) {
    ignore(code, true);
}

bool heap_ignores_mapping(const void *code, enum mapping_kind kind) {
    for (unsigned i = 0; i < ignored_count; i++)
        if (link_holds(&ignored[i].object, code) && !(ignored[i].has_buffers_counted && kind == MAPPING_OF_BUFFER))
            return true;
    return false;
}
