/* Keeps a workload's template in step with the workload's own annotations. */
#include "common/yaml.h"
#include "webhook/inject/inject.h"

enum { MAX_MIRRORED = 1024, KEY_MAX_BYTES = 128 };

static const char *own_annotation(const struct subject *subject, const char *key) {
    return yaml_scalar_text(json_at(subject->object, "metadata", "annotations", key));
}

/* Whether someone wrote the template's value in this very update, over what had been mirrored. */
static bool was_overwritten(const struct subject *subject, const struct subject *old, const char *key) {
    const char *now = subject_annotation(subject, key), *before = old ? subject_annotation(old, key) : NULL;
    return now && before && !text_is(now, before) && !text_is(own_annotation(subject, key), now);
}

static int compare_keys(const void *one, const void *other) {
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

void inject_mirror(const struct subject *subject, const struct subject *old, struct patch *patch) {
    enum mirroring mirroring = subject->kind->mirroring;
    if (mirroring == MIRROR_NEVER || (mirroring == MIRROR_ON_CREATE && old) || !cJSON_IsObject(subject->pod))
        return;
    char path[96];
    snprintf(path, sizeof path, "%s/metadata/annotations", subject->kind->pod_path);

    AUTO(table_release) struct table copies = {0};
    const char *list = subject_annotation(subject, MIRRORED_ANNOTATION) ?: "";
    struct span item;
    for (size_t count = 0; count < MAX_MIRRORED && words_next(&list, &item); count++) {
        char key[KEY_MAX_BYTES];
        snprintf(key, sizeof key, "%.*s", SPAN_ARGS(item));
        if (!annotation_is_known(key) || was_overwritten(subject, old, key))
            continue;
        if (own_annotation(subject, key))
            table_add(&copies, key, strlen(key), NULL);
        else
            patch_remove(patch, path, key);
    }

    const char *keys[MAX_MIRRORED];
    size_t count = 0;
    const cJSON *own = json_at(subject->object, "metadata", "annotations");
    for (const cJSON *entry = cJSON_IsObject(own) ? own->child : NULL; entry && count < MAX_MIRRORED;
         entry = entry->next) {
        const char *key = entry->string;
        if (annotation_is_known(key) && yaml_scalar_text(entry) && strlen(key) < KEY_MAX_BYTES &&
            !strpbrk(key, ", \t\r\n") &&
            (!subject_annotation(subject, key) || table_find(&copies, key, strlen(key)) != TABLE_NONE)) {
            patch_set_text(patch, path, key, yaml_scalar_text(entry));
            keys[count++] = key;
        }
    }
    /* Sorted, since any change to the template rolls the pods. */
    qsort(keys, count, sizeof *keys, compare_keys);
    AUTO(buffer_release) struct buffer mirrored = {0};
    for (size_t i = 0; i < count; i++)
        buffer_printf(&mirrored, "%s%s", i ? "," : "", keys[i]);
    if (count)
        patch_set_text(patch, path, MIRRORED_ANNOTATION, patch_value(patch, &mirrored));
    else
        patch_remove(patch, path, MIRRORED_ANNOTATION);
}
