/* sidecar_fit.h: whether the API server will still take a pod once it has a sidecar of a given size. */
#pragma once

#include "webhook/decisions/inject/limit_ranges.h"
#include "webhook/decisions/inject/quotas.h"
#include "webhook/decisions/text/remarks.h"

/* All that bears on one resource of one pod. */
struct resource_rules {
    const char *resource;
    struct bounds bounds;
    struct quota_rooms rooms;
    struct share pod_level; /* from the pod's own spec.resources */
};

/* If not, `why` gets the cause and the cure. */
bool sidecar_fits(const cJSON *spec, const struct resource_rules *rules, struct newcomer sidecar,
                  char why[static REMARK_MAX_BYTES]);
