#include "agent/samplers/wall/wall.h"

#include "agent/core/capture.h"
#include "agent/core/helper.h"
#include "agent/core/room.h"
#include "agent/core/sampler.h"
#include "agent/samplers/wall/sight.h"

enum {
    SHORTEST_PERIOD_NS = 7 * 1000 * 1000,
    LONGEST_PERIOD_NS = 1000 * 1000 * 1000,
    BURST_NS = 400 * 1000 * 1000, /* of rest that it may owe, as a window's first look is its dearest */
    REST_PER_WORK = 160,          /* so that looking takes about 0.6% of a core at most */
    UNMAPPING_POLL_NS = 20 * 1000,
};

#define STATE_UNTOLD RECORD_TYPE_COUNT /* unlike any state, so that the next one is recorded */
enum { LOOK_AGAIN = -1 };              /* unlike any CPU time, so that the next look does not pass the thread over */

/* What was last seen of the thread in each block. Only the helper uses these. */
struct watch {
    int tid;
    enum record_type state; /* the last that the sidecar was told */
    int64_t cpu_time;
};
LARGE_TABLE(struct watch, watches, MAX_THREADS);

static struct stack stack;
static bool watching;
static uint32_t window;

/* ---- Keeping reads and unmapping apart: each side raises its own flag, and then looks at the other's ---- */

static _Atomic uint32_t reading;
static _Atomic int unmapping;

void wall_begin_unmapping(void) {
    unmapping++;
    while (reading && agent_knows_process())
        futex_wait(&reading, true, UNMAPPING_POLL_NS);
}

void wall_end_unmapping(void) {
    unmapping--;
}

static bool capture_unless_unmapping(const struct sample *sample) {
    stack.native.is_another_threads = true;
    reading = true;
    bool is_safe = unmapping <= 0;
    if (is_safe)
        stack_capture(&stack, sample);
    reading = false;
    return is_safe;
}

/* ---- One thread ---- */

/* Only changes are recorded, but a thread that has blocked again has a new stack. */
static void record(struct segment *segment, unsigned index, enum record_type state, int64_t now) {
    struct watch *watch = &watches[index];
    bool has_stack = state == RECORD_BLOCKED;
    if (!has_stack && state == watch->state)
        return;
    struct record change = {
        .type = state, .amount = now, .count = 1, .thread = index, .depth = has_stack ? stack.depth : 0};
    if (segment_push(segment, change, stack.frames))
        watch->state = state;
    else
        watch->cpu_time = LOOK_AGAIN;
}

static void do_without_stack(struct segment *segment, const struct thread *thread) {
    stack.frames[0] = frame_marker(MARKER_NO_STACK);
    stack.depth = 1;
    stack_add_thread_name(&stack, segment, thread);
}

static const char *why_threads_are_hidden(void) {
    if (!helper_may_open_files())
        return "blocked threads have no stacks, because close_range failed, and without it the agent could take the "
               "app's descriptor numbers; use Linux 5.9 or later, and allow that call in the sandbox";
    if (system_call_is_forbidden(SYS_openat) || system_call_is_forbidden(SYS_read))
        return "blocked threads have no stacks, because the app's seccomp filter forbids the reading of files";
    return "blocked threads have no stacks, because /proc/self/task is closed to the process, as it is after a change "
           "of user; start the app as the user that it runs as";
}

/* False if the thread is running. */
static bool take_blocked_stack(struct segment *segment, struct thread *thread) {
    struct sample sample = {.type = RECORD_BLOCKED, .segment = segment, .thread = thread};
    enum sight sight = helper_may_open_files() ? sight_of_thread(thread->tid, &sample.registers) : IS_HIDDEN;
    if (sight == IS_HIDDEN) {
        agent_report(why_threads_are_hidden());
        do_without_stack(segment, thread);
    } else if (sight == IS_BLOCKED && !capture_unless_unmapping(&sample)) {
        watches[thread->index].cpu_time = LOOK_AGAIN;
        do_without_stack(segment, thread);
    }
    return sight != IS_RUNNING;
}

