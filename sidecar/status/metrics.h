/* metrics.h: describes the pipeline for Prometheus. As in report.h, it may be one that never opened. */
#pragma once

#include "sidecar/pipeline.h"

void status_write_metrics(const struct pipeline *pipeline, unsigned worker_restarts, struct buffer *out);
