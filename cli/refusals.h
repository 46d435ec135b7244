/* refusals.h: finds the controllers whose pods do not exist because the API server refuses them, and why. */
#pragma once

#include "cli/workloads.h"

/* Start from {0}. */
struct refusals {
    cJSON *events;
    struct table by_uid;
};

/* Most kinds say it only in an Event, so it reads those if any workload lacks pods. A NULL `namespace` is all. If it
 * fails, what the workloads' own status says is still found. */
MUST_USE bool refusals_load(struct refusals *refusals, const struct kubectl *kubectl, const char *namespace,
                            const struct workloads *workloads, struct error *err);
/* The API server's words, or NULL if this controller is not being refused. A Deployment's ReplicaSet speaks for it. */
const char *refusals_find(const struct refusals *refusals, const cJSON *controller);
/* How many pods it wants and has not got. */
unsigned refusals_missing_pods(const cJSON *controller);
void refusals_release(struct refusals *refusals);
