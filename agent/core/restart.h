/* restart.h: takes back an EINTR that only our signal caused. Signal-safe.
 *
 * A CPU timer fires on the way back from the kernel, so it seldom meets a call that is not finished. But io_uring_enter
 * runs timers while it waits, and a completion on a ring makes the kernel leave any other wait in order to start it
 * again. A handler that runs at that moment turns the restart into EINTR. */
#pragma once

#include "agent/core/handlers.h"

#pragma GCC visibility push(hidden)

extern __thread bool restart_is_asked_for;
extern __thread int restart_errno_before; /* the handler runs before libc has stored EINTR */

/* For our signal's handler, when it has run nothing of the app's. */
void restart_if_cut_short(ucontext_t *context);

/* For a hook, around a call that it can make again. */
static inline void restart_begin(void) {
    restart_is_asked_for = false;
}

/* After that call; if so, errno is as before it. It returns `on_eintr` when it is cut short: -1, or else the errno.
 * Once the app has had an EINTR of its own, this one might be as well, and a lost one can hang it. */
static inline bool restart_is_due(long result, int on_eintr) {
    if (LIKELY(!restart_is_asked_for) || handler_made_eintr)
        return false;
    if ((int)result != on_eintr || (on_eintr == -1 && errno != EINTR))
        return false;
    errno = restart_errno_before;
    return true;
}

#pragma GCC visibility pop
