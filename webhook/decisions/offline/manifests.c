#include "webhook/decisions/offline/manifests.h"

#include <errno.h>

#include "common/flag.h"
#include "webhook/decisions/inject/foreign_sidecars.h"
#include "webhook/decisions/inject/inject.h"

static const char *namespace_of(const struct manifests *manifests, const cJSON *object) {
    const char *name = yaml_scalar_text(json_at(object, "metadata", "namespace"));
    return name && *name ? name : manifests->default_namespace;
}

static bool learn_namespace(struct manifests *manifests, const cJSON *namespace) {
    const char *name = yaml_scalar_text(json_at(namespace, "metadata", "name")) ?: "";
    manifests->namespaces.value_size = sizeof(bool);
    uint32_t id = table_add(&manifests->namespaces, name, strlen(name), NULL);
    if (id != TABLE_NONE)
        flag_parse(yaml_scalar_text(json_at(namespace, "metadata", "labels", ENABLED_LABEL)) ?: "",
                   table_value(&manifests->namespaces, id));
    return id != TABLE_NONE;
}

static bool learn_object(void *context, cJSON *object, struct error *err) {
    struct manifests *manifests = context;
    const char *kind = json_text(object, "kind", "");
    bool is_noted = true;
    if (text_is(kind, "LimitRange"))
        is_noted = cluster_rules_add(&manifests->rules, RULE_LIMIT_RANGE, namespace_of(manifests, object), object);
    else if (text_is(kind, "RuntimeClass"))
        is_noted = cluster_rules_add(&manifests->rules, RULE_RUNTIME_CLASS, "", object);
    else if (text_is(kind, "Namespace"))
        is_noted = learn_namespace(manifests, object);
    return is_noted || error_no_memory(err);
}

static bool learn_piece(void *context, const struct piece *piece, struct error *err) {
    struct manifests *manifests = context;
    struct buffer *changes = &manifests->files[manifests->file_count - 1].changes;
    while (changes->length <= piece->number)
        if (!buffer_append(changes, "", 1))
            return error_no_memory(err);
    return piece_visit_objects(piece, learn_object, manifests, err);
}

bool manifests_add(struct manifests *manifests, const char *file, const char *text, size_t length, struct error *err) {
    if (!array_reserve(&manifests->files, &manifests->file_capacity, manifests->file_count + 1,
                       sizeof *manifests->files))
        return error_no_memory(err);
    struct manifest_file *added = &manifests->files[manifests->file_count++];
    added->name = strdup(file);
    if (!added->name)
        return error_no_memory(err);
    return (yaml_stream_open(text, length, &added->stream, err) &&
            pieces_visit(&added->stream, learn_piece, manifests, err)) ||
           error_wrap(err, "%s", file);
}

void manifests_release(struct manifests *manifests) {
    for (size_t i = 0; i < manifests->file_count; i++) {
        free(manifests->files[i].name);
        yaml_stream_release(&manifests->files[i].stream);
        buffer_release(&manifests->files[i].changes);
    }
    free(manifests->files);
    table_release(&manifests->namespaces);
    cluster_rules_release(&manifests->rules);
    sharing_release(&manifests->sharing);
}

/* ---- Deciding ---------------------------------------------------------------------------------------------------- */

static bool mirror(struct manifest *manifest, struct error *err) {
    const struct subject *subject = &manifest->subject;
    AUTO(patch_release) struct patch patch = {.document = manifest->object};
    inject_mirror(subject, NULL, &patch);
    if (patch.failed) {
        *err = patch.error;
        return error_wrap(err, "line %d", yaml_line(manifest->object));
    }
    manifest->is_changed |= patch.operations.length > 0;
    /* A fault in a copy is to be mended in its original. */
    cJSON *copies = json_at(subject->pod, "metadata", "annotations"), *copy;
    cJSON_ArrayForEach (copy, copies)
        if (!yaml_line(copy))
            copy->valueint = yaml_line(json_at(manifest->object, "metadata", "annotations", copy->string));
    return true;
}

