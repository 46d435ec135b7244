/* helper.h: the agent's one thread, for what no other can do. It exists only in a process that has made a second
 * thread itself, sleeps until a window opens, and never keeps the process alive. These leave errno alone. */
#pragma once

#pragma GCC visibility push(hidden)

/* Starts it, if the process has a use for it and may have it. */
void helper_resume(void);
/* Ends it, and keeps it away until helper_come_back. */
void helper_step_aside(void);
void helper_come_back(void);
void helper_forked(void);

#pragma GCC visibility pop
