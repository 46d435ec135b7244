/* lock.h: a mutex that no app can interpose. Start from {0}. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "agent/arch/system.h"

struct lock {
    _Atomic uint32_t state; /* 0 free, 1 held, 2 held and waited for */
    _Atomic bool abandoned;
};

/* A thread holds one lock at most. */
extern __thread bool lock_is_held __attribute__((visibility("hidden")));

__attribute__((visibility("hidden"))) bool lock_wait(struct lock *lock);

/* False if this thread is already inside a lock, as when a signal handler has interrupted it. False for ever once a
 * holder has kept it for two seconds: the app may have suspended that thread, or jumped out of our code. */
static inline bool lock_take(struct lock *lock) {
    if (lock_is_held || lock->abandoned)
        return false;
    lock_is_held = true;
    uint32_t unheld = 0;
    return lock_is_held = atomic_compare_exchange_strong(&lock->state, &unheld, 1) || lock_wait(lock);
}

static inline void lock_release(struct lock *lock) {
    if (atomic_exchange(&lock->state, 0) == 2)
        futex_wake(&lock->state);
    lock_is_held = false;
}
