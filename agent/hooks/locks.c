/* A condition variable takes its mutex back inside libc, past these hooks, so idle waits are never counted. */
#include "agent/samplers/contention.h"

#include <errno.h>
#include <pthread.h>
#include <threads.h>

#include "agent/core/thread.h"
#include "agent/hooks/hook.h"

/* A shorter wait is recorded by chance, and then weighs this much. */
enum { ALWAYS_RECORDED_NS = 200 * 1000 };

bool locks_choose_wait(int64_t waited) {
    return thread_self && (int64_t)(thread_random(thread_self) % ALWAYS_RECORDED_NS) < waited;
}

void locks_push_wait(const struct stack *stack, int64_t waited) {
    if (!stack)
        return;
    int64_t amount = waited > ALWAYS_RECORDED_NS ? waited : ALWAYS_RECORDED_NS;
    struct record record = {amount, (amount + waited / 2) / waited, thread_self->index, stack->depth, RECORD_CONTENTION,
                            0};
    segment_push(agent_process.segment, record, stack->frames);
    stack_done();
}

__attribute__((noinline)) void locks_record_wait(int64_t since, uint64_t leaf) {
    int64_t waited = agent_clock(CLOCK_MONOTONIC) - since;
    if (locks_choose_wait(waited))
        locks_push_wait(stack_of_hook(RECORD_CONTENTION, REGISTERS_OF_CALLER(), leaf), waited);
}

/* After the lock may come a deadline, or a clock and a deadline. */
typedef int lock_function(void *lock, long b, long c);

DECLARE_NEXT(pthread_mutex_trylock, NULL);
DECLARE_NEXT(pthread_rwlock_tryrdlock, NULL);
DECLARE_NEXT(pthread_rwlock_trywrlock, NULL);
DECLARE_NEXT(mtx_trylock, NULL);

/* glibc's trylock leaves a robust mutex locked for ever when it answers ENOTRECOVERABLE, so that kind is only looked
 * at. musl's mutex has a zero where glibc's has its kind. */
static bool is_robust(const pthread_mutex_t *mutex) {
    enum { GLIBC_ROBUST = 16 };
    return mutex->__data.__kind & GLIBC_ROBUST;
}

__attribute__((noinline)) static int timed(void *lock, long b, long c, struct next *take, struct next *try) {
    const pthread_mutex_t *robust = try == &next_pthread_mutex_trylock && is_robust(lock) ? lock : NULL;
    if (robust && !__atomic_load_n(&robust->__data.__lock, __ATOMIC_RELAXED))
        return ((lock_function *)take->function)(lock, b, c);
    /* Any other answer, such as EOWNERDEAD, is the one that the wait would have given. */
    int busy = try == &next_mtx_trylock ? thrd_busy : EBUSY;
    int result = try->function && !robust ? ((lock_function *)try->function)(lock, 0, 0) : busy;
    if (result != busy)
        return result;
    int64_t since = agent_clock(CLOCK_MONOTONIC);
    result = ((lock_function *)take->function)(lock, b, c);
    locks_record_wait(since, 0);
    return result;
}

#define LOCK_HOOK(name, try)                                                                                           \
    static int first_##name(void *lock, long b, long c);                                                               \
    DECLARE_NEXT(name, first_##name);                                                                                  \
    static int first_##name(void *lock, long b, long c) {                                                              \
        return ((lock_function *)hook_resolve(&next_##name))(lock, b, c);                                              \
    }                                                                                                                  \
    EXPORT(FOR_LOCKS int, name, void *lock, long b, long c) {                                                          \
        return locks_are_timed() ? timed(lock, b, c, &next_##name, &next_##try)                                        \
                                 : ((lock_function *)next_##name.function)(lock, b, c);                                \
    }
LOCK_HOOK(pthread_mutex_lock, pthread_mutex_trylock)
LOCK_HOOK(pthread_mutex_timedlock, pthread_mutex_trylock)
LOCK_HOOK(pthread_mutex_clocklock, pthread_mutex_trylock)
LOCK_HOOK(pthread_rwlock_rdlock, pthread_rwlock_tryrdlock)
LOCK_HOOK(pthread_rwlock_timedrdlock, pthread_rwlock_tryrdlock)
LOCK_HOOK(pthread_rwlock_clockrdlock, pthread_rwlock_tryrdlock)
LOCK_HOOK(pthread_rwlock_wrlock, pthread_rwlock_trywrlock)
LOCK_HOOK(pthread_rwlock_timedwrlock, pthread_rwlock_trywrlock)
LOCK_HOOK(pthread_rwlock_clockwrlock, pthread_rwlock_trywrlock)
LOCK_HOOK(mtx_lock, mtx_trylock)
LOCK_HOOK(mtx_timedlock, mtx_trylock)
