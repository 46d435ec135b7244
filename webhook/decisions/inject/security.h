/* security.h: the sidecar's securityContext. It meets Pod Security `restricted` wherever the pod does, stays within
 * the pod's OpenShift SCC, and leaves the owner and mode of the app's files as they are. */
#pragma once

#include "webhook/decisions/inject/patch.h"
#include "webhook/decisions/workload/subject.h"

/* Writes the member `securityContext` of a new sidecar. */
void security_write_context(struct json_writer *json, const struct subject *subject);
/* For a sidecar at `path` that was added before the pod had its token. */
void security_complete(struct patch *patch, const char *path, const struct subject *subject, const cJSON *sidecar);
