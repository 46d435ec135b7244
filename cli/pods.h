/* pods.h: reads the status of pods and workloads. A container's `status` may be NULL. */
#pragma once

#include "common/json.h"

bool pod_is_ready(const cJSON *pod);
/* The status of a container or init container, or NULL. */
const cJSON *pod_container_status(const cJSON *pod, const char *name);
/* Why it waits, such as "ImagePullBackOff"; else "". */
const char *container_wait_reason(const cJSON *status);
/* That reason, else why the pod is not scheduled, else `otherwise`. */
const char *pod_delay(const cJSON *pod, const char *container, const char *otherwise);
bool container_is_running(const cJSON *status);
bool container_lacks_image(const cJSON *status);
/* Whether it is down after a try to run it. */
bool container_has_failed(const cJSON *status);
/* The message of an object's condition that has this status; else NULL. */
const char *condition_message(const cJSON *object, const char *type, const char *status);