static void look_at(struct segment *segment, struct thread *thread, int64_t now) {
    struct watch *watch = &watches[thread->index];
    int64_t cpu_time = agent_clock(thread_cpu_clock(thread));
    bool is_same_thread = watch->tid == thread->tid;
    /* A thread whose CPU clock has not moved is where it was. */
    if (is_same_thread && watch->state == RECORD_BLOCKED && cpu_time == watch->cpu_time)
        return;
    if (!is_same_thread)
        record(segment, thread->index, RECORD_ENDED, now);
    watch->tid = thread->tid;
    watch->cpu_time = cpu_time;

    /* If it ran meanwhile, the stack may be torn. */
    bool is_blocked = take_blocked_stack(segment, thread) && agent_clock(thread_cpu_clock(thread)) == cpu_time;
    record(segment, thread->index, is_blocked ? RECORD_BLOCKED : RECORD_RUNNING, now);
}

/* ---- All of them ---- */

static bool is_window_open(void) {
    return agent_open_types() & PROFILE_THREAD_STATE_TYPES;
}

static void look_at_all(struct segment *segment, int64_t now) {
    bool was_watching = watching, is_new_window = window != agent_control->opened;
    window = agent_control->opened;
    watching = true;
    for (unsigned index = 0; index < threads_ever(); index++) {
        struct thread *thread = thread_at(index);
        struct watch *watch = &watches[index];
        if (!watch->tid || !was_watching)
            *watch = (struct watch){.state = RECORD_ENDED};
        else if (is_new_window && watch->state != RECORD_ENDED)
            watch->state = STATE_UNTOLD;
        if (thread_hold(thread)) {
            look_at(segment, thread, now);
            thread_let_go(thread);
        } else {
            record(segment, index, RECORD_ENDED, now);
        }
    }
    segment->header.watched_until = now;
}

/* So as not to keep step with the app. */
static int64_t jitter(void) {
    static uint64_t random = 1;
    random = random * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)((random >> 33) % SHORTEST_PERIOD_NS);
}

/* How long to sleep after a look that took `work` of CPU time. */
static int64_t rest_after(int64_t work, int64_t now) {
    static int64_t rested_at; /* when the work so far will have been made up for */
    if (rested_at < now - BURST_NS)
        rested_at = now - BURST_NS;
    rested_at += work * REST_PER_WORK * (threads_alive() == 1 ? 2 : 1); /* a lone thread shares that with its tasks */
    int64_t owed = rested_at - now;
    if (owed < SHORTEST_PERIOD_NS)
        return SHORTEST_PERIOD_NS;
    return owed < LONGEST_PERIOD_NS ? owed : LONGEST_PERIOD_NS;
}

/* Ends the states that have been recorded. */
static void stop_looking(struct segment *segment) {
    if (!watching)
        return;
    watching = false;
    int64_t now = agent_clock(CLOCK_MONOTONIC);
    segment->header.watched_until = now;
    for (unsigned index = 0; index < threads_ever() && is_window_open(); index++)
        record(segment, index, RECORD_ENDED, now);
}

int64_t wall_look(struct segment *segment) {
    static int64_t due;
    static uint32_t open_before;
    if (!is_window_open()) {
        stop_looking(segment);
        return LOOK_NEVER;
    }
    int64_t now = agent_clock(CLOCK_MONOTONIC);
    uint32_t open = agent_open_types() & PROFILE_THREAD_STATE_TYPES;
    if (watching && now < due && open == open_before && window == agent_control->opened)
        return due - now; /* the helper woke for another sampler */
    open_before = open;
    int64_t cpu_time_before = agent_clock(CLOCK_THREAD_CPUTIME_ID);
    look_at_all(segment, now);
    int64_t work = agent_clock(CLOCK_THREAD_CPUTIME_ID) - cpu_time_before;
    due = now + rest_after(work, now) + jitter();
    return due - now;
}

static void forked(void) {
    watching = false;
    reading = false;
    unmapping = 0;
}

static const struct sampler wall = {
    .forked = forked,
    .helper_types = PROFILE_THREAD_STATE_TYPES,
    .look = wall_look,
    .stop_looking = stop_looking,
};
REGISTER_SAMPLER(wall);
