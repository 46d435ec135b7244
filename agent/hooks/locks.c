/* The calls that take mutexes and rwlocks. In a contention window each first tries its lock, and times the wait if it
 * is busy. A condition variable takes its mutex back inside libc, past these hooks, so idle waits are never counted. */
#include <errno.h>
#include <pthread.h>
#include <threads.h>

#include "agent/core/fault.h"
#include "agent/hooks/hook.h"
#include "agent/samplers/contention.h"

/* After the lock may come a deadline, or a clock and a deadline. */
typedef int lock_function(void *lock, long b, long c);

DECLARE_NEXT(pthread_mutex_trylock, NULL);
DECLARE_NEXT(pthread_rwlock_tryrdlock, NULL);
DECLARE_NEXT(pthread_rwlock_trywrlock, NULL);
DECLARE_NEXT(mtx_trylock, NULL);

/* glibc's trylock leaves a robust mutex locked for ever when it answers ENOTRECOVERABLE, so that kind is only looked
 * at. musl's mutex has a zero where glibc's has its kind. */
FOLLOWS_ARGUMENT static bool is_robust(const pthread_mutex_t *mutex) {
    enum { GLIBC_ROBUST = 16 };
    return mutex->__data.__kind & GLIBC_ROBUST;
}

static bool looks_free(const pthread_mutex_t *mutex) {
    return !__atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED);
}

static inline int call(const struct next *next, void *lock, long b, long c) {
    return ((lock_function *)next->function)(lock, b, c);
}

__attribute__((noinline)) static int timed(void *lock, long b, long c, struct next *take, struct next *try) {
    if (try == &next_pthread_mutex_trylock && is_robust(lock)) {
        if (looks_free(lock))
            return call(take, lock, b, c);
    } else if (try->function) {
        int busy = try == &next_mtx_trylock ? thrd_busy : EBUSY;
        int answer = call(try, lock, 0, 0);
        if (answer != busy)
            return answer; /* any other, such as EOWNERDEAD, is the one that the wait would have given */
    }
    int64_t since = agent_clock(CLOCK_MONOTONIC);
    int result = call(take, lock, b, c);
    locks_record_wait(since, 0);
    return result;
}

#define LOCK_HOOK(name, try)                                                                                           \
    static int first_##name(void *lock, long b, long c);                                                               \
    DECLARE_NEXT(name, first_##name);                                                                                  \
    static int first_##name(void *lock, long b, long c) {                                                              \
        return ((lock_function *)next_find(&next_##name))(lock, b, c);                                                 \
    }                                                                                                                  \
    EXPORT(FOR_LOCKS int, name, void *lock, long b, long c) {                                                          \
        return locks_are_timed() ? timed(lock, b, c, &next_##name, &next_##try) : call(&next_##name, lock, b, c);      \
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
