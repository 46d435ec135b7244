/* sight.h: asks the kernel, through /proc, where another of the process's threads is. It takes a descriptor for a
 * moment, so it is for the helper alone. */
#pragma once

#include "agent/unwind/unwind.h"

enum sight { IS_RUNNING, IS_BLOCKED, IS_HIDDEN };

/* For IS_BLOCKED, sets the pc and sp of *registers. */
__attribute__((visibility("hidden"))) enum sight sight_of_thread(int tid, struct registers *registers);
