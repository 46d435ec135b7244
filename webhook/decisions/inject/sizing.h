/* sizing.h: chooses the sidecar's resources so that the pod keeps its QoS class, its HPA, and its fit under quotas,
 * LimitRanges and its own pod-level budget. */
#pragma once

#include "webhook/decisions/inject/settings.h"
#include "webhook/decisions/workload/annotations.h"
#include "webhook/decisions/workload/share.h"

enum { SIZING_MAX_RESOURCES = 32 };

enum qos_class { QOS_BEST_EFFORT, QOS_BURSTABLE, QOS_GUARANTEED };

struct sizing_inputs {
    const cJSON *spec;
    const struct settings *settings;
    const struct annotations *annotations;
    const cJSON *limit_ranges, *quotas; /* as cluster_rules_get gives them */
    const cJSON *existing;              /* the sidecar that the pod has, or NULL. It keeps its size if that fits */
    int position;                       /* the sidecar's, as in struct newcomer */
};

/* Borrows from the inputs. */
struct sizing {
    struct {
        const char *name;
        struct share share;
    } resources[SIZING_MAX_RESOURCES]; /* those that the sidecar declares */
    size_t count;
    bool keeps_existing;  /* and so there are none */
    int64_t memory_bytes; /* what it should keep below, declared or not */
    enum qos_class qos_class;
    const cJSON *limit_ranges;
    char obstacle[REMARK_MAX_BYTES];
};

/* Returns NULL, or why no sidecar fits. */
const char *sizing_choose(const struct sizing_inputs *inputs, struct sizing *out, struct remarks *warnings);
/* Whether the pod, now that it has the sidecar, is in the class that it was in before. */
bool sizing_kept_qos_class(const struct sizing *sizing, const cJSON *spec);
/* Writes the value of a container's `resources`. */
void sizing_write_resources(struct json_writer *json, const char *key, const struct sizing *sizing);
