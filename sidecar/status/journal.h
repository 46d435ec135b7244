/* journal.h: tells the log what has changed in the containers, whether profiles are delivered, and at the end what
 * became of them. */
#pragma once

#include "sidecar/pipeline.h"

/* Logs each container's runtime and problems, where they differ from `known`, which it replaces. Start from NULL. */
void journal_log_changes(const struct pipeline *pipeline, cJSON **known);

/* What was last logged of the sidecar's standing. Start from {0}. */
struct logged_standing {
    int64_t time;
    char message[1280];
};
/* Logs the line of contract/standing.h, if it is due. */
void journal_log_standing(const struct pipeline *pipeline, struct logged_standing *last);

void journal_log_totals(const struct pipeline *pipeline);
