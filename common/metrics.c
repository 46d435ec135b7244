#include "common/metrics.h"

#include <inttypes.h>

static const double bucket_seconds[LATENCY_BUCKETS] = {0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 5};

void metrics_describe(struct buffer *out, const char *name, const char *kind, const char *help) {
    buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, kind);
}

void metrics_value(struct buffer *out, const char *name, const char *const *labels, double value) {
    buffer_append_text(out, name);
    for (size_t i = 0; labels && labels[i]; i += 2) {
        buffer_printf(out, "%c%s=\"", i ? ',' : '{', labels[i]);
        for (const char *at = labels[i + 1]; *at; at++) {
            if (*at == '\\' || *at == '"' || *at == '\n')
                buffer_append(out, "\\", 1);
            buffer_append(out, *at == '\n' ? "n" : at, 1);
        }
        buffer_append_text(out, labels[i + 2] ? "\"" : "\"}");
    }
    buffer_printf(out, " %.15g\n", value);
}

void metrics_single(struct buffer *out, const char *name, const char *kind, const char *help, double value) {
    metrics_describe(out, name, kind, help);
    metrics_value(out, name, NULL, value);
}

void latency_observe(struct latency *latency, int64_t nanoseconds) {
    double seconds = (double)nanoseconds / 1e9;
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        latency->buckets[i] += seconds <= bucket_seconds[i];
    latency->count++;
    latency->seconds += seconds;
}

void metrics_latency(struct buffer *out, const char *name, const char *help, const struct latency *latency) {
    metrics_describe(out, name, "histogram", help);
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        buffer_printf(out, "%s_bucket{le=\"%g\"} %" PRIu64 "\n", name, bucket_seconds[i], latency->buckets[i]);
    buffer_printf(out, "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, latency->count);
    buffer_printf(out, "%s_sum %.15g\n%s_count %" PRIu64 "\n", name, latency->seconds, name, latency->count);
}
