#include "webhook/decisions/inject/unmirrored.h"

#include "contract/annotations.h"
#include "webhook/decisions/inject/inject.h"

static const char *const kind_names[] = {"Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob", NULL};

static const char *metadata_text(const cJSON *object, const char *key) {
    return json_text(json_get(object, "metadata"), key, "");
}

static bool has_our_annotation(const cJSON *holder) {
    const cJSON *annotations = json_at(holder, "metadata", "annotations"), *entry;
    cJSON_ArrayForEach (entry, annotations)
        if (text_starts_with(entry->string ?: "", ANNOTATION_PREFIX))
            return true;
    return false;
}

static bool has_finished(const cJSON *workload) {
    const cJSON *conditions = json_at(workload, "status", "conditions");
    return text_is(json_text(list_find(conditions, "type", "Complete", NULL), "status", NULL), "True") ||
           text_is(json_text(list_find(conditions, "type", "Failed", NULL), "status", NULL), "True");
}

/* Returns the size of what it added. */
static size_t add_differences(cJSON *changes, const struct subject *before, const struct subject *after) {
    size_t size = 0;
    for (const struct subject *const *side = (const struct subject *[]){before, after, NULL}; *side; side++) {
        const cJSON *annotations = json_at((*side)->pod, "metadata", "annotations"), *entry;
        cJSON_ArrayForEach (entry, annotations) {
            const char *key = entry->string ?: "";
            if (!text_starts_with(key, ANNOTATION_PREFIX) || annotation_is_podprofs(key) || json_get(changes, key))
                continue;
            const char *value = subject_annotation(after, key);
            if (value && text_is(subject_annotation(before, key), value))
                continue;
            size += strlen(key) + strlen(value ?: "");
            if (size > UNMIRRORED_MAX_BYTES)
                return size;
            cJSON_AddItemToObject(changes, key, value ? cJSON_CreateString(value) : cJSON_CreateNull());
        }
    }
    return size;
}

/* What mirroring would change in the template. Returns its size. */
static size_t find_changes(enum owner_kind kind, const cJSON *workload, cJSON *changes) {
    struct subject before, after;
    subject_init(&before, workload_kind_find("", kind_names[kind]), (cJSON *)workload, "");
    if (!has_our_annotation(workload) && !subject_annotation(&before, annotation_key(ANNOTATION_MIRRORED)))
        return 0;
    AUTO(release_json) cJSON *copy = cJSON_Duplicate(workload, true);
    AUTO(patch_release) struct patch patch = {.document = copy};
    subject_init(&after, before.kind, copy, "");
    inject_mirror(&after, NULL, &patch);
    return patch.operations.length && !patch.failed ? add_differences(changes, &before, &after) : 0;
}

bool unmirrored_note(struct unmirrored *set, enum owner_kind kind, const cJSON *workload) {
    unmirrored_forget(set, workload);
    AUTO(release_json) cJSON *changes = cJSON_CreateObject();
    size_t size = has_finished(workload) ? 0 : find_changes(kind, workload, changes);
    if (!size)
        return true;
    if (size > UNMIRRORED_MAX_BYTES || set->count == UNMIRRORED_MAX_WORKLOADS)
        return false;
    const char *namespace = metadata_text(workload, "namespace");
    if (!set->by_namespace)
        set->by_namespace = cJSON_CreateObject();
    cJSON *by_name = json_get(set->by_namespace, namespace) ?: cJSON_AddObjectToObject(set->by_namespace, namespace);
    if (!cJSON_AddItemToObject(by_name, metadata_text(workload, "name"), changes))
        return false;
    changes = NULL;
    set->count++;
    return true;
}

