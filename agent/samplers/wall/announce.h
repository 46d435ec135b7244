/* waits.h: wall time for a process with one thread, which must not be given a second. Before each call that may block
 * it writes its stack in the segment's header, where the sidecar samples it. */
#pragma once

#include "agent/core/agent.h"

#pragma GCC visibility push(hidden)

void waits_announce(bool announce);
/* For the signal handler: whether code at `sp` is inside an announced call. Ends one that a longjmp has left. */
bool waits_under_way(struct segment *segment, uintptr_t sp);

#pragma GCC visibility pop
