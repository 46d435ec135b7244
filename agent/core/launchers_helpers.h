/* launchers_helpers.h: the agent's dealings with the launcher's helper processes, which an app should not meet. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#pragma GCC visibility push(hidden)

/* Whether one is at work in this container. */
bool helpers_are_present(void);

/* As the agent starts: ends the one that sampled this process's last program, before the app can notice. */
void helpers_dismiss_own(void);

/* The rest is for PID 1, to which they fall as they end. In any other process these do nothing. */

/* Reaps those that have ended, as far as no zombie of the app's stands before them. */
void helpers_reap(void);
/* Whether a wait for any child, with these options, should pass over one that this signal killed, and wait again. */
bool helpers_hide_end(int signal, int options);

#pragma GCC visibility pop
