#include "webhook/decisions/admission/asker.h"

#include <fnmatch.h>

#define CONTROLLER_MANAGER "kube-controller-manager"

/* What only Kubernetes' own controllers make. Other pairs are open: Flink gives its pods a Deployment for an owner. */
static const struct {
    const char *kind, *owner;
} built_in_pairs[] = {
    {"Pod", "ReplicaSet"}, {"Pod", "StatefulSet"},           {"Pod", "DaemonSet"},
    {"Pod", "Job"},        {"Pod", "ReplicationController"}, {"ReplicaSet", "Deployment"},
    {"Job", "CronJob"},
};

static bool has_built_in_owner(const struct subject *subject) {
    const char *kind = json_text(subject->controller, "kind", "");
    if (!workload_kind_find(json_text(subject->controller, "apiVersion", ""), kind)) /* as Volcano's Job */
        return false;
    for (size_t i = 0; i < COUNT_OF(built_in_pairs); i++)
        if (text_is(subject->kind->name, built_in_pairs[i].kind) && text_is(kind, built_in_pairs[i].owner))
            return true;
    return false;
}

static bool is_in_group(const cJSON *user, const char *name) {
    const cJSON *groups = json_get(user, "groups"), *group;
    cJSON_ArrayForEach (group, groups)
        if (text_is(cJSON_GetStringValue(group), name))
            return true;
    return false;
}

/* Some distributions run the controllers with the administrator's certificate, under any name. Who has that could as
 * well delete the webhook, so the program's word is enough. */
static bool is_control_plane_as_administrator(const struct subject *subject, const cJSON *user) {
    const cJSON *records = json_at(subject->object, "metadata", "managedFields");
    return is_in_group(user, "system:masters") &&
           (list_find(records, "manager", CONTROLLER_MANAGER, NULL) || list_find(records, "manager", "k3s", NULL) ||
            list_find(records, "manager", "kubelite", NULL));
}

bool asker_is_control_plane(const cJSON *user) {
    const char *name = json_text(user, "username", "");
    return text_is(name, "system:" CONTROLLER_MANAGER) ||
           text_is(name, "system:serviceaccount:kube-system:generic-garbage-collector") ||
           fnmatch("system:serviceaccount:kube-system:*-controller", name, 0) == 0;
}

static bool is_operator(const struct subject *subject, const char *name, const struct policy *policy) {
    if (policy->controllers)
        return policy_list_matches(policy->controllers, name);
    return text_starts_with(name, "system:serviceaccount:") && !has_built_in_owner(subject);
}

enum ownership ownership_in_request(const struct subject *subject, const cJSON *user, const struct policy *policy) {
    if (!subject->controller)
        return OWNER_NONE;
    const char *name = json_text(user, "username", "");
    /* The API server always names the user. With none, there is nothing to hold against the owner. */
    bool is_believed = !*name || asker_is_control_plane(user) || is_operator(subject, name, policy) ||
                       is_control_plane_as_administrator(subject, user);
    return is_believed ? OWNER_BELIEVED : OWNER_DOUBTED;
}

enum ownership ownership_in_file(const struct subject *subject) {
    if (!subject->controller)
        return OWNER_NONE;
    return json_at(subject->object, "metadata", "uid") ? OWNER_BELIEVED : OWNER_DOUBTED;
}
