/* sizing.h: chooses the sidecar's resources so that the pod keeps its QoS class, its HPA, and its fit under quotas,
 * LimitRanges and its own pod-level budget. */
#pragma once

#include "webhook/decisions/inject/settings.h"
#include "webhook/decisions/workload/annotations.h"

enum qos_class { QOS_BEST_EFFORT, QOS_BURSTABLE, QOS_GUARANTEED };

/* What a namespace's LimitRanges ask of each container, and of each pod. In thousandths; 0 is no bound. */
struct container_bounds {
    int64_t least[RESOURCE_COUNT], most[RESOURCE_COUNT], ratio[RESOURCE_COUNT];
    int64_t pod_most[RESOURCE_COUNT], pod_ratio[RESOURCE_COUNT];
};

struct sizing {
    struct resources resources; /* all 0 if the sidecar must declare none */
    int64_t memory_bytes;       /* what it should keep below, declared or not */
};

/* Tightens `bounds` by one LimitRange object. */
void bounds_add_limit_range(struct container_bounds *bounds, const cJSON *limit_range);
enum qos_class sizing_qos_class(const cJSON *spec);
/* `bounds` may be NULL. Returns NULL, or why no sidecar fits. */
const char *sizing_choose(const cJSON *spec, const struct settings *settings, const struct annotations *annotations,
                          const struct container_bounds *bounds, struct sizing *out, struct remarks *warnings);
/* Writes a container's member `resources`. */
void sizing_write_resources(struct json_writer *json, const struct resources *resources);
