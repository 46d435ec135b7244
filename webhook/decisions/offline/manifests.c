#include "webhook/decisions/offline/manifests.h"

#include <errno.h>

#include "common/flag.h"
#include "webhook/decisions/inject/foreign_sidecars.h"
#include "webhook/decisions/inject/inject.h"

struct manifest_file {
    char *name;
    struct yaml_stream stream;
};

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

/* Notes an object that bears on other objects' pods. False when out of memory. */
static bool learn(struct manifests *manifests, const char *kind, const cJSON *object) {
    if (text_is(kind, "LimitRange"))
        return cluster_rules_add(&manifests->rules, RULE_LIMIT_RANGE, namespace_of(manifests, object), object);
    if (text_is(kind, "RuntimeClass"))
        return cluster_rules_add(&manifests->rules, RULE_RUNTIME_CLASS, "", object);
    return !text_is(kind, "Namespace") || learn_namespace(manifests, object);
}

/* The items of a DeploymentList, as the API server sends it, do not name their kind. */
static bool name_item(cJSON *item, const cJSON *list, struct error *err) {
    const char *list_kind = json_text(list, "kind", "List");
    if (!cJSON_IsObject(item) || json_get(item, "kind") || text_is(list_kind, "List"))
        return true;
    AUTO(release_memory) char *kind = strndup(list_kind, strlen(list_kind) - strlen("List"));
    if (!kind || !cJSON_AddStringToObject(item, "kind", kind))
        return error_no_memory(err);
    if (json_get(item, "apiVersion"))
        return true;
    return cJSON_AddStringToObject(item, "apiVersion", json_text(list, "apiVersion", "v1")) || error_no_memory(err);
}

static bool add_object(struct manifests *manifests, const char *file, cJSON *object, struct error *err) {
    const char *kind = json_text(object, "kind", "");
    cJSON *items = cJSON_IsArray(object) ? object : json_get(object, "items");
    bool is_list = strlen(kind) >= strlen("List") && text_is(kind + strlen(kind) - strlen("List"), "List");
    if (items == object || (is_list && cJSON_IsArray(items))) {
        for (cJSON *item = items->child; item; item = item->next)
            if (!cJSON_IsNull(item) && (!name_item(item, object, err) || !add_object(manifests, file, item, err)))
                return false;
        return true;
    }
    if (text_is(kind, "List") && (!items || cJSON_IsNull(items)))
        return true;
    if (!cJSON_IsObject(object))
        return error_set(err, EINVAL, "line %d: expected a Kubernetes object, but found plain text", yaml_line(object));
    const struct workload_kind *meant = workload_kind_mistyped(json_text(object, "apiVersion", ""), kind);
    if (meant)
        return error_set(err, EINVAL, "line %d: there is no kind " QUOTED "; did you mean %s?", yaml_line(object), kind,
                         meant->name);
    if (!array_reserve(&manifests->items, &manifests->capacity, manifests->count + 1, sizeof *manifests->items))
        return error_no_memory(err);
    manifests->items[manifests->count++] = (struct manifest){object, file, manifests->document_count - 1};
    return learn(manifests, kind, object) || error_no_memory(err);
}

bool manifests_add(struct manifests *manifests, const char *file, const char *text, size_t length, struct error *err) {
    if (!array_reserve(&manifests->streams, &manifests->stream_capacity, manifests->stream_count + 1,
                       sizeof *manifests->streams))
        return error_no_memory(err);
    struct manifest_file *added = &manifests->streams[manifests->stream_count++];
    added->name = strdup(file);
    if (!added->name)
        return error_no_memory(err);
    if (!yaml_stream_parse(text, length, &added->stream, err))
        return error_wrap(err, "%s", file);
    for (size_t i = 0; i < added->stream.count; i++) {
        const struct yaml_document *document = &added->stream.documents[i];
        if (!array_reserve(&manifests->documents, &manifests->document_capacity, manifests->document_count + 1,
                           sizeof *manifests->documents))
            return error_no_memory(err);
        manifests->documents[manifests->document_count++].yaml = *document;
        if (document->root && !add_object(manifests, added->name, document->root, err))
            return error_wrap(err, "%s", file);
    }
    return true;
}

