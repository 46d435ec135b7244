/* manifests.h: Kubernetes objects from files, and the decisions that the webhook would make about them. It keeps the
 * files as text, and reads them again for each visit. */
#pragma once

#include "webhook/decisions/admission/denial.h"
#include "webhook/decisions/admission/sharing.h"
#include "webhook/decisions/offline/pieces.h"

struct manifest_file {
    char *name;
    struct yaml_stream stream;
    struct buffer changes; /* a byte for each document, set once a visit has changed it */
};

/* Start from {0}, with the options set. */
struct manifests {
    const char *default_namespace;
    bool is_all_enabled;
    int64_t now; /* seconds since 1970 */
    const struct policy *policy;
    const struct settings *settings;

    struct manifest_file *files;
    size_t file_count;
    /* private */
    size_t file_capacity;
    struct table namespaces; /* name -> whether its label opts it in */
    struct cluster_rules rules;
    struct sharing sharing;
};

/* One object. It lasts for one call of a visitor. */
struct manifest {
    cJSON *object;
    const char *file;
    /* A pod or workload is mirrored and planned. For any other object, the subject's kind is NULL. */
    struct subject subject;
    struct plan plan;
    bool is_changed;
};

typedef bool manifest_visitor(void *context, struct manifest *manifest, struct error *err);

/* Checks the file, and notes the objects that bear on others' pods. */
MUST_USE bool manifests_add(struct manifests *manifests, const char *file, const char *text, size_t length,
                            struct error *err);
void manifests_release(struct manifests *manifests);

/* Visits every object in order. Errors name the file. */
MUST_USE bool manifests_visit(struct manifests *manifests, manifest_visitor *visit, void *context, struct error *err);
/* The same for one piece of a file. */
MUST_USE bool manifests_visit_piece(struct manifests *manifests, struct manifest_file *file, const struct piece *piece,
                                    manifest_visitor *visit, void *context, struct error *err);

/* What applying it would be. */
struct change manifest_change(const struct manifest *manifest);
/* The line that a remark about it, or about one of its containers, points to. `container` may be NULL. */
int manifest_line(const struct manifest *manifest, const cJSON *container, const char *remark);
/* Carries its plan out. On failure the object is half changed. */
MUST_USE bool manifest_inject(struct manifest *manifest, const struct settings *settings, struct error *err);
