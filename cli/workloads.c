#include "cli/workloads.h"

#include <errno.h>
#include <string.h>

#include "webhook/decisions/workload/subject.h"

enum { MAX_OWNER_DEPTH = 8 };

static const struct {
    const char *kind, *short_name;
} kinds[] = {{"Deployment", "deploy"}, {"StatefulSet", "sts"}, {"DaemonSet", "ds"},  {"CronJob", "cj"},
             {"Job", "job"},           {"Rollout", "ro"},      {"ReplicaSet", "rs"}, {"Pod", "po"}};

bool workloads_namespace(const struct kubectl *kubectl, const char *namespace, struct buffer *out, struct error *err) {
    if (!namespace && !kubectl_run(kubectl, KUBECTL_ARGS("config", "view", "--minify", "-o", "jsonpath={..namespace}"),
                                   NULL, out, err))
        return false;
    if (out->length)
        return true;
    return buffer_append_text(out, namespace && *namespace ? namespace : "default") || error_no_memory(err);
}

static cJSON *list(const struct kubectl *kubectl, const char *namespace, const char *resources, struct error *err) {
    const char *const *get = namespace ? KUBECTL_ARGS("get", resources, "-n", namespace, "-o", "json")
                                       : KUBECTL_ARGS("get", resources, "-A", "-o", "json");
    AUTO(release_json) cJSON *listing = kubectl_json(kubectl, get, NULL, err);
    cJSON *items = cJSON_DetachItemFromObjectCaseSensitive(listing, "items");
    if (listing && !items)
        error_set(err, EINVAL, "kubectl gave no list of %s", resources);
    return items;
}

static bool has_rollouts(const cJSON *items) {
    const cJSON *item, *owner;
    cJSON_ArrayForEach (item, items) {
        cJSON_ArrayForEach (owner, json_at(item, "metadata", "ownerReferences")) {
            if (strcmp(kube_kind(owner), "Rollout") == 0)
                return true;
        }
    }
    return false;
}

void workloads_move_items(cJSON *from, cJSON *to) {
    while (from && from->child)
        cJSON_AddItemToArray(to, cJSON_DetachItemViaPointer(from, from->child));
}

bool workloads_load(const struct kubectl *kubectl, const char *namespace, struct workloads *out, struct error *err) {
    cJSON *items = list(kubectl, namespace, "deployments,statefulsets,daemonsets,cronjobs,jobs,replicasets,pods", err);
    if (!items)
        return false;
    /* Without Argo, or the right to list its Rollouts, their ReplicaSets stand for them. */
    AUTO(release_json)
    cJSON *rollouts = has_rollouts(items) ? list(kubectl, namespace, "rollouts.argoproj.io", &(struct error){0}) : NULL;
    workloads_move_items(rollouts, items);
    return workloads_index(items, out, err);
}

bool workloads_index(cJSON *items, struct workloads *out, struct error *err) {
    *out = (struct workloads){.items = items, .by_uid.value_size = sizeof(const void *)};
    const cJSON *item;
    cJSON_ArrayForEach (item, items) {
        const char *uid = kube_uid(item);
        uint32_t id = table_add(&out->by_uid, uid, strlen(uid), NULL);
        if (id == TABLE_NONE)
            return error_no_memory(err);
        *(const cJSON **)table_value(&out->by_uid, id) = item;
    }
    return true;
}

void workloads_release(struct workloads *workloads) {
    cJSON_Delete(workloads->items);
    table_release(&workloads->by_uid);
}

/* "deploy/", "deployments/" and "Deployment.apps/" all start with a name for Deployment. */
static const char *kind_named(const char *text) {
    size_t length = strcspn(text, "./");
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        size_t full = strlen(kinds[i].kind);
        bool is_plural = length == full + 1 && text[full] == 's';
        bool is_full_name = (length == full || is_plural) && strncasecmp(text, kinds[i].kind, full) == 0;
        bool is_short_name =
            length == strlen(kinds[i].short_name) && strncasecmp(text, kinds[i].short_name, length) == 0;
        if (is_full_name || is_short_name)
            return kinds[i].kind;
    }
    return NULL;
}

const cJSON *workloads_find(const struct workloads *workloads, const char *wanted, struct error *err) {
    const char *slash = strchr(wanted, '/'), *name = slash ? slash + 1 : wanted;
    const char *kind = slash ? kind_named(wanted) : NULL;
    if (slash && !kind) {
        error_set(err, EINVAL, "\"%.*s\" is not a kind of workload", (int)(slash - wanted), wanted);
        return NULL;
    }
    const cJSON *item, *found = NULL;
    cJSON_ArrayForEach (item, workloads->items) {
        if (strcmp(kube_name(item), name) != 0 || (kind && strcmp(kube_kind(item), kind) != 0))
            continue;
        if (found) {
            error_set(err, EINVAL, "say which you mean: %s/%s or %s/%s", kube_kind(found), name, kube_kind(item), name);
            return NULL;
        }
        found = item;
    }
    if (!found)
        error_set(err, ENOENT, "there is no workload \"%s\"", wanted);
    return found;
}

const cJSON *workloads_owner(const struct workloads *workloads, const cJSON *object) {
    const cJSON *reference;
    cJSON_ArrayForEach (reference, json_at(object, "metadata", "ownerReferences")) {
        const char *uid = json_text(reference, "uid", "");
        uint32_t id = table_find(&workloads->by_uid, uid, strlen(uid));
        if (json_flag(reference, "controller", false) && id != TABLE_NONE)
            return *(const cJSON **)table_value(&workloads->by_uid, id);
    }
    return NULL;
}

const cJSON *workloads_top(const struct workloads *workloads, const cJSON *object) {
    for (int depth = 0; depth < MAX_OWNER_DEPTH; depth++)
        object = workloads_owner(workloads, object) ?: object;
    return object;
}

bool workloads_is_live_pod_of(const struct workloads *workloads, const cJSON *object, const cJSON *workload) {
    if (strcmp(kube_kind(object), "Pod") != 0 || object_has_ended(object))
        return false;
    for (int depth = 0; object && object != workload && depth < MAX_OWNER_DEPTH; depth++)
        object = workloads_owner(workloads, object);
    return object == workload;
}
