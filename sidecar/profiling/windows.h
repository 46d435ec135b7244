/* windows.h: takes a container's windows from open to closing to a finished profile, and empties the agents' rings
 * meanwhile. */
#pragma once

#include "sidecar/profiling/container.h"

MUST_USE bool windows_start(struct container *container, struct error *err);
void windows_release(struct container *container);

/* Keeps the promises of profiler_collect. */
MUST_USE bool windows_open(struct container *container, enum profile_type type, int64_t duration, profiler_done *done,
                           void *context, struct error *err);
/* Ending the windows takes two calls, so that all containers' agents can answer at once. */
void windows_begin_flush(struct container *container);
void windows_end_flush(struct container *container);
