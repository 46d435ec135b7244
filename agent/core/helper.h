/* helper.h: the agent's one thread, for what no other can do: it serves the samplers' `look` and the runtime's `tend`.
 * It exists only in a process that has made a second thread itself, sleeps until the sidecar rings or one of those
 * asks, and never keeps the process alive. These leave errno alone. */
#pragma once

#pragma GCC visibility push(hidden)

/* The app has made a thread. Starts the helper, if the process has a use for it and may have it. */
void helper_resume(void);
/* Ends it, waits until it has gone, and keeps it away until helper_come_back. These two nest. */
void helper_step_aside(void);
void helper_come_back(void);
/* In the child, which has none. */
void helper_forked(void);

#pragma GCC visibility pop
