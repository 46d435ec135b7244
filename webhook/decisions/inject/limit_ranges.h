/* limit_ranges.h: what a namespace's LimitRanges ask of a container and of a pod. `limit_ranges` is as
 * cluster_rules_get gives it. */
#pragma once

#include "webhook/decisions/workload/share.h"

/* In thousandths; 0 is no bound. */
struct range {
    int64_t least, most, ratio;
};

/* For one resource. */
struct bounds {
    struct range container, pod;
    struct share defaults; /* for a container that does not declare it */
};

struct bounds limit_ranges_bounds(const cJSON *limit_ranges, const char *resource);
/* The next resource, in the order of their names, that they name. Start from "". NULL at the end. */
const char *limit_ranges_next_resource(const cJSON *limit_ranges, const char *previous);

/* The bound that a share breaks, in words, or NULL. */
const char *range_broken_by(const struct range *range, struct share share);