void manifests_release(struct manifests *manifests) {
    for (size_t i = 0; i < manifests->stream_count; i++) {
        free(manifests->streams[i].name);
        yaml_stream_release(&manifests->streams[i].stream);
    }
    free(manifests->streams);
    free(manifests->items);
    free(manifests->documents);
    table_release(&manifests->namespaces);
    cluster_rules_release(&manifests->rules);
}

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

static bool wrap_with_place(const struct manifest *manifest, struct error *err) {
    return error_wrap(err, "%s: line %d", manifest->file, yaml_line(manifest->object));
}

bool manifests_decide(struct manifests *manifests, size_t index, const struct policy *policy,
                      const struct settings *settings, struct decision *decision, struct error *err) {
    const struct manifest *manifest = &manifests->items[index];
    struct subject *subject = &decision->subject;
    if (!subject_from_object(subject, manifest->object, manifests->default_namespace))
        return true;
    AUTO(patch_release) struct patch patch = {.document = manifest->object};
    inject_mirror(subject, NULL, &patch);
    if (patch.failed) {
        *err = patch.error;
        return wrap_with_place(manifest, err);
    }
    manifests->documents[manifest->document].is_changed |= patch.operations.length > 0;

    uint32_t id = table_find(&manifests->namespaces, subject->namespace, strlen(subject->namespace));
    bool is_labelled = id != TABLE_NONE && *(const bool *)table_value(&manifests->namespaces, id);
    const struct plan_inputs inputs = {.policy = policy,
                                       .settings = settings,
                                       .now = manifests->now,
                                       .rules = &manifests->rules,
                                       .is_namespace_enabled = manifests->is_all_enabled || is_labelled};
    return plan_with_foreign_sidecars(subject, &inputs, &decision->plan) || error_no_memory(err);
}

bool manifests_inject(struct manifests *manifests, size_t index, const struct decision *decision,
                      const struct settings *settings, struct error *err) {
    const struct manifest *manifest = &manifests->items[index];
    const struct subject *subject = &decision->subject;
    /* Such as a Deployment's ReplicaSet: a change would make its owner replace it. */
    bool is_managed = !subject->is_pod && subject->controller && subject->kind->mirroring == MIRROR_NEVER;
    if (!decision->plan.is_opted_in || is_managed)
        return true;
    bool *is_changed = &manifests->documents[manifest->document].is_changed;
    *is_changed |= quote_metadata(subject->object);
    *is_changed |= quote_metadata(subject->pod);
    AUTO(patch_release) struct patch patch = {.document = manifest->object};
    bool is_injected = inject_plan(subject, &decision->plan, settings, &patch, err);
    *is_changed |= patch.operations.length > 0;
    return is_injected || wrap_with_place(manifest, err);
}

/* Directives, an end marker or a block scalar with no last line break would read differently among other documents. */
static bool can_be_copied(const struct yaml_document *document) {
    const char *text = document->text;
    size_t length = document->length;
    if (!text)
        return false;
    bool has_directive = *text == '%' || memmem(text, length, "\n%", 2);
    bool has_end_marker = memmem(text, length, "\n...", 4);
    bool may_have_block = memchr(text, '|', length) || memchr(text, '>', length);
    return !has_directive && !has_end_marker && (!may_have_block || text[length - 1] == '\n');
}

bool manifests_append_yaml(const struct manifests *manifests, struct buffer *out) {
    for (size_t i = 0; i < manifests->document_count; i++) {
        const struct yaml_document *document = &manifests->documents[i].yaml;
        if (!document->root)
            continue;
        bool is_copied = !manifests->documents[i].is_changed && can_be_copied(document);
        if (out->length && !(is_copied && text_starts_with(document->text, "---")))
            buffer_append_text(out, "---\n");
        if (is_copied)
            buffer_append(out, document->text, document->length);
        else
            yaml_append(out, document->root);
        if (out->length && out->data[out->length - 1] != '\n')
            buffer_append_text(out, "\n");
    }
    return !out->failed;
}

bool manifests_append_json(const struct manifests *manifests, struct buffer *out) {
    AUTO(release_json) cJSON *list = cJSON_CreateObject();
    if (!cJSON_AddStringToObject(list, "apiVersion", "v1") || !cJSON_AddStringToObject(list, "kind", "List") ||
        !cJSON_AddArrayToObject(list, "items"))
        return false;
    for (size_t i = 0; i < manifests->count; i++)
        out->failed |= !cJSON_AddItemReferenceToArray(json_get(list, "items"), manifests->items[i].object);
    return yaml_append_as_json(out, list);
}
