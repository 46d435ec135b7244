/* announce.h: wall time for a process with one thread, which must not be given a second. Before each call that may
 * block it writes its stack in the segment's header, where the sidecar samples it. Signal-safe. */
#pragma once

#include "agent/core/waiting.h"

#pragma GCC visibility push(hidden)

/* Waits are announced from now on if the process is alone, and a type needs them. */
void announce_waits_if(bool is_alone);

static inline bool waits_are_announced(void) {
    return waiting.is_announced;
}

/* Announces that the calling function is about to wait in `call`, a name that must last. Returns the segment in which
 * to end the wait with wait_close, or NULL. */
struct segment *announce_wait(const char *call);

#pragma GCC visibility pop
