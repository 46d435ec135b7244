/* report.h: describes the upload cycle, for `podprof-sidecar status`, for Prometheus and for the log. */
#pragma once

#include "sidecar/schedule/delivery.h"

/* `delivery` may be one that never opened, with only its config and health set. */
void report_status(const struct delivery *delivery, unsigned worker_restarts, struct buffer *out);
void report_metrics(const struct delivery *delivery, unsigned worker_restarts, struct buffer *out);

/* Logs each container's runtime and problems, where they differ from `known`, which it replaces. Start from NULL. */
void report_changes(const struct delivery *delivery, cJSON **known);
/* Logs what became of every profile. */
void report_totals(const struct delivery *delivery);
