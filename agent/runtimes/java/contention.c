#include "agent/runtimes/java/contention.h"

#include "agent/core/link.h"
#include "agent/core/room.h"
#include "agent/runtimes/java/threads.h"
#include "agent/runtimes/java/walk.h"
#include "agent/samplers/contention.h"

enum { FRAMES_TO_TELL_A_LOCK = 8, MAX_WAITS = 4 * MAX_THREADS };

static void record_wait(struct segment *segment, int64_t waited) {
    locks_push_wait(java_stack_of_caller(segment, STACK_MAX_DEPTH), waited);
}

/* ---- Monitors ---- */

/* From Java 24 a virtual thread may get its monitor on another carrier, so a wait is kept under the thread's Java id.
 * JVMTI's own storage for a thread would hold up every other virtual thread while it is set. */
struct wait {
    _Atomic uint64_t waiter;
    _Atomic int64_t since;
};
LARGE_TABLE(struct wait, waits, MAX_WAITS);

static uint64_t waiter_now(void) {
    if (!thread_self)
        return 0;
    if (java_layout.running_id == ABSENT)
        return thread_self->index + 1U;
    uintptr_t record = java_thread_of(&(struct prober){0}, thread_self);
    return record ? word_at(record + java_layout.running_id) : 0;
}

static void on_monitor_wanted(jvmti_env *jvmti, jni_env *env, void *thread, void *object) {
    (void)jvmti, (void)env, (void)thread, (void)object;
    uint64_t waiter = locks_are_timed() ? waiter_now() : 0;
    if (!waiter)
        return;
    struct wait *wait = &waits[waiter % MAX_WAITS];
    uint64_t holder = 0;
    if (atomic_compare_exchange_strong(&wait->waiter, &holder, waiter) || holder == waiter)
        wait->since = agent_clock(CLOCK_MONOTONIC);
    else
        agent_report("contention is short of the truth: too many virtual threads waited for monitors at once");
}

static void on_monitor_entered(jvmti_env *jvmti, jni_env *env, void *thread, void *object) {
    (void)jvmti, (void)env, (void)thread, (void)object;
    uint64_t waiter = waiter_now();
    struct wait *wait = &waits[waiter % MAX_WAITS];
    if (!waiter || wait->waiter != waiter)
        return;
    int64_t waited = agent_clock(CLOCK_MONOTONIC) - wait->since;
    wait->waiter = 0;
    struct segment *segment = agent_segment();
    if (segment && locks_are_timed() && locks_choose_wait(waited))
        record_wait(segment, waited);
}

void java_watch_monitors(jvmti_env *jvmti, struct jvmti_callbacks *callbacks) {
    if (!jvmti_add_capability(jvmti, CAN_SEE_MONITORS)) {
        agent_report("contention lacks synchronized blocks, because this JVM gives no monitor events");
        return;
    }
    callbacks->of[EVENT_MONITOR_CONTENDED_ENTER - EVENT_FIRST] = on_monitor_wanted;
    callbacks->of[EVENT_MONITOR_CONTENDED_ENTERED - EVENT_FIRST] = on_monitor_entered;
}

/* ---- Locks. A thread parks on a condition variable, and its stack tells a lock from an idle wait. ---- */

#define LOCKS "java.util.concurrent.locks."

/* Conditions, latches and semaphores park through the same package, but through no lock's class. */
static bool is_stack_of_lock(const struct segment *segment, const struct stack *stack) {
    if (!java_frame_begins(segment, stack->frames[0], "jdk.internal.misc.Unsafe.park") &&
        !java_frame_begins(segment, stack->frames[0], "sun.misc.Unsafe.park"))
        return false;
    for (unsigned i = 1; i < stack->depth && java_frame_begins(segment, stack->frames[i], LOCKS); i++)
        if (java_frame_begins(segment, stack->frames[i], LOCKS "Reentrant") ||
            java_frame_begins(segment, stack->frames[i], LOCKS "StampedLock"))
            return true;
    return false;
}

static bool is_parked_for_lock(struct segment *segment) {
    const struct stack *stack = java_stack_of_caller(segment, FRAMES_TO_TELL_A_LOCK);
    if (!stack)
        return false;
    bool is_lock = is_stack_of_lock(segment, stack);
    stack_done();
    return is_lock;
}

typedef int wait_function(void *condition, void *mutex, const void *deadline);
static wait_function *next_wait, *next_timed_wait;

__attribute__((noinline)) static int timed(void *condition, void *mutex, const void *deadline, wait_function *next) {
    int64_t since = agent_clock(CLOCK_MONOTONIC);
    int result = next(condition, mutex, deadline);
    int64_t waited = agent_clock(CLOCK_MONOTONIC) - since;
    struct segment *segment = agent_segment();
    if (segment && locks_are_timed() && locks_choose_wait(waited) && is_parked_for_lock(segment))
        record_wait(segment, waited);
    return result;
}

static int on_wait(void *condition, void *mutex, const void *unused) {
    return locks_are_timed() ? timed(condition, mutex, unused, next_wait) : next_wait(condition, mutex, unused);
}

static int on_timed_wait(void *condition, void *mutex, const void *deadline) {
    return locks_are_timed() ? timed(condition, mutex, deadline, next_timed_wait)
                             : next_timed_wait(condition, mutex, deadline);
}

void java_watch_parking(const void *vm_code) {
    next_wait = link_find_next("pthread_cond_wait");
    next_timed_wait = link_find_next("pthread_cond_timedwait");
    const struct link_redirect redirects[] = {{"pthread_cond_wait", next_wait, on_wait, vm_code},
                                              {"pthread_cond_timedwait", next_timed_wait, on_timed_wait, vm_code}};
    link_redirect(redirects, LENGTH_OF(redirects));
}
