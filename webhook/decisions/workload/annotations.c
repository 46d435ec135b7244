#include "webhook/decisions/workload/annotations.h"

#include "common/yaml/yaml.h"
#include "webhook/decisions/workload/annotation_value.h"
#include "webhook/decisions/workload/containers.h"

/* Room for every container, and as many names that are mistakes. Those have had their warnings long before. */
enum { MAX_NAMES = 2 * POD_MAX_CONTAINERS };

struct reading {
    const struct subject *subject;
    struct annotations *annotations;
    struct remarks *warnings;
    struct remark_source source;  /* of the annotation that is being read */
    struct table container_names; /* filled on first need */
    bool failed;
};

static void list_containers(struct reading *reading) {
    const cJSON *container;
    for (const char *const *key = WORDS("containers", "initContainers"); *key; key++) {
        const cJSON *list = json_get(reading->subject->spec, *key);
        cJSON_ArrayForEach (container, list) {
            const char *name = json_text(container, "name", "");
            bool keeps_running = text_is(*key, "containers") || is_native_sidecar(container);
            if (keeps_running && !text_is(name, SIDECAR_NAME))
                reading->failed |= table_add(&reading->container_names, name, strlen(name), NULL) == TABLE_NONE;
        }
    }
}

static void check_container(struct reading *reading, const char *key, struct span name) {
    struct table *names = &reading->container_names;
    if (!names->count)
        list_containers(reading);
    if (table_find(names, name.at, name.length) != TABLE_NONE || remarks_count_if_full(reading->warnings))
        return;
    const char *nearest = "";
    for (uint32_t id = 0, fewest = UINT32_MAX; id < names->count && id < POD_MAX_CONTAINERS; id++) {
        unsigned edits = words_distance(name, span_of(table_key(names, id, NULL)));
        if (edits < fewest) {
            fewest = edits;
            nearest = table_key(names, id, NULL);
        }
    }
    remarks_add_at(reading->warnings, reading->source,
                   "%.100s: the pod has no long-running container \"%.*s\"; did you mean " QUOTED "?", key,
                   name.length < 80 ? (int)name.length : 80, name.at, nearest);
}

static void select_containers(struct reading *reading, const char *key, const char *list) {
    for (struct span name; reading->annotations->selected.count < MAX_NAMES && words_next(&list, &name);) {
        reading->failed |= table_add(&reading->annotations->selected, name.at, name.length, NULL) == TABLE_NONE;
        check_container(reading, key, name);
    }
}

/* NULL when there is no room. */
static struct annotation_value *slot_for(struct reading *reading, enum annotation annotation, const char *container) {
    struct annotations *annotations = reading->annotations;
    if (!container)
        return &annotations->general[annotation];
    if (annotations->by_container.count >= MAX_NAMES)
        return NULL;
    uint32_t id = table_add(&annotations->by_container, container, strlen(container), NULL);
    if (id == TABLE_NONE) {
        reading->failed = true;
        return NULL;
    }
    struct annotation_value *values = table_value(&annotations->by_container, id);
    return &values[annotation];
}

static void warn_of_unknown_key(struct reading *reading, const char *key) {
    if (annotation_is_podprofs(key) || remarks_count_if_full(reading->warnings))
        return;
    const char *names[ANNOTATION_COUNT + 1] = {0};
    size_t count = 0;
    for (enum annotation each = 0; each < ANNOTATION_COUNT; each++)
        if (!annotation_table[each].is_written_by_podprof)
            names[count++] = annotation_name(each);
    const char *name = key + strlen(ANNOTATION_PREFIX), *suffix = strchrnul(name, '.');
    remarks_add_at(reading->warnings, reading->source,
                   "unknown annotation %.100s is ignored; did you mean " ANNOTATION_PREFIX "%s%.65s?", key,
                   words_nearest(names, (struct span){name, (size_t)(suffix - name)}), suffix);
}

static void warn_of_suffix(struct reading *reading, const char *key, enum annotation annotation) {
    /* Whoever writes enabled.CONTAINER wants to choose containers. */
    enum annotation meant = annotation == ANNOTATION_ENABLED ? ANNOTATION_CONTAINERS : annotation;
    remarks_add_at(reading->warnings, reading->source,
                   "%.100s is ignored: it takes no container name; did you mean %s?", key, annotation_key(meant));
}

