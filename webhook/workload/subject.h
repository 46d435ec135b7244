/* subject.h: a pod, or a workload seen through its pod template, so that one set of rules serves both. */
#pragma once

#include "common/json.h"
#include "webhook/version/per_pod.h"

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
void subject_init(struct subject *subject, const struct workload_kind *kind, cJSON *object, const char *namespace);
/* For an object that names its own kind and namespace. False for other kinds. */
bool subject_from_object(struct subject *subject, cJSON *object, const char *default_namespace);

/* Its name, else its generateName. */
const char *subject_display_name(const struct subject *subject);
/* Of the pod or template. NULL if absent. */
const char *subject_label(const struct subject *subject, const char *key);
const char *subject_annotation(const struct subject *subject, const char *key);
/* The item of a list whose "name" is `name`, or NULL. `index` may be NULL. */
cJSON *named_item(const cJSON *list, const char *name, int *index);
