/* coverage.h: counts, for each namespace, how far its pods get on the way from an opt-in to a delivered profile. */
#pragma once

#include "common/json.h"
#include "common/table.h"

enum delivery {
    DELIVERY_UNKNOWN,
    DELIVERY_UNPROVEN, /* unknown too, though nothing is in the way */
    DELIVERY_NOT_RUNNING,
    DELIVERY_NO,
    DELIVERY_YES,
};

/* What an object does not say of itself. Start from {0}. */
struct object_facts {
    enum delivery delivery; /* of a pod's sidecar */
    unsigned refused_pods;  /* of a controller */
    const char *reason;     /* for either */
};

/* The four after COVERAGE_INJECTED add up to it. Blocked pods do not exist, and are in no other count. */
enum coverage_count {
    COVERAGE_PODS,
    COVERAGE_OPTED_IN,
    COVERAGE_INJECTED,
    COVERAGE_DELIVERING,
    COVERAGE_NOT_DELIVERING,
    COVERAGE_NOT_RUNNING,
    COVERAGE_UNKNOWN,
    COVERAGE_BLOCKED,
    COVERAGE_COUNT
};
extern const char *const coverage_keys[COVERAGE_COUNT];

/* Start from {0}. */
struct fleet_coverage {
    struct table namespaces;
    bool failed;
};

void fleet_coverage_add(struct fleet_coverage *coverage, const char *namespace, enum coverage_count count,
                        unsigned amount);
/* Appends an item for each namespace, in order of name: "namespace", "name", "message" and each of coverage_keys. */
MUST_USE bool fleet_coverage_write(const struct fleet_coverage *coverage, cJSON *list);
void fleet_coverage_release(struct fleet_coverage *coverage);
