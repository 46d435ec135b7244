#include "agent/core/helper.h"

#include <errno.h>
#include <linux/close_range.h>
#include <pthread.h>
#include <sys/param.h>
#include <sys/prctl.h>

#include "agent/core/next.h"
#include "agent/core/room.h"
#include "agent/core/runtime.h"
#include "agent/core/sampler.h"
#include "agent/core/signals.h"

enum { STACK_BYTES = 512 * 1024, GUARD_BYTES = 64 * 1024, RETRY_NS = 1000 * 1000 * 1000, LINGER_NS = 20 * 1000 };

/* ABSENT <--> CHANGING <--> RUNNING. Only the thread that made it CHANGING may start or end the helper. */
enum state { ABSENT, CHANGING, RUNNING };

DECLARE_NEXT(pthread_create, NULL);
DECLARE_NEXT(pthread_join, NULL);
DECLARE_NEXT(sigfillset, NULL);
DECLARE_NEXT(pthread_attr_init, NULL);
DECLARE_NEXT(pthread_attr_setstack, NULL);
DECLARE_NEXT(pthread_setcancelstate, NULL);
DECLARE_NEXT(__pthread_get_minstack, NULL);
long __pthread_get_minstack(const pthread_attr_t *attributes);

static _Atomic uint32_t state, must_end;
static _Atomic int kept_away, helper_tid;
static bool has_own_descriptors, has_given_way;

/* The stack is ours, as one of libc's would be locked along with the app's, and kept after the helper has gone. */
static struct helper {
    pthread_t handle;
    char *stack;
    size_t stack_bytes;
} helper;

/* ---- On the helper. A negative delay or time means never. ---- */

static int64_t let_samplers_look(struct segment *segment) {
    int64_t delay = LOOK_NEVER;
    FOR_EACH_SAMPLER (each) {
        if ((*each)->look)
            delay = look_sooner(delay, (*each)->look(segment));
    }
    return delay;
}

/* Returns the delay until *due, which it moves on. */
static int64_t let_runtime_tend(int64_t *due, bool has_rung) {
    if (!runtime_now->tend)
        return LOOK_NEVER;
    int64_t now = agent_clock(CLOCK_MONOTONIC);
    if (has_rung || (*due >= 0 && now >= *due)) {
        int64_t rest = runtime_now->tend();
        *due = rest < 0 ? LOOK_NEVER : now + rest;
    }
    return *due < 0 ? LOOK_NEVER : *due - now;
}

/* Returns when the helper must end, or the process has another segment. */
static void serve(struct segment *segment) {
    int64_t tending_due = 0;
    uint32_t answered = 0;
    for (;;) {
        uint32_t doorbell = segment->header.doorbell;
        if (must_end || segment != agent_process.segment)
            return;
        int64_t until_look = let_samplers_look(segment);
        int64_t until_tending = let_runtime_tend(&tending_due, doorbell != answered);
        answered = doorbell;
        segment->header.answered = answered;
        futex_wait(&segment->header.doorbell, doorbell, look_sooner(until_look, until_tending));
    }
}

bool helper_may_open_files(void) {
    return has_own_descriptors;
}

static void *run(void *unused) {
    work_place = FAULT_IN_HELPER;
    fault_unblock(NULL);
    helper_tid = (int)system_call(SYS_gettid);
    system_call(SYS_prctl, PR_SET_NAME, "podprof");
    /* With a descriptor table of its own, its files can never take a number that the app is counting on. */
    has_own_descriptors = system_call(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE) == 0;
    while (!must_end) {
        agent_keep_in_touch();
        struct segment *segment = agent_process.segment;
        if (segment) {
            serve(segment);
            TELL_SAMPLERS(stop_looking, segment);
        } else {
            futex_wait(&must_end, false, RETRY_NS);
        }
    }
    return unused;
}

/* ---- On the app's threads ---- */

/* For as long as the state is CHANGING: a handler that forks or changes user would wait for its own thread. The helper
 * keeps this mask, as the app's signals must go to the app's threads. libc's own, with which it changes user, must
 * reach every one, and its sigfillset leaves them out. Returns the mask before. */
static uint64_t block_app_signals(void) {
    sigset_t apps = {0};
    LIBC(sigfillset)(&apps);
    return signals_set_mask(mask_of(&apps));
}

static void end_change(enum state now) {
    if (now == RUNNING)
        agent_set_flags(SEGMENT_WATCHED, 0);
    else
        agent_set_flags(0, SEGMENT_WATCHED);
    TELL_SAMPLERS(set_alone, now == ABSENT && threads_alive() == 1);
    state = now;
    futex_wake(&state);
}

