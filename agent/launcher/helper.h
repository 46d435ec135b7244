/* helper.h: the process that the launcher leaves behind. It enrolls the app with the sidecar, sleeps until a CPU
 * window opens, and ends with the app. It makes one more like itself for each descendant that has no agent. */
#pragma once

#include "agent/exec/helpers.h"

#define FOREIGN_PROGRAM "it is a program for another architecture or word size, which podprof cannot profile"
#define NO_SEAT "the launcher samples at most 16 static or Go processes of a container at a time"
_Static_assert(MOST_HELPERS == 16, "the sentence has the number");

/* Makes the caller's child, which `wait` does not see, and which begins once the caller has exec'd. It keeps `seat`, a
 * descriptor or -1, open. Returns its id, or a negative errno. */
pid_t helper_start(const char *folder, int seat);

/* Tells the helper that the caller already has that a new program is coming. */
void helper_wake(pid_t pid);
