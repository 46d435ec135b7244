/* metrics.h: writes Prometheus's text format. The numbers stay with the modules that count them. */
#pragma once

#include <stdint.h>

#include "common/buffer.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"
#define METRIC_LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* `kind` is "counter" or "gauge". */
void metrics_describe(struct buffer *out, const char *name, const char *kind, const char *help);
/* `labels` is NULL, or names and values in turn with a NULL after them. */
void metrics_value(struct buffer *out, const char *name, const char *const *labels, double value);
/* Both at once, for a metric with no labels. */
void metrics_single(struct buffer *out, const char *name, const char *kind, const char *help, double value);

enum { LATENCY_BUCKETS = 10 };
/* A histogram of durations, from 100 microseconds to 5 seconds. Start from {0}. */
struct latency {
    uint64_t buckets[LATENCY_BUCKETS], count;
    double seconds;
};
void latency_observe(struct latency *latency, int64_t nanoseconds);
void metrics_latency(struct buffer *out, const char *name, const char *help, const struct latency *latency);
