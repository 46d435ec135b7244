/* object.h: reads and patches the few Kubernetes objects that hold certificates. */
#pragma once

#include "common/kube_api.h"

#define AUTHORITY_NAME "podprof-ca" /* a Secret with the keys, and a ConfigMap with the certificates alone */
#define WEBHOOKS_NAME "podprof"

/* Start from {0}. */
struct object {
    char path[512];
    cJSON *json;
};

void release_object(struct object *object);
/* From the pod's own namespace. `resource` is "secrets" or "configmaps". */
MUST_USE bool object_load(struct kube_api *api, const char *resource, const char *name, struct object *object,
                          struct error *err);
/* `kind` is "mutating" or "validating". */
MUST_USE bool object_load_webhooks(struct kube_api *api, const char *kind, const char *name, struct object *object,
                                   struct error *err);
/* Appends a Secret's value, decoded. An absent key is empty. */
MUST_USE bool object_read_secret(const struct object *secret, const char *key, struct buffer *out, struct error *err);

/* A strategic merge patch that applies only to the object as it was read, so two writers cannot undo each other. */
MUST_USE cJSON *object_begin_patch(const struct object *object);
MUST_USE bool object_patch(struct kube_api *api, const struct object *object, const cJSON *patch, struct error *err);
