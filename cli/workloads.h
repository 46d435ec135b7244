/* workloads.h: a namespace's workloads and pods as kubectl lists them, and which pods belong to which workload. */
#pragma once

#include "cli/kubectl.h"
#include "common/table.h"

/* Start from {0}. */
struct workloads {
    cJSON *items;        /* an array of Kubernetes objects, pods among them */
    struct table by_uid; /* private */
};

/* Gives `namespace` if it is not NULL, and else that of the kubeconfig's context. */
MUST_USE bool workloads_namespace(const struct kubectl *kubectl, const char *namespace, struct buffer *out,
                                  struct error *err);
/* A NULL `namespace` is all of them. */
MUST_USE bool workloads_load(const struct kubectl *kubectl, const char *namespace, struct workloads *out,
                             struct error *err);
/* Takes over an array of objects. */
MUST_USE bool workloads_index(cJSON *items, struct workloads *out, struct error *err);
void workloads_release(struct workloads *workloads);
/* Moves every item of one array, which may be NULL, to the end of another. */
void workloads_move_items(cJSON *from, cJSON *to);

/* `wanted` is NAME, or KIND/NAME with any of kubectl's names for the kind. A NAME that two kinds share is an error. */
MUST_USE const cJSON *workloads_find(const struct workloads *workloads, const char *wanted, struct error *err);
/* The listed object that controls this one, or NULL. */
const cJSON *workloads_owner(const struct workloads *workloads, const cJSON *object);
/* The last of its listed owners, or the object itself. */
const cJSON *workloads_top(const struct workloads *workloads, const cJSON *object);
/* Whether `object` is a pod that has not ended or been deleted, and is the workload or descends from it. Owners
 * decide, since two workloads' selectors may overlap. */
bool workloads_is_live_pod_of(const struct workloads *workloads, const cJSON *object, const cJSON *workload);

static inline const char *kube_name(const cJSON *object) {
    return json_text(json_get(object, "metadata"), "name", "");
}

static inline const char *kube_kind(const cJSON *object) {
    return json_text(object, "kind", "");
}

static inline const char *kube_namespace(const cJSON *object) {
    return json_text(json_get(object, "metadata"), "namespace", "");
}

static inline const char *kube_uid(const cJSON *object) {
    return json_text(json_get(object, "metadata"), "uid", "");
}
