/* pacing.h: how often the sidecar looks at a container while a window is open. Times are nanoseconds. */
#pragma once

#include "common/clock.h"
#include "contract/protocol.h"

#define PACING_FIRST_DRAIN (20 * MILLISECOND)

/* The time until the rings are next emptied: as long as it can be while none fills. `fullest` is the most words that
 * one ring held after the last `period`; `open` is the types with a window open. */
int64_t pacing_next_drain(int64_t period, size_t fullest, unsigned open);
/* The time until the next look at processes that have no helper thread, after a look that cost `work` of CPU time. */
int64_t pacing_next_look(int64_t work, int64_t now);
