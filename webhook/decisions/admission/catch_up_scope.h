/* catch_up_scope.h: the webhook entries that bring podprof the pods of unmirrored workloads. Nothing in such a pod
 * mentions podprof, so the chart's entries pass it over. */
#pragma once

#include "common/json.h"

/* Appends a merge patch for the catch-up configuration. Its entries are those of the chart's `configuration` that
 * inject pods, but for every owned pod in `namespaces`, a JSON array. With no configuration it has none. */
void catch_up_scope_append_patch(struct buffer *out, const cJSON *configuration, const char *namespaces);
