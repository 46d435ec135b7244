/* placement.h: the nodes that a pod may land on. */
#pragma once

#include "common/json.h"

#define ARCHITECTURE_LABEL "kubernetes.io/arch"

/* Whether the pod's selector and required affinity let it onto a node whose `label` has that value. */
bool may_run_on(const cJSON *spec, const char *label, const char *value);
