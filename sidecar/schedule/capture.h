/* capture.h: takes the profiles that podprof.dev/capture asks for, at once. Meanwhile the schedule leaves those types
 * alone. They are uploaded like any others. Its folder of the volume outlasts the worker, so no value is obeyed twice:
 *
 *     capture/report.json            the last capture, as the status shows it
 *     capture/kept/CONTAINER/TYPE    copies, if they were asked for */
#pragma once

#include "sidecar/schedule/schedule.h"

struct capture;

/* Keeps the pointers. */
MUST_USE struct capture *capture_new(struct schedule_context *context, const struct queue *queue, struct error *err);
/* After the profiler, which may still hold its windows. Takes NULL. */
void capture_free(struct capture *capture);

/* Call it every few seconds with the annotation's value, or "". Any change ends a capture that is under way. */
void capture_follow(struct capture *capture, const char *value);
/* Adds "capture" to a status object. Takes NULL, for a sidecar that profiles nothing. */
void capture_describe(const struct capture *capture, cJSON *status);

/* For another process than the worker. `name` is CONTAINER/TYPE. */
MUST_USE bool capture_read_kept(const char *volume, const char *name, struct buffer *out, struct error *err);
