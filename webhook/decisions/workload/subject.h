/* subject.h: a pod, or a workload seen through its pod template, so that one set of rules serves both. */
#pragma once

#include "common/json.h"
#include "webhook/decisions/version/per_pod.h"

enum { POD_MAX_CONTAINERS = 2000 }; /* so that no review can hold up the others */

enum mirroring { MIRROR_NEVER, MIRROR_ON_CREATE, MIRROR_ALWAYS };

struct workload_kind {
    const char *name, *group;
    const char *pod_path; /* a JSON pointer to what holds the pod's metadata and spec */
    enum mirroring mirroring;
};

/* Borrows from the object. Members that the object lacks are NULL. */
struct subject {
    const struct workload_kind *kind;
    cJSON *object, *pod, *spec;
    const char *namespace, *name; /* "" if unknown */
    const cJSON *controller;      /* the owner reference of the controller that made it */
    struct pod_identity identity;
    bool is_pod;
};

/* NULL for a kind that has no pods of ours. `api_version` may be "" if it is unknown. */
const struct workload_kind *workload_kind_find(const char *api_version, const char *name);
/* The kind of that API group which `name` is a slip away from, such as Pod for "pod"; else NULL. */
const struct workload_kind *workload_kind_mistyped(const char *api_version, const char *name);
void subject_init(struct subject *subject, const struct workload_kind *kind, cJSON *object, const char *namespace);
/* For an object that names its own kind and namespace. False for other kinds. */
bool subject_from_object(struct subject *subject, cJSON *object, const char *default_namespace);

/* Its name, else its generateName. */
const char *subject_display_name(const struct subject *subject);
/* Of the pod or template. NULL if absent. */
const char *subject_label(const struct subject *subject, const char *key);
const char *subject_annotation(const struct subject *subject, const char *key);

/* Whether it has run to its end, or is being deleted. */
bool object_has_ended(const cJSON *object);

/* The first item of a list whose `key` is `value`, or NULL. `index` may be NULL. */
cJSON *list_find(const cJSON *list, const char *key, const char *value, int *index);

static inline cJSON *named_item(const cJSON *list, const char *name, int *index) {
    return list_find(list, "name", name, index);
}
