/* Keeps a workload's template in step with the workload's own annotations. */
#include "common/yaml/yaml.h"
#include "webhook/decisions/inject/inject.h"

enum { MAX_MIRRORED = 1024, KEY_MAX_BYTES = 128, MAX_MANAGERS = 32 };

static bool is_mirrored_key(const char *key) {
    enum annotation annotation;
    const char *container;
    return annotation_find(key, &annotation, &container) && annotation_table[annotation].is_mirrored &&
           (!container || annotation_table[annotation].takes_container);
}

static const char *own_annotation(const struct subject *subject, const char *key) {
    return yaml_scalar_text(json_at(subject->object, "metadata", "annotations", key));
}

/* Whether someone wrote the template's value in this very update, over what had been mirrored. */
static bool was_overwritten(const struct subject *subject, const struct subject *old, const char *key) {
    const char *now = subject_annotation(subject, key), *before = old ? subject_annotation(old, key) : NULL;
    return now && before && !text_is(now, before) && !text_is(own_annotation(subject, key), now);
}

/* What `kubectl apply` last sent, or NULL. */
static cJSON *read_last_applied(const struct subject *subject) {
    const char *text = own_annotation(subject, "kubectl.kubernetes.io/last-applied-configuration");
    return text ? json_parse(text, strlen(text), &(struct error){0}) : NULL;
}

/* Whether a manifest, or a manager's fields with their prefix, has `key` in its template. One that has the list of
 * copies too was saved from the cluster, and says nothing of who wrote the key. */
static bool template_names(const struct subject *subject, const cJSON *node, const char *prefix, const char *key) {
    char path[96], name[KEY_MAX_BYTES + 8];
    snprintf(path, sizeof path, "%s/metadata/annotations", subject->kind->pod_path);
    for (const char *at = path; *at++; at += strcspn(at, "/")) {
        snprintf(name, sizeof name, "%s%.*s", prefix, (int)strcspn(at, "/"), at);
        node = json_get(node, name);
    }
    snprintf(name, sizeof name, "%s%s", prefix, annotation_key(ANNOTATION_MIRRORED));
    if (json_get(node, name))
        return false;
    snprintf(name, sizeof name, "%s%s", prefix, key);
    return json_get(node, name);
}

/* Applying the value that was mirrored changes nothing in the template, so only the records of the apply show it. */
static bool is_applied(const struct subject *subject, const cJSON *last_applied, const char *key) {
    const cJSON *managers = json_at(subject->object, "metadata", "managedFields");
    const cJSON *manager = cJSON_IsArray(managers) ? managers->child : NULL;
    for (int count = 0; manager && count < MAX_MANAGERS; manager = manager->next, count++)
        if (text_is(json_text(manager, "operation", NULL), "Apply") &&
            template_names(subject, json_get(manager, "fieldsV1"), "f:", key))
            return true;
    return template_names(subject, last_applied, "", key);
}

static int compare_keys(const void *one, const void *other) {
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

/* The workload, and what it was before an update. */
struct mirror {
    const struct subject *subject, *old;
    struct patch *patch;
    char path[96];       /* of the template's annotations */
    struct table copies; /* the keys in the template that are still the webhook's to change */
};

/* Goes through the last list of copies. One that its author has written since is theirs, and is left alone. One whose
 * original has gone goes too. */
static void review_copies(struct mirror *mirror) {
    const struct subject *subject = mirror->subject, *old = mirror->old;
    const char *list = subject_annotation(subject, annotation_key(ANNOTATION_MIRRORED)) ?: "";
    AUTO(release_json) cJSON *applied = old && *list ? read_last_applied(subject) : NULL;
    AUTO(release_json) cJSON *applied_before = applied ? read_last_applied(old) : NULL;
    struct span item;
    for (size_t count = 0; count < MAX_MIRRORED && words_next(&list, &item); count++) {
        char key[KEY_MAX_BYTES];
        snprintf(key, sizeof key, "%.*s", SPAN_ARGS(item));
        if (!is_mirrored_key(key))
            continue;
        bool is_newly_applied = old && is_applied(subject, applied, key) && !is_applied(old, applied_before, key);
        if (is_newly_applied || was_overwritten(subject, old, key))
            continue;
        if (own_annotation(subject, key))
            table_add(&mirror->copies, key, strlen(key), NULL);
        else
            patch_remove(mirror->patch, mirror->path, key);
    }
}

static bool should_copy(const struct mirror *mirror, const char *key) {
    bool can_be_listed = strlen(key) < KEY_MAX_BYTES && !strpbrk(key, ", \t\r\n");
    if (!can_be_listed || !is_mirrored_key(key))
        return false;
    bool is_copy = table_find(&mirror->copies, key, strlen(key)) != TABLE_NONE;
    return is_copy || !subject_annotation(mirror->subject, key);
}

static void record_copies(const struct mirror *mirror, const char **keys, size_t count) {
    /* Sorted, since any change to the template rolls the pods. */
    qsort(keys, count, sizeof *keys, compare_keys);
    AUTO(buffer_release) struct buffer list = {0};
    for (size_t i = 0; i < count; i++)
        buffer_printf(&list, "%s%s", i ? "," : "", keys[i]);
    if (count)
        patch_set_text(mirror->patch, mirror->path, annotation_key(ANNOTATION_MIRRORED),
                       patch_text(mirror->patch, &list));
    else
        patch_remove(mirror->patch, mirror->path, annotation_key(ANNOTATION_MIRRORED));
}

static void make_copies(const struct mirror *mirror) {
    const char *keys[MAX_MIRRORED];
    size_t count = 0;
    const cJSON *own = json_at(mirror->subject->object, "metadata", "annotations");
    for (const cJSON *entry = cJSON_IsObject(own) ? own->child : NULL; entry && count < MAX_MIRRORED;
         entry = entry->next) {
        if (yaml_scalar_text(entry) && should_copy(mirror, entry->string)) {
            patch_set_text(mirror->patch, mirror->path, entry->string, yaml_scalar_text(entry));
            keys[count++] = entry->string;
        }
    }
    record_copies(mirror, keys, count);
}

void inject_mirror(const struct subject *subject, const struct subject *old, struct patch *patch) {
    enum mirroring mirroring = subject->kind->mirroring;
    bool may_change_template = mirroring == MIRROR_ALWAYS || (mirroring == MIRROR_ON_CREATE && !old);
    if (!may_change_template || !cJSON_IsObject(subject->pod))
        return;
    struct mirror mirror = {.subject = subject, .old = old, .patch = patch};
    snprintf(mirror.path, sizeof mirror.path, "%s/metadata/annotations", subject->kind->pod_path);
    review_copies(&mirror);
    make_copies(&mirror);
    table_release(&mirror.copies);
}
