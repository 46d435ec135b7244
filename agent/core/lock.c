#include "agent/core/lock.h"

#include <errno.h>

__thread bool lock_is_held;

bool lock_wait(struct lock *lock) {
    /* Counted in steps, so that a stop of the whole process is only one. */
    enum { STEP_NS = 50 * 1000 * 1000, STEPS = 40 };
    unsigned timeouts = 0;
    while (atomic_exchange(&lock->state, LOCK_WAITED_FOR) != LOCK_FREE) {
        if (futex_wait(&lock->state, LOCK_WAITED_FOR, STEP_NS) == -ETIMEDOUT)
            timeouts++;
        if (timeouts == STEPS)
            lock->abandoned = true;
        if (lock->abandoned)
            return false;
    }
    return true;
}