void unmirrored_forget(struct unmirrored *set, const cJSON *workload) {
    cJSON *by_name = json_get(set->by_namespace, metadata_text(workload, "namespace"));
    cJSON *changes = json_get(by_name, metadata_text(workload, "name"));
    if (!changes)
        return;
    cJSON_Delete(cJSON_DetachItemViaPointer(by_name, changes));
    set->count--;
    if (!by_name->child)
        cJSON_Delete(cJSON_DetachItemViaPointer(set->by_namespace, by_name));
}

static bool sets_enabled(const cJSON *changes) {
    return json_text(changes, annotation_key(ANNOTATION_ENABLED), NULL);
}

bool unmirrored_opts_in(const struct unmirrored *set, const cJSON *workload) {
    return sets_enabled(
        json_at(set->by_namespace, metadata_text(workload, "namespace"), metadata_text(workload, "name")));
}

void unmirrored_release(struct unmirrored *set) {
    cJSON_Delete(set->by_namespace);
    *set = (struct unmirrored){0};
}

/* A ReplicaSet or a Job bears the name of the Deployment or the CronJob that made it. */
static const cJSON *changes_for_grandparent(const struct unmirrored *set, const struct subject *pod) {
    const cJSON *by_name = json_get(set->by_namespace, pod->namespace);
    struct span name = pod->identity.workload;
    if (!by_name || name.length == strlen(json_text(pod->controller, "name", "")))
        return NULL;
    AUTO(release_memory) char *key = strndup(name.at, name.length);
    return json_get(by_name, key);
}

static const cJSON *changes_for(const struct unmirrored *sets, const struct subject *pod) {
    const char *owner = json_text(pod->controller, "kind", ""), *name = json_text(pod->controller, "name", "");
    if (!workload_kind_find(json_text(pod->controller, "apiVersion", ""), owner))
        return NULL;
    if (text_is(owner, "ReplicaSet"))
        return subject_label(pod, "pod-template-hash") ? changes_for_grandparent(&sets[OWNER_DEPLOYMENT], pod) : NULL;
    int kind = words_find(kind_names, span_of(owner));
    const cJSON *changes = kind < 0 ? NULL : json_at(sets[kind].by_namespace, pod->namespace, name);
    return changes || kind != OWNER_JOB ? changes : changes_for_grandparent(&sets[OWNER_CRON_JOB], pod);
}

void unmirrored_catch_up(const struct unmirrored *sets, const struct subject *pod, struct patch *patch) {
    const cJSON *changes = changes_for(sets, pod), *change;
    cJSON_ArrayForEach (change, changes) {
        if (cJSON_IsString(change))
            patch_set_text(patch, "/metadata/annotations", change->string, change->valuestring);
        else
            patch_remove(patch, "/metadata/annotations", change->string);
    }
}

static bool opts_any_in(const cJSON *by_name) {
    const cJSON *changes;
    cJSON_ArrayForEach (changes, by_name)
        if (sets_enabled(changes))
            return true;
    return false;
}

static int compare_texts(const void *one, const void *other) {
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

size_t unmirrored_append_namespaces(const struct unmirrored *sets, struct buffer *out) {
    AUTO(release_memory)
    const char **names = calloc((size_t)OWNER_KIND_COUNT * UNMIRRORED_MAX_WORKLOADS, sizeof *names);
    out->failed |= !names;
    if (!names)
        return 0;
    size_t count = 0;
    for (enum owner_kind kind = 0; kind < OWNER_KIND_COUNT; kind++) {
        const cJSON *by_name;
        cJSON_ArrayForEach (by_name, sets[kind].by_namespace)
            if (opts_any_in(by_name))
                names[count++] = by_name->string;
    }
    /* Sorted, so that every replica writes the same. */
    qsort(names, count, sizeof *names, compare_texts);
    struct json_writer json = {.out = out};
    size_t distinct = 0;
    json_begin_array(&json, NULL);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || !text_is(names[i], names[i - 1])) {
            json_write_text(&json, NULL, names[i]);
            distinct++;
        }
    }
    json_end_array(&json);
    return distinct;
}