static bool has_use(void) {
    FOR_EACH_SAMPLER (each) {
        if (agent_wants((*each)->helper_types))
            return true;
    }
    return runtime_now->tend && agent_is_on();
}

static bool create(void) {
    pthread_attr_t attributes;
    if (LIBC(pthread_attr_init)(&attributes) != 0)
        return false;
    /* glibc takes the app's thread-local variables out of the stack. musl adds them, and has no such function. */
    long taken = LIBC(__pthread_get_minstack)(&attributes);
    size_t bytes = GUARD_BYTES + STACK_BYTES + (taken > 0 ? roundup((size_t)taken, GUARD_BYTES) : 0);
    helper = (struct helper){.stack = room_map(bytes), .stack_bytes = bytes};
    if (!helper.stack)
        return false;
    system_call(SYS_mprotect, helper.stack, GUARD_BYTES, PROT_NONE);
    must_end = false;
    if (LIBC(pthread_attr_setstack)(&attributes, helper.stack + GUARD_BYTES, bytes - GUARD_BYTES) == 0 &&
        LIBC(pthread_create)(&helper.handle, &attributes, run, NULL) == 0)
        return true;
    room_unmap(helper.stack, bytes);
    return false;
}

/* Returns the state that follows. Unless it has just made a thread, a process that is back to one stays so. */
static enum state create_if_wanted(bool has_made_thread) {
    if (!has_use() || kept_away || !(has_made_thread || threads_alive() > 1))
        return ABSENT;
    if (create())
        return RUNNING;
    agent_report("blocked threads have no stacks, because the agent could not start its thread; "
                 "raise the limit on processes, or on address space");
    return ABSENT;
}

static void start(bool has_made_thread) {
    if (state != ABSENT)
        return;
    int saved_errno = errno;
    uint64_t mask = block_app_signals();
    uint32_t absent = ABSENT;
    if (atomic_compare_exchange_strong(&state, &absent, CHANGING))
        end_change(create_if_wanted(has_made_thread));
    signals_set_mask(mask);
    errno = saved_errno;
}

bool helper_must_end(void) {
    return must_end;
}

bool helper_is_running(void) {
    return state == RUNNING;
}

void helper_resume(void) {
    start(true);
}

void helper_come_back(void) {
    kept_away--;
    start(false);
}

/* Waits out another thread's change. False if there is no helper after that. */
static bool begin_ending(void) {
    for (;;) {
        uint32_t seen = RUNNING;
        if (atomic_compare_exchange_strong(&state, &seen, CHANGING))
            return true;
        if (seen == ABSENT)
            return false;
        futex_wait(&state, CHANGING, -1);
    }
}

/* Unlike pthread_join, this lasts until the thread has left the process's count. */
static void end_and_wait(void) {
    must_end = true;
    futex_wake(&must_end);
    if (agent_process.segment)
        segment_ring_doorbell(agent_process.segment);
    while (!helper_tid || system_call(SYS_tgkill, agent_process.pid, helper_tid, 0) == 0)
        futex_wait(&state, CHANGING, LINGER_NS);
    helper_tid = 0;
}

/* pthread_join is a cancellation point, which the app's call was not. */
static void join(struct helper ended) {
    int cancels = PTHREAD_CANCEL_ENABLE;
    LIBC(pthread_setcancelstate)(PTHREAD_CANCEL_DISABLE, &cancels);
    LIBC(pthread_join)(ended.handle, NULL);
    LIBC(pthread_setcancelstate)(cancels, &cancels);
    room_unmap(ended.stack, ended.stack_bytes);
}

void helper_step_aside(void) {
    kept_away++;
    if (state == ABSENT)
        return;
    uint64_t mask = block_app_signals();
    if (!begin_ending()) {
        signals_set_mask(mask);
        return;
    }
    int saved_errno = errno;
    end_and_wait();
    struct helper ended = helper; /* once the change is over, another thread may start a new helper */
    end_change(ABSENT);
    signals_set_mask(mask);
    join(ended);
    errno = saved_errno;
}

void helper_give_way(const char *reason) {
    if (threads_alive() > 1 || state != ABSENT)
        agent_report(reason);
    has_given_way = true;
    helper_step_aside();
}

bool helper_give_up_place(void) {
    if (state == ABSENT || !agent_is_on_and_ours())
        return false;
    helper_give_way("blocked threads have no stacks, because the app reached its limit on processes, and the agent's "
                    "thread made way; raise that limit");
    return true;
}

void helper_forked(void) {
    if (state == RUNNING)
        room_unmap(helper.stack, helper.stack_bytes);
    state = ABSENT;
    kept_away = has_given_way;
    helper_tid = 0;
    TELL_SAMPLERS(set_alone, true);
}
