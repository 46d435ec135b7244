/* stand_down.h: ends the agent's work in a process that goes on. */
#pragma once

#pragma GCC visibility push(hidden)

/* When this returns the agent has no thread, timer or signal left, and makes no more system calls. `reason` goes to
 * `status`, and must last. */
void stand_down(const char *reason);
/* The same, and it gives its memory back if no other thread could be using it. */
void stand_down_and_leave(const char *reason);

#pragma GCC visibility pop
