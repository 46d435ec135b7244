#include "cli/audit/tables.h"

#include "cli/columns.h"

static const struct {
    enum audit_topic topic;
    const char *title;
} sections[] = {
    {AUDIT_FINDINGS, "Findings"},
    {AUDIT_BLOCKED, "Opted in, but their pods are refused"},
    {AUDIT_NOT_INJECTED, "Opted in, but not injected"},
    {AUDIT_NOT_DELIVERING, "Injected, but not delivering"},
    {AUDIT_NOT_RUNNING, "Injected, but not running"},
    {AUDIT_UNKNOWN, "Not known to deliver"},
    {AUDIT_OUTDATED, "Outdated sidecars"},
    {AUDIT_EXCEPTIONS, "Exceptions that end soon"},
    {AUDIT_SHARED_SERVICES, "Service names that workloads share"},
    {AUDIT_BUDGETS, "Version budgets, counting running pods"},
};

static void append_table(const char *title, const struct columns *table, struct buffer *out) {
    buffer_printf(out, "%s\n", title);
    columns_append(table, out);
    buffer_append_text(out, "\n");
}

static void append_section(const struct audit *audit, enum audit_topic topic, const char *title, struct buffer *out) {
    AUTO(columns_release) struct columns table = {0};
    const cJSON *items = json_get(audit->report, audit_topic_keys[topic]), *item;
    cJSON_ArrayForEach (item, items) {
        AUTO(buffer_release) struct buffer message = {0};
        double pods = json_number(item, "pods", 0);
        if (pods > 0)
            buffer_printf(&message, "%.0f pod%s: ", pods, pods == 1 ? "" : "s");
        out->failed |= !buffer_append_text(&message, json_text(item, "message", ""));
        const char *const *cells =
            WORDS(json_text(item, "namespace", ""), json_text(item, "name", ""), buffer_text(&message));
        bool has_namespace = topic != AUDIT_SHARED_SERVICES && topic != AUDIT_EXCEPTIONS;
        columns_add_row(&table, has_namespace ? cells : cells + 1);
    }
    if (table.cells.length)
        append_table(title, &table, out);
}

static void add_counts(struct columns *table, const char *name, const double *counts) {
    char numbers[COVERAGE_COUNT][24];
    const char *cells[1 + COVERAGE_COUNT + 1] = {name};
    for (int count = 0; count < COVERAGE_COUNT; count++) {
        snprintf(numbers[count], sizeof numbers[count], "%.0f", counts[count]);
        cells[1 + count] = numbers[count];
    }
    columns_add_row(table, cells);
}

static void append_coverage(const struct audit *audit, struct buffer *out) {
    AUTO(columns_release) struct columns table = {0};
    columns_add_row(&table, WORDS("NAMESPACE", "PODS", "OPTED IN", "INJECTED", "DELIVERING", "NOT DELIVERING",
                                  "NOT RUNNING", "UNKNOWN", "BLOCKED"));
    double totals[COVERAGE_COUNT] = {0};
    const cJSON *items = json_get(audit->report, audit_topic_keys[AUDIT_COVERAGE]), *item;
    cJSON_ArrayForEach (item, items) {
        double counts[COVERAGE_COUNT];
        for (int count = 0; count < COVERAGE_COUNT; count++)
            totals[count] += counts[count] = json_number(item, coverage_keys[count], 0);
        add_counts(&table, json_text(item, "namespace", ""), counts);
    }
    if (cJSON_GetArraySize(items) != 1)
        add_counts(&table, "(all)", totals);
    append_table("Coverage", &table, out);
}

void audit_append_tables(const struct audit *audit, struct buffer *out) {
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        append_section(audit, sections[i].topic, sections[i].title, out);
    append_coverage(audit, out);
    buffer_printf(out, "Profiled pods: %zu. Problems: %zu.\n", audit->profiled_pods, audit->problems);
}
