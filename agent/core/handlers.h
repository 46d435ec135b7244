/* handlers.h: lets the agent hear that one of the app's signal handlers is about to run, or that a fault is about to
 * end the process. Signal-safe.
 *
 * The kernel is given a stand-in for each of the app's handlers, with the app's own flags and mask. The stand-in jumps
 * to the handler and leaves no frame. It stands for that one function for good, so code that gets past the hooks, and
 * saves, chains or restores a stand-in, still has the handler that it meant. */
#pragma once

#include "agent/core/fault.h"

#pragma GCC visibility push(hidden)

typedef void signal_handler(int signal, siginfo_t *info, void *context);

/* What the app's handlers have done on this thread. */
extern __thread uint64_t handlers_begun; /* the signals whose handlers have begun since this was last cleared */
extern __thread bool handler_made_eintr; /* so the app has met an EINTR of its own */
extern __thread bool handler_has_run;    /* since the start or a fork, so the thread may be inside one */

/* Needs no libc and no look-up, so that it can come before all else. */
void handlers_start(void);
/* From now on, a fault for which the app has no handler is not heard. */
void handlers_leave_defaults(void);
/* That, and no new stand-ins. Those that are there stay, as they make no system call. */
void handlers_stop(void);

/* Turns the app's action into the one to install, and an installed one back into the app's. */
void handlers_wrap(int signal, struct sigaction *action);
void handlers_unwrap(struct sigaction *action);
/* Wraps whatever the signal has now, after a call of libc's that installed it. */
void handlers_adopt(int signal);
/* Whether every handler that the app has is one that we hear of. It takes a system call for each signal. */
bool handlers_are_all_heard(void);

#pragma GCC visibility pop
