#include "agent/samplers/wall/announce.h"

#include <string.h>

#include "agent/core/capture.h"
#include "agent/core/thread.h"

/* Each whole stack spends this much of a budget that time fills; without it a wait shows only its call. */
enum { COST_IN_WINDOW_NS = 500 * 1000, COST_OUTSIDE_NS = 25 * 1000 * 1000, BUDGET_NS = 1000 * 1000 * 1000 };

enum { MAX_CALLS = 64 }; /* more than there are hooks */

/* Where each call's name is in the segment: a hash table, by the address of the name. */
static struct known_call {
    const char *call;
    uint32_t generation, name;
} known_calls[MAX_CALLS];

static int64_t spent_until;

void announce_waits_if(bool is_alone) {
    waiting.is_announced = is_alone && agent_wants(PROFILE_THREAD_STATE_TYPES);
}

static bool can_afford_stack(void) {
    bool in_window = agent_open_types() & PROFILE_THREAD_STATE_TYPES;
    int64_t now = agent_clock(CLOCK_MONOTONIC_COARSE);
    if (spent_until < now - BUDGET_NS)
        spent_until = now - BUDGET_NS;
    if (spent_until > now)
        return false;
    spent_until += in_window ? COST_IN_WINDOW_NS : COST_OUTSIDE_NS;
    return true;
}

/* The call's own entry, or an empty one. */
static struct known_call *entry_for(const char *call) {
    struct known_call *entry = &known_calls[(uintptr_t)call / 2 % MAX_CALLS];
    for (size_t tries = 0; UNLIKELY(entry->call != call) && entry->call && tries < MAX_CALLS; tries++)
        entry = &known_calls[(size_t)(entry - known_calls + 1) % MAX_CALLS];
    return entry;
}

__attribute__((noinline)) static void publish(struct segment *segment, struct known_call *entry, const char *call) {
    uint32_t generation = agent_process.generation;
    *entry = (struct known_call){call, generation, segment_add_name(segment, call, strlen(call), "", 0, 0)};
}

__attribute__((nonnull)) static uint64_t frame_of_call(struct segment *segment, const char *call) {
    struct known_call *entry = entry_for(call);
    if (entry->call != call || entry->generation != agent_process.generation)
        publish(segment, entry, call);
    return entry->name ? frame_make(FRAME_NAMED, entry->name, 0) : frame_marker(MARKER_NAMES_FULL);
}

static inline void write_stack(struct segment *segment, const uint64_t *frames, unsigned depth) {
    segment->header.wait.depth = depth;
    memcpy(segment->header.wait.frames, frames, depth * sizeof *frames);
}

static void describe_wait(struct segment *segment, const char *call, struct registers caller) {
    uint64_t leaf = frame_of_call(segment, call);
    const struct stack *stack = can_afford_stack() ? stack_of_hook(RECORD_BLOCKED, caller, leaf) : NULL;
    if (stack) {
        write_stack(segment, stack->frames, stack->depth);
        stack_done();
    } else {
        const uint64_t call_alone[] = {leaf, frame_marker(MARKER_NO_STACK)};
        write_stack(segment, call_alone, LENGTH_OF(call_alone));
    }
}

__attribute__((noinline)) struct segment *announce_wait(const char *call) {
    struct registers caller = REGISTERS_OF_CALLER();
    if (!agent_process.segment)
        agent_keep_in_touch();
    struct segment *segment = agent_segment();
    if (!segment || !thread_self || !(agent_control->allowed & PROFILE_THREAD_STATE_TYPES))
        return NULL;
    wait_close(segment); /* a handler may have interrupted a wait, or jumped out of one */
    describe_wait(segment, call, caller);
    wait_open(segment, caller.sp);
    return segment;
}
