#include "sidecar/config.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "common/clock.h"
#include "sidecar/config_reader.h"

enum { MIB = 1 << 20, USUAL_QUEUE_MAX_BYTES = 64 * MIB, MEMORY_IF_UNLIMITED = 1024 * MIB };

static int64_t nanoseconds(double seconds) {
    return (int64_t)(seconds * SECOND);
}

/* ---- Containers ---- */

static unsigned read_types(const struct config_reader *reader) {
    char rule[sizeof(struct phrase) + 16];
    snprintf(rule, sizeof rule, "a list from %s", profile_types_phrase(" and ").text);
    const cJSON *list = config_read_item(reader, SETTING_CONTAINER_TYPES, rule), *item = NULL;
    unsigned types = 0;
    cJSON_ArrayForEach (item, list) {
        enum profile_type type = PROFILE_CPU;
        if (!cJSON_IsString(item) || !profile_type_find(item->valuestring, &type))
            config_refuse(reader, SETTING_CONTAINER_TYPES, "%s", rule);
        types |= PROFILE_BIT(type);
    }
    return types ?: PROFILE_ALL_TYPES;
}

/* For a name that becomes part of a path. */
static const char *read_plain_name(const struct config_reader *reader, enum setting_id id, const char *fallback) {
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
    const char *name = config_read_text_or(reader, id, fallback);
    if (!*name || *name == '.' || name[strspn(name, allowed)])
        config_refuse(reader, id, "made of letters, digits, '-', '_' and '.'");
    return name;
}

static void read_container(const struct config_reader *reader, struct container_config *container) {
    container->name = read_plain_name(reader, SETTING_CONTAINER_NAME, "");
    container->service = read_plain_name(reader, SETTING_CONTAINER_SERVICE, container->name);
    container->version = config_read_text(reader, SETTING_CONTAINER_VERSION);
    container->types = read_types(reader);
    size_t runtime = config_read_choice(reader, SETTING_CONTAINER_RUNTIME);
    container->launched =
        strcmp(sidecar_settings[SETTING_CONTAINER_RUNTIME].choices(runtime), SETTING_RUNTIME_LAUNCHED) == 0;
    container->pprof_port = (unsigned)config_read_number(reader, SETTING_CONTAINER_PPROF_PORT);
}

static void read_containers(const struct config_reader *top, struct sidecar_config *config) {
    const struct setting_facts *row = &sidecar_settings[SETTING_CONTAINERS];
    const cJSON *list = config_read_item(top, SETTING_CONTAINERS, NULL), *item = NULL;
    int count = cJSON_GetArraySize(list);
    if (count < row->least || count > row->most) {
        config_refuse(top, SETTING_CONTAINERS, "a list of %g to %g containers", row->least, row->most);
        return;
    }
    config->containers = calloc((size_t)count, sizeof *config->containers);
    if (!config->containers) {
        error_no_memory(top->err);
        return;
    }
    cJSON_ArrayForEach (item, list) {
        const struct config_reader reader = {.object = item, .index = config->container_count++, .err = top->err};
        struct container_config *container = &config->containers[reader.index];
        read_container(&reader, container);
        for (const struct container_config *other = config->containers; other < container; other++)
            if (strcmp(other->name, container->name) == 0)
                config_refuse(&reader, SETTING_CONTAINER_NAME, "unlike the other containers'");
    }
}

/* ---- The back end ---- */

static void cut_trailing_slashes(char *url) {
    for (size_t length = strlen(url); length && url[length - 1] == '/'; length--)
        url[length - 1] = '\0';
}

static const char *read_endpoint(const struct config_reader *reader, const struct backend_facts *kind) {
    char *given = cJSON_GetStringValue(config_read_item(reader, SETTING_BACKEND_ENDPOINT, NULL));
    if (!given && !kind->needs_endpoint)
        return kind->default_endpoint ?: "";
    if (given)
        cut_trailing_slashes(given);
    const char *url = given ?: "";
    if (strncmp(url, "https://", 8) != 0 && strncmp(url, "http://", 7) != 0)
        config_refuse(reader, SETTING_BACKEND_ENDPOINT, "a URL that starts with https:// or http://");
    else if (strpbrk(url, "@?# \t\r\n")) /* it is shown in logs */
        config_refuse(reader, SETTING_BACKEND_ENDPOINT, "a URL with no password, query or space in it");
    return url;
}

static const cJSON *read_omitted_labels(const struct config_reader *reader) {
    static const char rule[] = "a list of labels' names";
    const cJSON *list = config_read_item(reader, SETTING_BACKEND_OMITTED_LABELS, rule), *item = NULL;
    cJSON_ArrayForEach (item, list) {
        if (!cJSON_IsString(item)) {
            config_refuse(reader, SETTING_BACKEND_OMITTED_LABELS, rule);
            return NULL;
        }
    }
    return list;
}

