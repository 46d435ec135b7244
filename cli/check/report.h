/* report.h: the formats of `podprof check`. Each gathers verdicts in a report, and then writes it whole. */
#pragma once

#include "cli/check/verdicts.h"
#include "cli/columns.h"

/* Start from {0}. */
struct report {
    bool is_all_enabled;
    size_t count, denied, skipped, left_out; /* verdicts, without the one that is being added */
    struct buffer body;
    struct columns table, notes;
};

struct report_format {
    const char *name;
    void (*add)(struct report *report, const struct verdict *verdict);
    void (*finish)(const struct report *report, struct buffer *out);
};

extern const struct report_format table_report, json_report, sarif_report, junit_report;
