/* deliveries.h: finds out which pods' sidecars deliver, with no exec.
 *
 * A pod's status and its sidecar's log show what is in the way. That nothing is, proves no delivery: a replica may wait
 * hours for its turn, and an older sidecar does not log one. The proof is a profile of the same namespace, service and
 * version, as told by any replica's log, by any replica's metrics, or by the collector. With none, it is unknown. */
#pragma once

#include "cli/audit/api_proxy.h"
#include "cli/workloads.h"
#include "webhook/decisions/offline/coverage.h"

enum { DELIVERIES_RECENT_SECONDS = 600, DELIVERIES_TIMEOUTS_PER_NODE = 3 };

/* Set the first four members, and leave the rest zero. */
struct deliveries {
    const struct kubectl *kubectl;
    struct api_proxy *proxy;
    const char *home; /* podprof's own namespace, or NULL */
    bool asks_nobody; /* goes by the pods' status alone */
    /* private */
    struct table pods, proven, timeouts_by_node;
    bool failed;
};

/* Fails only for want of memory. What cannot be read makes a pod's delivery unknown, with the cause as its reason. */
MUST_USE bool deliveries_learn(struct deliveries *deliveries, const struct workloads *workloads, struct error *err);
/* Leaves `facts` alone unless the object is a pod with a sidecar. */
void deliveries_tell(const struct deliveries *deliveries, const cJSON *object, struct object_facts *facts);
void deliveries_release(struct deliveries *deliveries);
