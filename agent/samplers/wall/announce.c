#include "agent/samplers/wall/announce.h"

#include <string.h>
#include <sys/param.h>

#include "agent/core/capture.h"
#include "agent/core/fault.h"
#include "agent/core/sampler.h"
#include "agent/samplers/wall/sites.h"
#include "agent/samplers/wall/tasks.h"

/* A wait from a new place spends this much of its call's budget, which time fills. It has no stack while the budget is
 * overdrawn. */
enum { COST_NS = 100 * 1000 * 1000, BUDGET_NS = 20 * COST_NS, MOST_OVERDRAWN_NS = COST_NS };
enum { REFUSALS_TO_GO_DIRECT = 256 };
/* A call is hurried, for a while, if a run of its waits came with less CPU time between them than this. */
enum { UNHURRIED_NS = 50 * 1000, WAITS_IN_RUN = 64, HURRY_LASTS_NS = 1000 * 1000 * 1000 };

void announce_waits_if(bool is_alone) {
    waiting.is_announced = is_alone && agent_wants(PROFILE_THREAD_STATE_TYPES);
    struct segment *segment = agent_segment();
    if (segment)
        wait_end_direct_runs(&segment->header);
}

static bool is_hurried(struct wait_call *call, int64_t now) {
    if (now < call->hurried_until)
        return true;
    unsigned waits = call->waits_in_run++;
    if (waits == 0)
        call->run_began = agent_clock(CLOCK_THREAD_CPUTIME_ID);
    if (waits < WAITS_IN_RUN)
        return false;
    call->waits_in_run = 0;
    if (agent_clock(CLOCK_THREAD_CPUTIME_ID) - call->run_began < (int64_t)WAITS_IN_RUN * UNHURRIED_NS)
        call->hurried_until = now + HURRY_LASTS_NS;
    return false;
}

static bool can_afford_stack(struct wait_call *call, int64_t now) {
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

static const struct stack *take_stack(const struct wait_call *call, struct registers caller) {
    uint64_t leaf = call->name ? frame_make(FRAME_NAMED, call->name, 0) : frame_marker(MARKER_NAMES_FULL);
    return stack_of_hook(RECORD_BLOCKED, caller, leaf);
}

/* The wait may be the last for a long time, and no timer runs through it. */
static void let_chores_be_done(int64_t now) {
    enum { PAUSE_NS = 100 * 1000 * 1000 };
    static int64_t due;
    if (now < due)
        return;
    due = now + PAUSE_NS;
    struct work before = work_begin(FAULT_IN_HOOK, thread_self->index);
    TELL_SAMPLERS(chores, NULL);
    work_end(before);
}

/* Returns the wait's state. */
static uint32_t describe_wait(struct segment *segment, struct wait_call *call, struct registers caller) {
    publish_name(segment, call);
    int64_t now = agent_clock(CLOCK_MONOTONIC_COARSE);
    let_chores_be_done(now);
    bool hurries = is_hurried(call, now);
    uint64_t key = hurries ? 0 : site_key(thread_self, caller);
    uint32_t state = key ? site_recall(segment, key, caller.sp) : WAIT_NONE;
    if (state != WAIT_NONE)
        return state;
    const struct stack *stack = can_afford_stack(call, now) ? take_stack(call, caller) : NULL;
    if (stack) {
        state = site_add(segment, key, caller.sp, stack);
        stack_done();
        return state;
    }
    if (hurries && call->name && call->refusals == REFUSALS_TO_GO_DIRECT)
        begin_direct_run(segment, call);
    return call->name;
}

__attribute__((noinline)) struct segment *announce_wait(struct wait_call *call) {
    struct registers caller = REGISTERS_OF_CALLER();
    if (!agent_process.segment)
        agent_keep_in_touch();
    if (call->is_of_event_loop) /* and so is not made by a signal handler */
        tasks_keep_helper();
    struct segment *segment = agent_segment();
    if (!segment || !thread_self || !waits_are_announced() || !(agent_control->allowed & PROFILE_THREAD_STATE_TYPES))
        return NULL;
    wait_set(segment, WAIT_NONE); /* a handler may have interrupted a wait, or jumped out of one */
    uint32_t state = describe_wait(segment, call, caller);
    waiting.sp = caller.sp;
    wait_set(segment, state);
    return segment;
}

__attribute__((noinline)) void announce_answer(struct segment *segment, struct wait_call *call) {
    const struct stack *stack =
        agent_is_on() && segment == agent_segment() ? take_stack(call, REGISTERS_OF_CALLER()) : NULL;
    if (!stack)
        return;
    struct wait_stack *answer = &segment->header.wait.answer;
    uint32_t serial = wait_next_serial(answer->serial);
    answer->serial |= 1;
    atomic_thread_fence(memory_order_release);
    answer->depth = stack->depth;
    memcpy(answer->frames, stack->frames, stack->depth * sizeof *stack->frames);
    answer->serial = serial;
    stack_done();
}
