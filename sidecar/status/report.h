/* report.h: describes the pipeline as JSON, for `podprof-sidecar status`. The pipeline may be one that never opened,
 * with only its config and health set. */
#pragma once

#include "sidecar/pipeline.h"

void report_status(const struct pipeline *pipeline, unsigned worker_restarts, struct buffer *out);

/* A list with each container's names, and what the profiler says of it. The caller deletes it; it may be NULL. */
cJSON *report_containers(const struct pipeline *pipeline);
/* Adds to each container what is logged where it happens: its fuse, and the expected profiles that did not come. */
void report_logged_problems(const struct pipeline *pipeline, cJSON *containers);
