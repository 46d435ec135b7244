/* origin.h: whose profiles these are, and the labels that say so. */
#pragma once

#include "sidecar/config.h"

enum { LABELS_MAX_COUNT = 8, LABELS_MAX_TOTAL_BYTES = 1024 }; /* the total is Cloud Profiler's limit */

/* Configured or discovered; "" where unknown. */
struct origin {
    const struct sidecar_config *config;
    char project[CONFIG_MAX_NAME_BYTES + 1], zone[CONFIG_MAX_NAME_BYTES + 1];
    char account[256];       /* Google's name for the caller */
    const char *credentials; /* their type */
};

/* The first `deployment_count` are the same for every replica. The rest name this pod. */
struct labels {
    struct {
        const char *name, *value;
    } items[LABELS_MAX_COUNT];
    size_t count, deployment_count, bytes;
};

/* Leaves out what is empty, and what would pass the total. The result borrows from its arguments. */
struct labels origin_labels(const struct origin *origin, size_t container, const char *language);
