/* journal.h: tells the log what has changed in the containers, and at the end what became of the profiles. */
#pragma once

#include "sidecar/pipeline.h"

/* Logs each container's runtime and problems, where they differ from `known`, which it replaces. Start from NULL. */
void journal_log_changes(const struct pipeline *pipeline, cJSON **known);
void journal_log_totals(const struct pipeline *pipeline);
