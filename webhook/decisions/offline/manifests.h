/* manifests.h: Kubernetes objects from files, and the decisions that the webhook would make about them. */
#pragma once

#include "common/yaml/yaml.h"
#include "webhook/decisions/inject/plan.h"

struct manifest {
    cJSON *object;    /* never a List: its items stand in its place */
    const char *file; /* for messages */
    size_t document;  /* its position in `documents` */
};

struct manifest_document {
    struct yaml_document yaml;
    bool is_changed;
};

/* Start from {0}, with the options set. */
struct manifests {
    const char *default_namespace;
    bool is_all_enabled;
    int64_t now; /* seconds since 1970 */

    struct manifest *items;
    struct manifest_document *documents;
    size_t count, document_count;
    /* private */
    size_t capacity, document_capacity, stream_count, stream_capacity;
    struct manifest_file *streams;
    struct table namespaces; /* name -> whether its label opts it in */
    struct cluster_rules rules;
};

MUST_USE bool manifests_add(struct manifests *manifests, const char *file, const char *text, size_t length,
                            struct error *err);
void manifests_release(struct manifests *manifests);

/* One workload or pod, mirrored and planned. Start from {0}, and release `plan`. */
struct decision {
    struct subject subject; /* its kind is NULL for an object that podprof has nothing to do with */
    struct plan plan;
};

MUST_USE bool manifests_decide(struct manifests *manifests, size_t index, const struct policy *policy,
                               const struct settings *settings, struct decision *decision, struct error *err);
/* Carries a decision out. On failure the object is half changed. */
MUST_USE bool manifests_inject(struct manifests *manifests, size_t index, const struct decision *decision,
                               const struct settings *settings, struct error *err);

/* Documents that did not change are copied as they were written, comments and all. */
bool manifests_append_yaml(const struct manifests *manifests, struct buffer *out);
/* One List. */
bool manifests_append_json(const struct manifests *manifests, struct buffer *out);
