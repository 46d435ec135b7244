/* helper.h: the agent's one thread, for what no other can do: it serves the samplers' `look` and the runtime's `tend`.
 * It exists only in a process that has made a second thread itself, sleeps until the sidecar rings or one of those
 * asks, and never keeps the process alive. These leave errno alone. */
#pragma once

#include <stdbool.h>

#pragma GCC visibility push(hidden)

/* The app has made a thread. Starts the helper, if the process has a use for it and may have it. */
void helper_resume(void);
/* Ends it, waits until it has gone, and keeps it away until helper_come_back. These two nest. */
void helper_step_aside(void);
void helper_come_back(void);
/* Ends it for good, in this process and its forks. `reason` goes to `status`. */
void helper_give_way(const char *reason);
/* The app could not make a thread or a process. True if the helper has made way, so that it is worth another try. */
bool helper_give_up_place(void);
/* For the helper itself. False if it shares the app's descriptors, whose numbers it must then leave alone. */
bool helper_may_open_files(void);
/* In the child, which has none. */
void helper_forked(void);

bool helper_is_running(void);
/* A thread of the app's is waiting for that, so long work must be given up. */
bool helper_must_end(void);

#pragma GCC visibility pop
