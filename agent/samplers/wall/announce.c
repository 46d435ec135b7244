#include "agent/samplers/wall/announce.h"

#include <string.h>
#include <sys/param.h>

#include "agent/core/capture.h"
#include "agent/core/thread.h"

/* Each wait spends this much of its call's budget, which time fills. It has no stack while the budget is overdrawn. */
enum { COST_NS = 100 * 1000 * 1000, BUDGET_NS = 20 * COST_NS, MOST_OVERDRAWN_NS = COST_NS };
enum { REFUSALS_TO_GO_DIRECT = 256 };

void announce_waits_if(bool is_alone) {
    waiting.is_announced = is_alone && agent_wants(PROFILE_THREAD_STATE_TYPES);
    struct segment *segment = agent_segment();
    if (segment)
        wait_end_direct_runs(&segment->header);
}

static bool can_afford_stack(struct wait_call *call) {
    int64_t now = agent_clock(CLOCK_MONOTONIC_COARSE);
    bool can = call->spent_until <= now;
    call->spent_until = MIN(MAX(call->spent_until, now - BUDGET_NS) + COST_NS, now + MOST_OVERDRAWN_NS);
    call->refusals = can ? call->refusals * 3 / 4 : MIN(call->refusals + 1, REFUSALS_TO_GO_DIRECT);
    return can;
}

/* A direct call checks little, so there are none where a child would still have the segment. */
static void begin_direct_run(struct segment *segment, struct wait_call *call) {
    if (!call->may_be_direct || agent_process.outlives_fork)
        return;
    waiting.passed_by[call->direct_call] = (uintptr_t)call->next->function;
    segment->header.wait.direct[call->direct_call] = wait_make_direct(call->name, call->direct_call);
}

void announce_nothing_but_go_direct(struct wait_call *call) {
    struct segment *segment = agent_process.segment;
    if (segment && glibc_is_single_threaded() && agent_is_on())
        begin_direct_run(segment, call);
}

static void publish_name(struct segment *segment, struct wait_call *call) {
    uint32_t generation = agent_process.generation;
    if (call->generation != generation) {
        call->name = segment_add_name(segment, call->next->name, strlen(call->next->name), "", 0, 0);
        call->generation = generation;
    }
}

/* Returns the serial, or 0 if no stack can be taken now. */
static uint32_t write_stack(struct wait_call *call, struct registers caller, struct wait_stack *out) {
    uint64_t leaf = call->name ? frame_make(FRAME_NAMED, call->name, 0) : frame_marker(MARKER_NAMES_FULL);
    const struct stack *stack = stack_of_hook(RECORD_BLOCKED, caller, leaf);
    if (!stack)
        return 0;
    uint32_t serial = wait_next_serial(out->serial);
    out->serial |= 1;
    atomic_thread_fence(memory_order_release);
    out->depth = stack->depth;
    memcpy(out->frames, stack->frames, stack->depth * sizeof *stack->frames);
    out->serial = serial;
    stack_done();
    return serial;
}

/* Returns the wait's state. */
static uint32_t describe_wait(struct segment *segment, struct wait_call *call, struct registers caller) {
    publish_name(segment, call);
    uint32_t serial = can_afford_stack(call) ? write_stack(call, caller, &segment->header.wait.ahead) : 0;
    if (serial)
        return WAIT_HAS_STACK | serial;
    if (call->name && call->refusals == REFUSALS_TO_GO_DIRECT)
        begin_direct_run(segment, call);
    return call->name;
}

__attribute__((noinline)) struct segment *announce_wait(struct wait_call *call) {
    struct registers caller = REGISTERS_OF_CALLER();
    if (!agent_process.segment)
        agent_keep_in_touch();
    struct segment *segment = agent_segment();
    if (!segment || !thread_self || !(agent_control->allowed & PROFILE_THREAD_STATE_TYPES))
        return NULL;
    wait_set(segment, WAIT_NONE); /* a handler may have interrupted a wait, or jumped out of one */
    uint32_t state = describe_wait(segment, call, caller);
    waiting.sp = caller.sp;
    wait_set(segment, state);
    return segment;
}

__attribute__((noinline)) void announce_answer(struct segment *segment, struct wait_call *call) {
    if (agent_is_on() && segment == agent_segment())
        write_stack(call, REGISTERS_OF_CALLER(), &segment->header.wait.answer);
}
