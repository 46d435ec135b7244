/* obstacles.h: reasons to leave a pod or a container alone. Each call returns a sentence, or NULL if all is well. */
#pragma once

#include "webhook/decisions/inject/settings.h"
#include "webhook/decisions/workload/subject.h"

/* For anything at all, LabKit's variable included. */
const char *obstacle_to_pod(const struct subject *subject);
const char *obstacle_to_sidecar(const struct subject *subject, const struct settings *settings);
const char *obstacle_to_mounts(const cJSON *container, bool mounts_preload_list);

bool is_mirror_pod(const struct subject *subject);
bool is_mesh_proxy(const cJSON *container, const cJSON *spec);
