#include "webhook/server/finding_counts.h"

#include "common/metrics.h"

#define METRIC "podprof_findings_total"

static uint64_t *counts_of(struct finding_counts *counts, const char *namespace) {
    struct table *table = &counts->by_namespace;
    table->value_size = sizeof counts->elsewhere;
    size_t length = strlen(namespace);
    bool is_name = length && strspn(namespace, "abcdefghijklmnopqrstuvwxyz0123456789-") == length;
    uint32_t id = table_find(table, namespace, length);
    if (id == TABLE_NONE && is_name && table->count < FINDING_COUNTS_MAX_NAMESPACES)
        id = table_add(table, namespace, length, NULL);
    return id == TABLE_NONE ? counts->elsewhere : table_value(table, id);
}

void finding_counts_add(struct finding_counts *counts, const char *namespace, const unsigned findings[FINDING_COUNT]) {
    for (int finding = 0; finding < FINDING_COUNT; finding++)
        if (findings[finding])
            counts_of(counts, namespace)[finding] += findings[finding];
}

void finding_counts_metrics(const struct finding_counts *counts, struct buffer *out) {
    metrics_describe(out, METRIC, "counter", "Containers with a finding of the version policy.");
    for (int finding = 0; finding < FINDING_COUNT; finding++)
        metrics_value(out, METRIC, METRIC_LABELS("finding", finding_names[finding]),
                      (double)counts->elsewhere[finding]);
    for (uint32_t id = 0; id < counts->by_namespace.count; id++) {
        const char *namespace = table_key(&counts->by_namespace, id, NULL);
        const uint64_t *values = table_value(&counts->by_namespace, id);
        for (int finding = 0; finding < FINDING_COUNT; finding++)
            if (values[finding])
                metrics_value(out, METRIC, METRIC_LABELS("finding", finding_names[finding], "namespace", namespace),
                              (double)values[finding]);
    }
}

void finding_counts_release(struct finding_counts *counts) {
    table_release(&counts->by_namespace);
}