static bool decide(struct manifests *manifests, struct manifest *manifest, struct error *err) {
    struct subject *subject = &manifest->subject;
    if (!subject_from_object(subject, manifest->object, manifests->default_namespace))
        return true;
    if (!mirror(manifest, err))
        return false;
    uint32_t id = table_find(&manifests->namespaces, subject->namespace, strlen(subject->namespace));
    bool is_labelled = id != TABLE_NONE && *(const bool *)table_value(&manifests->namespaces, id);
    const struct plan_inputs inputs = {.policy = manifests->policy,
                                       .settings = manifests->settings,
                                       .now = manifests->now,
                                       .rules = &manifests->rules,
                                       .is_namespace_enabled = manifests->is_all_enabled || is_labelled};
    if (!plan_with_foreign_sidecars(subject, &inputs, &manifest->plan))
        return error_no_memory(err);
    sharing_add_notices(&manifests->sharing, subject, &manifest->plan);
    sharing_record(&manifests->sharing, subject, &manifest->plan, manifests->now);
    return true;
}

struct tour {
    struct manifests *manifests;
    struct manifest_file *file;
    size_t document;
    manifest_visitor *visit;
    void *context;
};

static bool visit_object(void *context, cJSON *object, struct error *err) {
    const struct tour *tour = context;
    struct manifest manifest = {.object = object, .file = tour->file->name};
    bool is_done = decide(tour->manifests, &manifest, err) && tour->visit(tour->context, &manifest, err);
    if (manifest.is_changed)
        tour->file->changes.data[tour->document] = true;
    plan_release(&manifest.plan);
    return is_done;
}

bool manifests_visit_piece(struct manifests *manifests, struct manifest_file *file, const struct piece *piece,
                           manifest_visitor *visit, void *context, struct error *err) {
    return piece_visit_objects(piece, visit_object, &(struct tour){manifests, file, piece->number, visit, context},
                               err);
}

static bool visit_piece(void *context, const struct piece *piece, struct error *err) {
    const struct tour *tour = context;
    return manifests_visit_piece(tour->manifests, tour->file, piece, tour->visit, tour->context, err);
}

bool manifests_visit(struct manifests *manifests, manifest_visitor *visit, void *context, struct error *err) {
    for (size_t i = 0; i < manifests->file_count; i++) {
        struct tour tour = {.manifests = manifests, .file = &manifests->files[i], .visit = visit, .context = context};
        if (!pieces_visit(&tour.file->stream, visit_piece, &tour, err))
            return error_wrap(err, "%s", tour.file->name);
    }
    return true;
}

struct change manifest_change(const struct manifest *manifest) {
    return (struct change){
        .subject = &manifest->subject, .plan = &manifest->plan, .ownership = ownership_in_file(&manifest->subject)};
}

int manifest_line(const struct manifest *manifest, const cJSON *container, const char *remark) {
    int line = remark ? remark_source(remark).line : 0;
    return line ?: yaml_line(container) ?: yaml_line(manifest->object);
}

/* ---- Injecting --------------------------------------------------------------------------------------------------- */

/* The API server takes only strings here, so an unquoted true or 1.10 was meant as one. Returns whether one was found.
 */
static bool quote_metadata(const cJSON *holder) {
    bool was_quoted = false;
    for (const char *const *key = WORDS("annotations", "labels"); *key; key++) {
        cJSON *map = json_at(holder, "metadata", *key), *value;
        cJSON_ArrayForEach (value, map) {
            if (yaml_scalar_text(value) && !cJSON_IsString(value)) {
                value->type = cJSON_String;
                was_quoted = true;
            }
        }
    }
    return was_quoted;
}

bool manifest_inject(struct manifest *manifest, const struct settings *settings, struct error *err) {
    const struct subject *subject = &manifest->subject;
    if (!manifest->plan.is_opted_in)
        return true;
    /* Such as a Deployment's ReplicaSet: a change would make its owner replace it. */
    if (!subject->is_pod && subject->controller && subject->kind->mirroring == MIRROR_NEVER)
        return true;
    manifest->is_changed |= quote_metadata(subject->object);
    manifest->is_changed |= quote_metadata(subject->pod);
    AUTO(patch_release) struct patch patch = {.document = manifest->object};
    bool is_injected = inject_plan(subject, &manifest->plan, settings, &patch, err);
    manifest->is_changed |= patch.operations.length > 0;
    return is_injected || error_wrap(err, "line %d", yaml_line(manifest->object));
}