static void read_backend(const struct config_reader *top, struct backend_config *backend) {
    const struct config_reader reader = config_read_section(top, SETTING_BACKEND);
    backend->kind = backend_facts_at(config_read_choice(&reader, SETTING_BACKEND_KIND));
    backend->endpoint = read_endpoint(&reader, backend->kind);
    backend->project = config_read_text_or(&reader, SETTING_BACKEND_PROJECT, backend->kind->default_project);
    backend->zone = config_read_text(&reader, SETTING_BACKEND_ZONE);
    backend->ca = config_read_text(&reader, SETTING_BACKEND_CA);
    backend->token_file = config_read_text(&reader, SETTING_BACKEND_TOKEN_FILE);
    backend->folder = config_read_text(&reader, SETTING_BACKEND_FOLDER);
    backend->tenant = config_read_text(&reader, SETTING_BACKEND_TENANT);
    backend->username = config_read_text(&reader, SETTING_BACKEND_USERNAME);
    backend->omitted_labels = read_omitted_labels(&reader);
    backend->password = getenv(BACKEND_PASSWORD_VARIABLE) ?: "";
    const cJSON *credentials = config_read_item(&reader, SETTING_BACKEND_CREDENTIALS, NULL);
    backend->credentials = cJSON_GetArraySize(credentials) ? credentials : NULL;
    if (backend->kind->needs_folder && !*backend->folder)
        config_refuse(&reader, SETTING_BACKEND_FOLDER, "set for the %s back end", backend->kind->name);
}

const char *backend_config_destination(const struct backend_config *backend) {
    return backend->kind->needs_folder ? backend->folder : backend->endpoint;
}

/* ---- The schedule ---- */

static const char *schedule_without_turns_at(size_t index) {
    if (index >= SCHEDULE_KIND_COUNT)
        return NULL;
    return schedule_kinds[index].needs_turns ? "" : schedule_kinds[index].name;
}

static const char *backend_with_turns_at(size_t index) {
    const struct backend_facts *backend = backend_facts_at(index);
    if (!backend)
        return NULL;
    return backend->hands_out_turns ? backend->title : "";
}

static void read_schedule(const struct config_reader *top, const struct backend_facts *backend,
                          struct schedule_config *schedule) {
    const struct config_reader reader = config_read_section(top, SETTING_SCHEDULE);
    enum schedule_kind usual_kind = backend->hands_out_turns ? SCHEDULE_SERVER : SCHEDULE_LOCAL;
    schedule->kind = config_read_choice_or(&reader, SETTING_SCHEDULE_KIND, schedule_kinds[usual_kind].name);
    if (schedule_kinds[schedule->kind].needs_turns && !backend->hands_out_turns)
        config_refuse(&reader, SETTING_SCHEDULE_KIND, "%s: only %s hand out turns",
                      phrase_of(schedule_without_turns_at, " or ").text,
                      phrase_of(backend_with_turns_at, " and ").text);

    double interval = config_read_number(&reader, SETTING_SCHEDULE_INTERVAL);
    const struct setting_facts *row = &sidecar_settings[SETTING_SCHEDULE_WINDOW];
    double usual_window = MIN(interval, row->default_number);
    schedule->interval = nanoseconds(interval);
    schedule->window = nanoseconds(config_read_number_or(&reader, SETTING_SCHEDULE_WINDOW, usual_window, row->most));
    if (schedule->window > schedule->interval)
        config_refuse(&reader, SETTING_SCHEDULE_WINDOW, "no more than %s", setting_key(SETTING_SCHEDULE_INTERVAL));
}

/* ---- The whole ---- */

/* The queue's files are in memory, and count against the container's limit. */
static size_t read_queue_bytes(const struct config_reader *top, size_t memory_limit) {
    double memory = (double)(memory_limit ?: MEMORY_IF_UNLIMITED);
    return (size_t)config_read_number_or(top, SETTING_QUEUE_BYTES, MIN(memory / 8, USUAL_QUEUE_MAX_BYTES), memory / 4);
}

bool sidecar_config_parse(const char *json, struct sidecar_config *config, struct error *err) {
    *err = (struct error){0};
    *config = (struct sidecar_config){.source = json_parse(json, strlen(json), err)};
    if (config->source && !cJSON_IsObject(config->source))
        error_set(err, EINVAL, "expected a JSON object");
    const struct config_reader top = {.object = config->source, .err = err};
    read_containers(&top, config);
    if (err->code)
        config->container_count = 0;
    read_backend(&top, &config->backend);
    read_schedule(&top, config->backend.kind, &config->schedule);
    config->volume = config_read_text(&top, SETTING_VOLUME);
    config->annotations_file = config_read_text(&top, SETTING_ANNOTATIONS_FILE);
    config->memory_limit = (size_t)config_read_number(&top, SETTING_MEMORY_LIMIT);
    config->queue_bytes = read_queue_bytes(&top, config->memory_limit);
    config->retry_delay = nanoseconds(config_read_number(&top, SETTING_RETRY_DELAY));
    config->metrics_port = (unsigned)config_read_number(&top, SETTING_METRICS_PORT);
    config->job = config_read_flag(&top, SETTING_JOB);
    config->run_pid = (unsigned)config_read_number(&top, SETTING_RUN_PID);
    config->for_podprof_run = config_read_flag(&top, SETTING_FOR_PODPROF_RUN);
    config->pod = getenv(POD_NAME_VARIABLE) ?: "";
    config->namespace = getenv(POD_NAMESPACE_VARIABLE) ?: "";
    config->node = getenv(NODE_NAME_VARIABLE) ?: "";
    return !err->code;
}

void sidecar_config_release(struct sidecar_config *config) {
    cJSON_Delete(config->source);
    free(config->containers);
    *config = (struct sidecar_config){0};
}
