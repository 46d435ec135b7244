/* quotas.h: the room that a namespace's ResourceQuotas have left for a pod. */
#pragma once

#include "webhook/decisions/workload/share.h"

struct quota_room {
    const char *quota; /* the name of the tightest; NULL if none counts this */
    int64_t amount;    /* in thousandths */
};

struct quota_rooms {
    struct quota_room requests, limits;
};

/* For one resource. `quotas` is as cluster_rules_get gives it. */
struct quota_rooms quotas_room(const cJSON *quotas, const cJSON *spec, bool is_best_effort, const char *resource);
