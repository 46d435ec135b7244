/* lock.h: a mutex that no app can interpose. Start from {0}. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "agent/arch/system.h"

enum lock_state { LOCK_FREE, LOCK_HELD, LOCK_WAITED_FOR };

struct lock {
    _Atomic uint32_t state;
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
    lock_is_held = true; /* already, for a handler that interrupts the taking */
    uint32_t unheld = LOCK_FREE;
    bool is_taken = atomic_compare_exchange_strong(&lock->state, &unheld, LOCK_HELD) || lock_wait(lock);
    lock_is_held = is_taken;
    return is_taken;
}

static inline void lock_release(struct lock *lock) {
    if (atomic_exchange(&lock->state, LOCK_FREE) == LOCK_WAITED_FOR)
        futex_wake(&lock->state);
    lock_is_held = false;
}
