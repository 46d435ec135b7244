#include "agent/samplers/wall/wall.h"

#include <fcntl.h>

#include "agent/core/enroll.h"
#include "agent/core/thread.h"

enum {
    SHORTEST_PERIOD_NS = 7 * 1000 * 1000,
    LONGEST_PERIOD_NS = 1000 * 1000 * 1000,
    BURST_NS = 400 * 1000 * 1000, /* of rest that it may owe, as a window's first look is its dearest */
    REST_PER_WORK = 160,          /* so that looking takes about 0.6% of a core at most */
};

static struct stack stack;
static bool watching;
static uint32_t window;
static uint64_t jitter = 1;
static int64_t rested_at;

static _Atomic uint32_t reading;
static _Atomic int unmapping;

void wall_begin_unmapping(void) {
    unmapping++;
    while (reading && agent_process.pid)
        futex_wait(&reading, true, 20 * 1000);
}

void wall_end_unmapping(void) {
    unmapping--;
}

void wall_forked(void) {
    reading = watching = false;
    unmapping = 0;
}

static bool capture(const struct sample *sample) {
    stack.native.is_another_threads = true;
    reading = true;
    bool is_safe = unmapping <= 0;
    if (is_safe)
        stack_capture(&stack, sample);
    reading = false;
    return is_safe;
}

static uintptr_t hex_before(const char *start, const char **end) {
    uintptr_t value = 0;
    const char *at = *end;
    for (unsigned shift = 0; at > start && *--at != 'x' && shift < 64; shift += 4)
        value |= (uintptr_t)(*at <= '9' ? *at - '0' : *at - 'a' + 10) << shift;
    *end = at - start >= 2 ? at - 2 : start;
    return value;
}

enum sight { IS_RUNNING, IS_BLOCKED, IS_HIDDEN };

/* The file says "running", or ends with the thread's SP and PC. */
static enum sight read_registers(const struct thread *thread, struct registers *registers) {
    char text[256];
    format_number(text, "/proc/self/task/", (unsigned)thread->tid, "/syscall");
    long fd = system_call(SYS_openat, AT_FDCWD, text, O_RDONLY | O_CLOEXEC);
    long length = fd < 0 ? fd : system_call(SYS_read, fd, text, sizeof text);
    if (fd >= 0)
        system_call(SYS_close, fd);
    if (length <= 0)
        return IS_HIDDEN;
    if (text[0] == 'r')
        return IS_RUNNING;
    const char *end = text + length - 1;
    registers->pc = hex_before(text, &end);
    registers->sp = hex_before(text, &end);
    return IS_BLOCKED;
}

static void record(struct segment *segment, struct thread *thread, enum record_type state, int64_t now) {
    if (state != RECORD_BLOCKED && state == thread->watch.state)
        return;
    struct record change = {now, 1, thread->index, state == RECORD_BLOCKED ? stack.depth : 0, state, 0};
    if (segment_push(segment, change, stack.frames))
        thread->watch.state = state;
    else
        thread->watch.cpu_time = -1; /* so that it is tried again */
}

static void look_at(struct segment *segment, struct thread *thread, int64_t now) {
    /* A thread whose CPU clock has not moved is where it was. */
    int64_t cpu_time = agent_clock(thread_cpu_clock(thread));
    if (thread->watch.tid == thread->tid && thread->watch.state == RECORD_BLOCKED && cpu_time == thread->watch.cpu_time)
        return;
    if (thread->watch.tid != thread->tid)
        record(segment, thread, RECORD_ENDED, now);
    thread->watch.tid = thread->tid;
    thread->watch.cpu_time = cpu_time;

    struct sample sample = {.type = RECORD_BLOCKED, .segment = segment, .thread = thread};
    enum sight sight = read_registers(thread, &sample.registers);
    if (sight == IS_HIDDEN)
        agent_report("blocked threads have no stacks, because /proc/self/task is closed to the process, as it is after "
                     "a change of user; start the app as the user that it runs as");
    if (sight == IS_HIDDEN || (sight == IS_BLOCKED && !capture(&sample))) {
        if (sight == IS_BLOCKED)
            thread->watch.cpu_time = -1; /* so that it is tried again */
        stack.frames[0] = frame_marker(MARKER_NO_STACK);
        stack.depth = 1;
    }
    /* If it ran meanwhile, the stack may be torn. */
    bool blocked = sight != IS_RUNNING && agent_clock(thread_cpu_clock(thread)) == cpu_time;
    record(segment, thread, blocked ? RECORD_BLOCKED : RECORD_RUNNING, now);
}

void wall_stop(struct segment *segment) {
    if (!watching)
        return;
    watching = false;
    int64_t now = agent_clock(CLOCK_MONOTONIC);
    segment->header.watched_until = now;
    for (unsigned index = 0; index < threads_ever() && agent_open_types() & PROFILE_THREAD_STATE_TYPES; index++)
        record(segment, thread_at(index), RECORD_ENDED, now);
}

int64_t wall_look(struct segment *segment) {
    if (!(agent_open_types() & PROFILE_THREAD_STATE_TYPES)) {
        wall_stop(segment);
        return -1;
    }
    bool was_watching = watching, afresh = window != agent_control->opened;
    window = agent_control->opened;
    watching = true;
    int64_t now = agent_clock(CLOCK_MONOTONIC), work = -agent_clock(CLOCK_THREAD_CPUTIME_ID);
    for (unsigned index = 0; index < threads_ever(); index++) {
        struct thread *thread = thread_at(index);
        if (!thread->watch.tid || !was_watching)
            thread->watch = (struct watch){.state = RECORD_ENDED};
        else if (afresh && thread->watch.state != RECORD_ENDED)
            thread->watch.state = RECORD_TYPE_COUNT; /* unlike any, so that the new window is told too */
        if (thread_hold(thread)) {
            look_at(segment, thread, now);
            thread_let_go(thread);
        } else {
            record(segment, thread, RECORD_ENDED, now);
        }
    }
    segment->header.watched_until = now;
    work += agent_clock(CLOCK_THREAD_CPUTIME_ID);

    jitter = jitter * 6364136223846793005U + 1442695040888963407U;
    rested_at = (rested_at > now - BURST_NS ? rested_at : now - BURST_NS) + work * REST_PER_WORK;
    int64_t period = rested_at - now;
    period = period < SHORTEST_PERIOD_NS ? SHORTEST_PERIOD_NS : period > LONGEST_PERIOD_NS ? LONGEST_PERIOD_NS : period;
    return period + (int64_t)((jitter >> 33) % SHORTEST_PERIOD_NS);
}
