#include "webhook/decisions/workload/annotations.h"

#include "common/flag.h"
#include "common/yaml/yaml.h"
#include "contract/profile_types.h"
#include "webhook/decisions/workload/quantity.h"

enum { PER_CONTAINER_KEYS = ANNOTATION_PRELOAD + 1, PORT_MAX = 65535 };

static const char *const key_names[] = {"service",     "version",        "types",   "runtime",
                                        "pprof-port",  "preload",        "enabled", "containers",
                                        "sidecar-cpu", "sidecar-memory", "paused",  NULL};
const char *const runtime_names[] = {"auto", "go", "labkit", NULL};
static const char *const preload_names[] = {"env", "file", NULL};

struct reading {
    const struct subject *subject;
    struct annotations *annotations;
    struct remarks *warnings;
    struct table container_names; /* filled on first need */
    bool failed;
};

/* Splits "version.app". The container is NULL if there is no suffix. Returns -1 for an unknown name. */
static int find_key(const char *key, const char **container) {
    size_t length = strcspn(key, ".");
    *container = key[length] ? key + length + 1 : NULL;
    int position = words_find(key_names, (struct span){key, length});
    return position >= 0 && strncmp(key_names[position], key, length) == 0 ? position : -1;
}

bool annotation_is_known(const char *key) {
    const char *container;
    int position =
        text_starts_with(key, ANNOTATION_PREFIX) ? find_key(key + strlen(ANNOTATION_PREFIX), &container) : -1;
    return position >= 0 && (!container || position < PER_CONTAINER_KEYS);
}

