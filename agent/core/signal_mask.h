/* signal_mask.h: decides what a change of a thread's signal mask does to our signal. It makes no calls.
 *
 * Many programs block every signal in their worker threads without meaning anything by ours. There it stays open, or
 * those threads would have no samples. Where the app does mean it, it is blocked and the timer is held.
 *
 *              blocks everything                blocks it by name, or a real one comes
 *     OPEN  ----------------------->  PRETENDED  ------------------------------------->  BLOCKED
 *           <-----------------------             <-------------------------------------
 *                 unblocks it                     sets the whole mask to everything
 *
 * A thread also goes straight from OPEN to BLOCKED and back. If the app has a handler for it, it means it, so
 * blocking everything then leads to BLOCKED. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* Both are ignored by default, so one that outlives our handler kills nothing. A process with one thread that means
 * something by the first is left to it, and ours is the second from then on. */
enum { USUAL_SIGNAL = SIGURG, SPARE_SIGNAL = SIGWINCH };
extern int our_signal __attribute__((visibility("hidden")));

/* The kernel's mask is one word: the first of a sigset_t. */
#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))
#define OUR_SIGNAL_BIT SIGNAL_BIT(our_signal)

enum mask_state {
    MASK_OPEN,
    MASK_PRETENDED, /* open, though the app is told that it is blocked */
    MASK_BLOCKED,
};

enum mask_transition {
    MASK_UNCHANGED,
    MASK_TO_OPEN,
    MASK_TO_PRETENDED,
    MASK_TO_BLOCKED,
    MASK_STAYS_BLOCKED, /* the app adds everything to a mask in which it has blocked ours by name */
};

/* Only a set that was filled, not built up, has these two signals, which nobody names. */
static inline bool mask_is_everything(uint64_t mask) {
    return mask & SIGNAL_BIT(SIGSTKFLT) && mask & SIGNAL_BIT(SIGXFSZ);
}

/* `how` and `set` are those of a valid call to sigprocmask. */
static inline enum mask_transition mask_transition(enum mask_state now, int how, uint64_t set, bool app_has_handler) {
    if (!(set & OUR_SIGNAL_BIT))
        return how == SIG_SETMASK ? MASK_TO_OPEN : MASK_UNCHANGED;
    if (how == SIG_UNBLOCK)
        return MASK_TO_OPEN;
    if (app_has_handler || !mask_is_everything(set))
        return MASK_TO_BLOCKED;
    return now == MASK_BLOCKED && how == SIG_BLOCK ? MASK_STAYS_BLOCKED : MASK_TO_PRETENDED;
}
