#include "cli/pods.h"

#include "webhook/decisions/text/words.h"
#include "webhook/decisions/workload/subject.h"

const char *condition_message(const cJSON *object, const char *type, const char *status) {
    const cJSON *condition;
    cJSON_ArrayForEach (condition, json_at(object, "status", "conditions")) {
        if (text_is(json_text(condition, "type", ""), type) && text_is(json_text(condition, "status", ""), status))
            return json_text(condition, "message", "");
    }
    return NULL;
}

bool pod_is_ready(const cJSON *pod) {
    return condition_message(pod, "Ready", "True") && !json_at(pod, "metadata", "deletionTimestamp");
}

const cJSON *pod_container_status(const cJSON *pod, const char *name) {
    const cJSON *status = named_item(json_at(pod, "status", "initContainerStatuses"), name, NULL);
    return status ? status : named_item(json_at(pod, "status", "containerStatuses"), name, NULL);
}

const char *container_wait_reason(const cJSON *status) {
    return json_text(json_at(status, "state", "waiting"), "reason", "");
}

const char *pod_delay(const cJSON *pod, const char *container, const char *otherwise) {
    const char *reason = container_wait_reason(pod_container_status(pod, container));
    if (*reason)
        return reason;
    return condition_message(pod, "PodScheduled", "False") ?: otherwise;
}

bool container_lacks_image(const cJSON *status) {
    return words_find(WORDS("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName",
                            "RegistryUnavailable", "SignatureValidationFailed"),
                      span_of(container_wait_reason(status))) >= 0;
}

bool container_is_running(const cJSON *status) {
    return json_at(status, "state", "running") != NULL;
}

bool container_has_failed(const cJSON *status) {
    const char *reason = container_wait_reason(status);
    return json_at(status, "state", "terminated") || text_is(reason, "CrashLoopBackOff") || strstr(reason, "Error");
}
