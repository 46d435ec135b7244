/* finding_counts.h: how many findings admission has met in each namespace. Start from {0}. */
#pragma once

#include "common/table.h"
#include "webhook/decisions/policy/judge.h"

enum { FINDING_COUNTS_MAX_NAMESPACES = 1000 };

struct finding_counts {
    struct table by_namespace;
    uint64_t
        elsewhere[FINDING_COUNT]; /* past the limit; these series have no namespace, and are there from the start */
};

void finding_counts_add(struct finding_counts *counts, const char *namespace, const unsigned findings[FINDING_COUNT]);
void finding_counts_metrics(const struct finding_counts *counts, struct buffer *out);
void finding_counts_release(struct finding_counts *counts);
