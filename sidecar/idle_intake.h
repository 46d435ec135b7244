/* idle_intake.h: stands in for the profiler in a worker that cannot work. It switches the agents off, as nobody would
 * read their samples or see them die, and lets go of each process that has called, whose segment the supervisor holds.
 */
#pragma once

#include <event2/event.h>

#include "sidecar/config.h"

/* The caller frees the event. NULL if there is no memory. */
MUST_USE struct event *idle_intake_start(struct event_base *loop, const struct sidecar_config *config, int intake_fd);
