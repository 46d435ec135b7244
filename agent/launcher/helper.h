/* helper.h: the process that the launcher leaves behind. It enrolls the app with the sidecar, sleeps until a CPU
 * window opens, and ends with the app. It makes one more like itself for each descendant that has no agent. */
#pragma once

#include <sys/types.h>

#define FOREIGN_PROGRAM "it is a program for another architecture or word size, which podprof cannot profile"

/* Makes the caller's child, which `wait` does not see, and which begins once the caller has exec'd. It keeps `seat`, a
 * descriptor or -1, open. Returns its id, or a negative errno. */
pid_t helper_start(const char *folder, int seat);

/* Tells the helper that the caller already has that a new program is coming. */
void helper_wake(pid_t pid);
