#include "webhook/decisions/inject/inject.h"

#include <errno.h>

#include "contract/pod.h"
#include "webhook/decisions/inject/obstacles.h"
#include "webhook/decisions/inject/status.h"
#include "webhook/decisions/inject/steps.h"
#include "webhook/decisions/workload/containers.h"

/* The API server's limit. */
enum { ANNOTATIONS_MAX_BYTES = 256 * 1024 };

static bool check_annotations(const cJSON *pod, struct error *err) {
    const cJSON *annotations = json_at(pod, "metadata", "annotations"), *item;
    size_t size = 0;
    cJSON_ArrayForEach (item, annotations)
        size += strlen(item->string ?: "") + strlen(item->valuestring ?: "");
    return size <= ANNOTATIONS_MAX_BYTES ||
           error_set(err, E2BIG, "its annotations leave no room for %s", annotation_key(ANNOTATION_STATUS));
}

static int count_items(const cJSON *list, const char *key, const char *value) {
    const cJSON *item;
    int count = 0;
    cJSON_ArrayForEach (item, list)
        count += text_is(json_text(item, key, NULL), value);
    return count;
}

static bool fits_variable(const cJSON *container, const char *name, struct error *err) {
    return strlen(json_text(find_variable(container, name, NULL), "value", "")) <= VARIABLE_MAX_BYTES ||
           error_set(err, E2BIG, "%s would be too long for a program to start", name);
}

/* Reads the result afresh, as the API server will, and not by the steps that made it. */
static bool check_spec(const cJSON *spec, const struct plan *plan, struct error *err) {
    const cJSON *volumes = json_get(spec, "volumes"), *init_containers = json_get(spec, "initContainers");
    if (!sizing_kept_qos_class(&plan->sizing, spec))
        return error_set(err, EINVAL, "the sidecar would change its QoS class");
    if (count_items(init_containers, "name", SIDECAR_NAME) != 1 || count_items(volumes, "name", SHARED_VOLUME) != 1 ||
        count_items(volumes, "name", POD_VOLUME) != 1)
        return error_set(err, EINVAL, "it would not have exactly one podprof sidecar and one of each of its volumes");
    for (size_t i = 0; i < plan->count; i++) {
        const struct container_plan *container = &plan->containers[i];
        if (!treatment_needs_mount(container->treatment))
            continue;
        if (count_items(json_get(container->container, "volumeMounts"), "mountPath", SHARED_FOLDER) != 1)
            return error_set(err, EINVAL, "%s would not have exactly one mount at " SHARED_FOLDER, container->name);
        if (!fits_variable(container->container, PRELOAD_VARIABLE, err))
            return false;
    }
    return fits_variable(named_item(init_containers, SIDECAR_NAME, NULL), SIDECAR_CONFIG_VARIABLE, err);
}

/* The version budget is counted from these two, so a pod may not bring its own. */
static void write_marks(const struct subject *subject, const struct plan *plan, struct patch *patch) {
    char annotations[96], labels[96];
    snprintf(annotations, sizeof annotations, "%s/metadata/annotations", subject->kind->pod_path);
    snprintf(labels, sizeof labels, "%s/metadata/labels", subject->kind->pod_path);
    if (plan->is_opted_in) {
        AUTO(buffer_release) struct buffer status = {0};
        buffer_reserve(&status, 512);
        status_append(&status, plan);
        patch_set_text(patch, annotations, annotation_key(ANNOTATION_STATUS), patch_text(patch, &status));
    } else {
        patch_remove(patch, annotations, annotation_key(ANNOTATION_STATUS));
    }
    /* It spoke of the pod that this is a copy of. */
    while (!patch->failed && json_at(subject->pod, "metadata", "annotations", annotation_key(ANNOTATION_NEW_IMAGES)))
        patch_remove(patch, annotations, annotation_key(ANNOTATION_NEW_IMAGES));
    if (plan_changes_spec(plan))
        patch_set_text(patch, labels, INJECTED_LABEL, "true");
    else if (!subject->controller) /* a controller may select on it, and would replace the pod for ever */
        patch_remove(patch, labels, INJECTED_LABEL);
}

bool inject_plan(const struct subject *subject, const struct plan *plan, const struct settings *settings,
                 struct patch *patch, struct error *err) {
    if (!cJSON_IsObject(subject->spec) || is_mirror_pod(subject))
        return true;
    struct injection injection = {subject, settings, plan, patch, ""};
    snprintf(injection.spec_path, sizeof injection.spec_path, "%s/spec", subject->kind->pod_path);
    for (size_t i = 0; settings->enabled && i < plan->count; i++)
        if (!plan->containers[i].is_foreign_sidecar)
            inject_container(&injection, &plan->containers[i]);
    if (plan->needs_sidecar) {
        inject_sidecar(&injection);
        inject_volumes(&injection);
        inject_pull_secrets(&injection);
    } else if (!plan->withdraws_agent) {
        inject_take_back_stale(&injection);
    }
    write_marks(subject, plan, patch);
    if (plan->removes_sidecar) /* last, since the plan may borrow from it */
        inject_remove_sidecar(&injection);
    if (patch->failed) {
        *err = patch->error;
        return false;
    }
    return check_annotations(subject->pod, err) && (!plan->needs_sidecar || check_spec(subject->spec, plan, err));
}
