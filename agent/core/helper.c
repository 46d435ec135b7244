#include "agent/core/helper.h"

#include <errno.h>
#include <linux/close_range.h>
#include <pthread.h>
#include <sys/prctl.h>

#include "agent/core/runtime.h"
#include "agent/core/signals.h"
#include "agent/hooks/hook.h"
#include "agent/samplers/wall/announce.h"
#include "agent/samplers/wall/wall.h"

enum { STACK_BYTES = 512 * 1024, RETRY_NS = 1000 * 1000 * 1000, LINGER_NS = 20 * 1000 };
enum state { ABSENT, CHANGING, RUNNING };

DECLARE_NEXT(pthread_create, NULL);
DECLARE_NEXT(pthread_join, NULL);
DECLARE_NEXT(sigfillset, NULL);
DECLARE_NEXT(pthread_attr_init, NULL);
DECLARE_NEXT(pthread_attr_setstacksize, NULL);
DECLARE_NEXT(pthread_setcancelstate, NULL);
DECLARE_NEXT(__pthread_get_minstack, NULL);
long __pthread_get_minstack(const pthread_attr_t *attributes);
#define CALL(name, ...)                                                                                                \
    ((__typeof__(&(name)))(next_##name.function ? next_##name.function : hook_resolve(&next_##name)))(__VA_ARGS__)

static _Atomic uint32_t state, must_end;
static _Atomic int kept_away, helper_tid;
static pthread_t handle;

static int64_t sooner(int64_t a, int64_t b) {
    return a < 0 || (b >= 0 && b < a) ? b : a;
}

static void serve(struct segment *segment) {
    int64_t tend_at = 0;
    for (uint32_t tended = 0;;) {
        uint32_t doorbell = segment->header.doorbell;
        if (must_end || segment != agent_process.segment)
            return;
        int64_t delay = wall_look(segment), now = agent_clock(CLOCK_MONOTONIC);
        if (runtime_now->tend && (doorbell != tended || (tend_at >= 0 && now >= tend_at))) {
            int64_t rest = runtime_now->tend();
            tend_at = rest < 0 ? -1 : now + rest;
        }
        if (runtime_now->tend && tend_at >= 0)
            delay = sooner(delay, tend_at - now);
        segment->header.answered = doorbell;
        tended = doorbell;
        futex_wait(&segment->header.doorbell, doorbell, delay);
    }
}

static void *run(void *unused) {
    helper_tid = (int)system_call(SYS_gettid);
    system_call(SYS_prctl, PR_SET_NAME, "podprof");
    /* With a descriptor table of its own, its files can never take a number that the app is counting on. */
    system_call(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE);
    while (!must_end) {
        agent_keep_in_touch();
        struct segment *segment = agent_process.segment;
        if (segment) {
            serve(segment);
            wall_stop(segment);
        } else {
            futex_wait(&must_end, false, RETRY_NS);
        }
    }
    return unused;
}

/* For as long as the state is CHANGING: a handler that forks or changes user would wait for its own thread. The helper
 * keeps this mask, as the app's signals must go to the app's threads. libc's own, with which it changes user, must
 * reach every one. Returns the mask before. */
static uint64_t block_app_signals(void) {
    union {
        sigset_t set;
        uint64_t word;
    } apps = {0};
    CALL(sigfillset, &apps.set);
    return signals_set_mask(apps.word);
}

static bool create(void) {
    pthread_attr_t attributes;
    if (CALL(pthread_attr_init, &attributes) != 0)
        return false;
    /* glibc takes the app's thread-local variables out of the stack. musl adds them, and has no such function. */
    long taken = CALL(__pthread_get_minstack, &attributes);
    must_end = false;
    return CALL(pthread_attr_setstacksize, &attributes, STACK_BYTES + (taken > 0 ? (size_t)taken : 0)) == 0 &&
           CALL(pthread_create, &handle, &attributes, run, NULL) == 0;
}

static void settle(enum state now) {
    agent_set_flags(now == RUNNING ? SEGMENT_WATCHED : 0, now == RUNNING ? 0 : SEGMENT_WATCHED);
    waits_announce(now == ABSENT && threads_alive() == 1);
    state = now;
    futex_wake(&state);
}

/* Without force, a process that is back to one thread stays so. */
static void start(bool force) {
    if (state != ABSENT)
        return;
    uint64_t mask = block_app_signals();
    uint32_t absent = ABSENT;
    if (!atomic_compare_exchange_strong(&state, &absent, CHANGING)) {
        signals_set_mask(mask);
        return;
    }
    int saved_errno = errno;
    bool has_use = agent_control->wanted & PROFILE_THREAD_STATE_TYPES || (runtime_now->tend && agent_is_on());
    bool wanted = has_use && !kept_away && (force || threads_alive() > 1), created = wanted && create();
    if (wanted && !created)
        agent_report("blocked threads have no stacks, because the agent could not start its thread; "
                     "raise the limit on processes");
    settle(created ? RUNNING : ABSENT);
    signals_set_mask(mask);
    errno = saved_errno;
}

void helper_resume(void) {
    start(true);
}

void helper_come_back(void) {
    kept_away--;
    start(false);
}

void helper_step_aside(void) {
    kept_away++;
    if (state == ABSENT)
        return;
    uint64_t mask = block_app_signals();
    for (uint32_t seen = RUNNING; !atomic_compare_exchange_strong(&state, &seen, CHANGING); seen = RUNNING) {
        if (seen == ABSENT) {
            signals_set_mask(mask);
            return;
        }
        futex_wait(&state, CHANGING, -1);
    }
    int saved_errno = errno;
    must_end = true;
    futex_wake(&must_end);
    if (agent_process.segment)
        segment_ring_doorbell(agent_process.segment);
    /* Unlike pthread_join, this lasts until the thread has left the process's count. */
    while (!helper_tid || system_call(SYS_tgkill, agent_process.pid, helper_tid, 0) == 0)
        futex_wait(&state, CHANGING, LINGER_NS);
    helper_tid = 0;
    pthread_t ended = handle;
    settle(ABSENT);
    signals_set_mask(mask);
    int cancels = PTHREAD_CANCEL_ENABLE;
    CALL(pthread_setcancelstate, PTHREAD_CANCEL_DISABLE, &cancels);
    CALL(pthread_join, ended, NULL);
    CALL(pthread_setcancelstate, cancels, &cancels);
    errno = saved_errno;
}

void helper_forked(void) {
    wall_forked();
    state = ABSENT;
    kept_away = helper_tid = 0;
    waits_announce(true);
}