static void list_containers(struct reading *reading) {
    const cJSON *container;
    for (const char *const *key = WORDS("containers", "initContainers"); *key; key++) {
        const cJSON *list = json_get(reading->subject->spec, *key);
        cJSON_ArrayForEach (container, list) {
            const char *name = json_text(container, "name", "");
            bool keeps_running =
                text_is(*key, "containers") || text_is(json_text(container, "restartPolicy", NULL), "Always");
            if (keeps_running && !text_is(name, "podprof"))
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
    remarks_add(reading->warnings, "%.100s: the pod has no long-running container \"%.*s\"; did you mean " QUOTED "?",
                key, name.length < 80 ? (int)name.length : 80, name.at, nearest);
}

static const char *suggest(const char *const *choices, struct span word, char *advice, size_t size) {
    snprintf(advice, size, "did you mean \"%s\"?", words_nearest(choices, word));
    return advice;
}

static bool parse_types(struct annotation_value *value, struct span *unknown) {
    const char *list = value->text;
    bool is_valid = true;
    for (struct span word; words_next(&list, &word);) {
        char name[16];
        enum profile_type type;
        snprintf(name, sizeof name, "%.*s", word.length < sizeof name ? (int)word.length : 0, word.at);
        if (profile_type_find(name, &type)) {
            value->number |= PROFILE_BIT(type);
        } else {
            *unknown = word;
            is_valid = false;
        }
    }
    return is_valid && value->number;
}

static bool parse_quantity(struct span word, int64_t least, int64_t most, int64_t *thousandths) {
    char text[32];
    snprintf(text, sizeof text, "%.*s", word.length < sizeof text ? (int)word.length : 0, word.at);
    return quantity_parse(text, thousandths) && *thousandths >= least && *thousandths <= most;
}

/* Returns NULL, or the advice for a bad value. */
static const char *parse_value(enum annotation key, struct annotation_value *value, char *advice, size_t size) {
    struct span word = span_trim(span_of(value->text));
    const char *const *choices = key == ANNOTATION_RUNTIME ? runtime_names : preload_names;
    bool flag = false;
    switch (key) {
    case ANNOTATION_ENABLED:
    case ANNOTATION_PAUSED:
        if (!flag_parse(value->text, &flag))
            return suggest(WORDS("true", "false", "yes", "no", "off", "on", "enabled", "disabled"), word, advice, size);
        value->number = flag;
        return NULL;
    case ANNOTATION_RUNTIME:
    case ANNOTATION_PRELOAD:
        value->number = words_find(choices, word);
        if (key == ANNOTATION_RUNTIME &&
            words_find(WORDS("python", "java", "jvm", "node", "nodejs", "native", "c", "c++", "rust"), word) >= 0)
            return "did you mean \"auto\"? It finds that runtime by itself";
        return value->number < 0 ? suggest(choices, word, advice, size) : NULL;
    case ANNOTATION_TYPES:
        return parse_types(value, &word)
                   ? NULL
                   : suggest(WORDS("cpu", "wall", "heap", "alloc", "contention", "threads"), word, advice, size);
    case ANNOTATION_PPROF_PORT:
        value->number = strspn(word.at, "0123456789") == word.length ? strtoll(word.at, NULL, 10) : 0;
        return value->number >= 1 && value->number <= PORT_MAX ? NULL : "use a port number, such as 6060";
    case ANNOTATION_SIDECAR_CPU:
        return parse_quantity(word, 1, SIDECAR_MAX_CPUS * 1000LL, &value->number)
                   ? NULL
                   : "use a quantity from 1m to 64, such as 50m";
    case ANNOTATION_SIDECAR_MEMORY:
        return parse_quantity(word, (SIDECAR_MIN_MEMORY_MIB * 1000LL) << 20, (SIDECAR_MAX_MEMORY_GIB * 1000LL) << 30,
                              &value->number)
                   ? NULL
                   : "use a quantity from 32Mi to 64Gi, such as 128Mi";
    case ANNOTATION_CONTAINERS:
        return word.at[strspn(word.at, ", \t\r\n")] ? NULL : "list container names, such as app,worker";
    default:
        return NULL;
    }
}

static void select_containers(struct reading *reading, const char *key, const char *list) {
    for (struct span name; words_next(&list, &name);) {
        reading->failed |= table_add(&reading->annotations->selected, name.at, name.length, NULL) == TABLE_NONE;
        check_container(reading, key, name);
    }
}

static struct annotation_value *slot_for(struct reading *reading, int position, const char *container) {
    struct annotations *annotations = reading->annotations;
    if (!container)
        return &annotations->general[position];
    uint32_t id = table_add(&annotations->by_container, container, strlen(container), NULL);
    reading->failed |= id == TABLE_NONE;
    return id == TABLE_NONE ? NULL : (struct annotation_value *)table_value(&annotations->by_container, id) + position;
}

static void read_one(struct reading *reading, const char *key, const char *text) {
    const char *name = key + strlen(ANNOTATION_PREFIX), *container;
    int position = find_key(name, &container);
    if (position < 0) {
        if (!text_is(key, STATUS_ANNOTATION) && !text_is(key, MIRRORED_ANNOTATION) &&
            !remarks_count_if_full(reading->warnings))
            remarks_add(reading->warnings,
                        "unknown annotation %.100s is ignored; did you mean " ANNOTATION_PREFIX "%s%s%.64s?", key,
                        words_nearest(key_names, (struct span){name, strcspn(name, ".")}), container ? "." : "",
                        container ?: "");
        return;
    }
    if (container && position >= PER_CONTAINER_KEYS) {
        remarks_add(reading->warnings,
                    "%.100s is ignored: it takes no container name; did you mean " ANNOTATION_PREFIX "%s?", key,
                    key_names[position == ANNOTATION_ENABLED ? ANNOTATION_CONTAINERS : position]);
        return;
    }
    struct annotation_value *value = slot_for(reading, position, container);
    if (!value || value->text)
        return;
    *value = (struct annotation_value){.text = text, .is_for_one = container};
    char room[64];
    const char *advice = parse_value(position, value, room, sizeof room);
    if (advice && position != ANNOTATION_TYPES) /* the types that were spelt right still count */
        value->number = 0;
    if (advice)
        remarks_add(reading->warnings, "%.100s: " QUOTED " is not valid; %s", key, text, advice);
    else if (position == ANNOTATION_CONTAINERS)
        select_containers(reading, key, text);
    if (container)
        check_container(reading, key, span_of(container));
}

static void read_metadata(struct reading *reading, const cJSON *holder) {
    const cJSON *annotations = json_at(holder, "metadata", "annotations");
    for (const cJSON *item = cJSON_IsObject(annotations) ? annotations->child : NULL; item; item = item->next) {
        const char *key = item->string, *slash;
        if (text_starts_with(key, ANNOTATION_PREFIX))
            read_one(reading, key, yaml_scalar_text(item) ?: "");
        else if (text_starts_with(key, "podprof") && (slash = strchr(key, '/')))
            remarks_add(reading->warnings, "annotation %.100s is ignored; did you mean " ANNOTATION_PREFIX "%.64s?",
                        key, slash + 1);
    }
}

bool annotations_read(const struct subject *subject, struct annotations *out, struct remarks *warnings) {
    out->by_container.value_size = PER_CONTAINER_KEYS * sizeof(struct annotation_value);
    struct reading reading = {.subject = subject, .annotations = out, .warnings = warnings};
    read_metadata(&reading, subject->pod);
    if (subject->kind->mirroring != MIRROR_NEVER) {
        read_metadata(&reading, subject->object);
        read_metadata(&reading, json_at(subject->object, "spec", "jobTemplate"));
    } else if (!subject->is_pod && !subject->controller && !out->general[ANNOTATION_ENABLED].text &&
               json_at(subject->object, "metadata", "annotations", ENABLED_KEY)) {
        remarks_add(warnings, "annotations on a %s are ignored; put them in its pod template", subject->kind->name);
    }
    if (!out->general[ANNOTATION_ENABLED].text &&
        (subject_label(subject, ENABLED_KEY) || json_at(subject->object, "metadata", "labels", ENABLED_KEY)))
        remarks_add(warnings, "the label " ENABLED_KEY " counts only on a namespace; make it an annotation");
    table_release(&reading.container_names);
    return !reading.failed;
}

void annotations_release(struct annotations *annotations) {
    table_release(&annotations->by_container);
    table_release(&annotations->selected);
}

const struct annotation_value *annotations_get(const struct annotations *annotations, enum annotation key,
                                               const char *container) {
    uint32_t id = (int)key < PER_CONTAINER_KEYS ? table_find(&annotations->by_container, container, strlen(container))
                                                : TABLE_NONE;
    const struct annotation_value *own = id == TABLE_NONE ? NULL : table_value(&annotations->by_container, id);
    return own && own[key].text ? &own[key] : &annotations->general[key];
}