/* The first value that is read for a key wins. */
static void read_value(struct reading *reading, const char *key, enum annotation annotation, const char *container,
                       const char *text) {
    struct annotation_value *value = slot_for(reading, annotation, container);
    if (!value || value->text)
        return;
    *value = (struct annotation_value){.text = text, .line = reading->source.line, .is_for_one = container};
    char advice[ANNOTATION_ADVICE_SIZE];
    if (!annotation_value_parse(annotation, text, &value->number, advice))
        remarks_add_at(reading->warnings, reading->source, "%.100s: " QUOTED " is not valid; %s", key, text, advice);
    else if (annotation == ANNOTATION_CONTAINERS)
        select_containers(reading, key, text);
    if (container)
        check_container(reading, key, span_of(container));
}

static void read_one(struct reading *reading, const char *key, const char *text, bool needs_mirroring) {
    enum annotation annotation;
    const char *container;
    if (!annotation_find(key, &annotation, &container))
        warn_of_unknown_key(reading, key);
    else if (container && !annotation_table[annotation].takes_container)
        warn_of_suffix(reading, key, annotation);
    else if (needs_mirroring && !annotation_table[annotation].is_mirrored)
        remarks_add_at(reading->warnings, reading->source, "%.100s is ignored on a workload; put it on a pod", key);
    else
        read_value(reading, key, annotation, container, text);
}

/* Such as podprof.io/enabled. */
static void check_foreign_key(struct reading *reading, const char *key) {
    const char *slash = text_starts_with(key, "podprof") ? strchr(key, '/') : NULL;
    if (slash)
        remarks_add_at(reading->warnings, reading->source,
                       "annotation %.100s is ignored; did you mean " ANNOTATION_PREFIX "%.64s?", key, slash + 1);
}

static void read_metadata(struct reading *reading, const cJSON *holder) {
    const cJSON *annotations = json_at(holder, "metadata", "annotations");
    bool needs_mirroring = holder != reading->subject->pod;
    for (const cJSON *item = cJSON_IsObject(annotations) ? annotations->child : NULL; item; item = item->next) {
        reading->source = (struct remark_source){TOPIC_ANNOTATION, yaml_line(item)};
        if (text_starts_with(item->string, ANNOTATION_PREFIX))
            read_one(reading, item->string, yaml_scalar_text(item) ?: "", needs_mirroring);
        else
            check_foreign_key(reading, item->string);
    }
}

static void warn_of_misplaced_opt_in(const struct subject *subject, struct remarks *warnings) {
    const cJSON *metadata = json_get(subject->object, "metadata");
    bool ignores_own_annotations = subject->kind->mirroring == MIRROR_NEVER && !subject->is_pod;
    /* A controller copies its own annotations to what it makes, so there they are nobody's mistake. */
    const cJSON *annotation = json_at(metadata, "annotations", annotation_key(ANNOTATION_ENABLED));
    if (ignores_own_annotations && !subject->controller && annotation)
        remarks_add_at(warnings, (struct remark_source){TOPIC_ANNOTATION, yaml_line(annotation)},
                       "annotations on a %s are ignored; put them in its pod template", subject->kind->name);
    const cJSON *label =
        json_at(subject->pod, "metadata", "labels", ENABLED_LABEL) ?: json_at(metadata, "labels", ENABLED_LABEL);
    if (label)
        remarks_add_at(warnings, (struct remark_source){TOPIC_ANNOTATION, yaml_line(label)},
                       "the label " ENABLED_LABEL " counts only on a namespace; make it an annotation");
}

bool annotations_read(const struct subject *subject, struct annotations *out, struct remarks *warnings) {
    out->by_container.value_size = sizeof out->general;
    for (enum annotation each = 0; each < ANNOTATION_COUNT; each++)
        out->general[each].number = annotation_table[each].fallback;
    struct reading reading = {.subject = subject, .annotations = out, .warnings = warnings};
    read_metadata(&reading, subject->pod);
    if (subject->kind->mirroring != MIRROR_NEVER) {
        read_metadata(&reading, subject->object);
        read_metadata(&reading, json_at(subject->object, "spec", "jobTemplate"));
    }
    if (!out->general[ANNOTATION_ENABLED].text)
        warn_of_misplaced_opt_in(subject, warnings);
    table_release(&reading.container_names);
    return !reading.failed;
}

void annotations_release(struct annotations *annotations) {
    table_release(&annotations->by_container);
    table_release(&annotations->selected);
}

const struct annotation_value *annotations_get(const struct annotations *annotations, enum annotation annotation,
                                               const char *container) {
    uint32_t id = table_find(&annotations->by_container, container, strlen(container));
    const struct annotation_value *own = id == TABLE_NONE ? NULL : table_value(&annotations->by_container, id);
    return own && own[annotation].text ? &own[annotation] : &annotations->general[annotation];
}
