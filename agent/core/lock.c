#include "agent/core/lock.h"

#include <errno.h>

__thread bool lock_is_held;

bool lock_wait(struct lock *lock) {
    /* Counted in steps, so that a stop of the whole process is only one. */
    enum { STEP_NS = 50 * 1000 * 1000, STEPS = 40 };
    for (unsigned timeouts = 0; atomic_exchange(&lock->state, 2) != 0;) {
        if (futex_wait(&lock->state, 2, STEP_NS) == -ETIMEDOUT && ++timeouts == STEPS)
            lock->abandoned = true;
        if (lock->abandoned)
            return false;
    }
    return true;
}
