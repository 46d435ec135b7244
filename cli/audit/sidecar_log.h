/* sidecar_log.h: tells from the end of a sidecar's log whether it delivers. No I/O, and no clock. */
#pragma once

#include "webhook/decisions/offline/coverage.h"

enum { SIDECAR_LOG_LINES = 500 };

/* `containers` is the list in the sidecar's settings, and `now` is by clock_calendar. Appends the reason, unless the
 * answer is DELIVERY_YES. */
enum delivery sidecar_log_judge(const char *log, const cJSON *containers, int64_t now, struct buffer *reason);
