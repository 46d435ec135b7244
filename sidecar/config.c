#include "sidecar/config.h"

#include <errno.h>
#include <string.h>

#include "common/clock.h"

enum { MIB = 1 << 20, DAY_SECONDS = 86400, PORT_MAX = 65535, QUEUE_MIN_BYTES = 16 * 1024 };

static const char *const backend_names[] = {"collector", "google", "pyroscope", "files", NULL};
static const char *const schedule_names[] = {"server", "local", "whole-run", NULL};

const char *backend_kind_name(enum backend_kind kind) {
    return backend_names[kind];
}

const char *schedule_kind_name(enum schedule_kind kind) {
    return schedule_names[kind];
}

/* Keeps the first mistake, so that a run of reads needs one check. A null or "" counts as absent: charts write them. */
struct reader {
    const cJSON *object;
    const char *prefix;
    struct error *err;
};

static bool refuse(const struct reader *reader, const char *key, const char *rule) {
    return !reader->err->code && error_set(reader->err, EINVAL, "%s%s must be %s", reader->prefix, key, rule);
}

static cJSON *read_item(const struct reader *reader, const char *key, cJSON_bool (*is_wanted)(const cJSON *),
                        const char *rule) {
    cJSON *item = json_get(reader->object, key);
    if (!item || cJSON_IsNull(item) || (cJSON_IsString(item) && !*item->valuestring))
        return NULL;
    return is_wanted(item) || refuse(reader, key, rule) ? item : NULL;
}

static const char *read_text(const struct reader *reader, const char *key, const char *fallback) {
    return cJSON_GetStringValue(read_item(reader, key, cJSON_IsString, "a string")) ?: fallback;
}

static const char *read_label(const struct reader *reader, const char *key, const char *fallback, size_t limit) {
    const char *text = read_text(reader, key, fallback);
    char rule[48];
    snprintf(rule, sizeof rule, "at most %zu bytes long", limit);
    return strlen(text) <= limit || refuse(reader, key, rule) ? text : "";
}

static bool read_flag(const struct reader *reader, const char *key) {
    return cJSON_IsTrue(read_item(reader, key, cJSON_IsBool, "true or false"));
}

static double read_number(const struct reader *reader, const char *key, double fallback, double least, double most) {
    char rule[80];
    snprintf(rule, sizeof rule, "a number from %.15g to %.15g", least, most);
    const cJSON *item = read_item(reader, key, cJSON_IsNumber, rule);
    if (item && ((item->valuedouble >= least && item->valuedouble <= most) || refuse(reader, key, rule)))
        return item->valuedouble;
    return fallback;
}

static int64_t read_seconds(const struct reader *reader, const char *key, double fallback) {
    return (int64_t)(read_number(reader, key, fallback, 0.01, DAY_SECONDS) * 1e9);
}

static int read_choice(const struct reader *reader, const char *key, const char *const *names, int fallback) {
    const char *text = read_text(reader, key, names[fallback]);
    AUTO(buffer_release) struct buffer rule = {0};
    for (int i = 0; names[i]; i++) {
        if (strcmp(text, names[i]) == 0)
            return i;
        buffer_printf(&rule, "%s%s", i == 0 ? "" : names[i + 1] ? ", " : " or ", names[i]);
    }
    refuse(reader, key, buffer_text(&rule));
    return fallback;
}

static struct reader read_section(const struct reader *reader, const char *key, const char *prefix) {
    return (struct reader){read_item(reader, key, cJSON_IsObject, "an object"), prefix, reader->err};
}

static unsigned read_types(const struct reader *reader) {
    char rule[PROFILE_TYPES_PHRASE_SIZE + 16];
    snprintf(rule, sizeof rule, "a list from %s", profile_types_phrase(", ", " and "));
    const cJSON *list = read_item(reader, "types", cJSON_IsArray, rule), *item = NULL;
    unsigned types = 0;
    cJSON_ArrayForEach (item, list) {
        enum profile_type type = PROFILE_CPU;
        if (!cJSON_IsString(item) || !profile_type_find(item->valuestring, &type))
            refuse(reader, "types", rule);
        types |= PROFILE_BIT(type);
    }
    return types ?: PROFILE_ALL_TYPES;
}

/* Names and services become parts of paths. */
static bool is_plain_name(const char *text) {
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
    return *text && *text != '.' && !text[strspn(text, allowed)];
}

static void read_container(const struct reader *reader, struct container_config *container) {
    static const char rule[] = "made of letters, digits, '-', '_' and '.'";
    container->name = read_label(reader, "name", "", CONFIG_MAX_NAME_BYTES);
    if (!is_plain_name(container->name))
        refuse(reader, "name", rule);
    container->service = read_label(reader, "service", container->name, CONFIG_MAX_SERVICE_BYTES);
    if (!is_plain_name(container->service))
        refuse(reader, "service", rule);
    container->version = read_label(reader, "version", "", CONFIG_MAX_LABEL_BYTES);
    container->types = read_types(reader);
    container->launched = read_choice(reader, "runtime", (const char *const[]){"auto", "go", NULL}, 0);
    container->pprof_port = (unsigned)read_number(reader, "pprofPort", 0, 0, PORT_MAX);
}

static void read_containers(const struct reader *top, struct sidecar_config *config) {
    const cJSON *list = read_item(top, "containers", cJSON_IsArray, "a list"), *item = NULL;
    int count = cJSON_GetArraySize(list);
    if (count < 1 || count > CONFIG_MAX_CONTAINERS) {
        char rule[48];
        snprintf(rule, sizeof rule, "a list of 1 to %d containers", CONFIG_MAX_CONTAINERS);
        refuse(top, "containers", rule);
        return;
    }
    if (!(config->containers = calloc((size_t)count, sizeof *config->containers))) {
        error_no_memory(top->err);
        return;
    }
    cJSON_ArrayForEach (item, list) {
        char prefix[48];
        snprintf(prefix, sizeof prefix, "containers[%zu].", config->container_count);
        const struct reader reader = {item, prefix, top->err};
        struct container_config *container = &config->containers[config->container_count++];
        read_container(&reader, container);
        for (const struct container_config *other = config->containers; other < container; other++)
            if (strcmp(other->name, container->name) == 0)
                refuse(&reader, "name", "unlike the other containers'");
    }
}

static const char *read_endpoint(const struct reader *reader, enum backend_kind kind) {
    cJSON *item = read_item(reader, "endpoint", cJSON_IsString, "a string");
    if (!item && (kind == BACKEND_GOOGLE || kind == BACKEND_FILES))
        return kind == BACKEND_GOOGLE ? "https://cloudprofiler.googleapis.com" : "";
    char *url = cJSON_GetStringValue(item);
    for (size_t length = url ? strlen(url) : 0; length && url[length - 1] == '/'; length--)
        url[length - 1] = '\0';
    if (!url || (strncmp(url, "https://", 8) != 0 && strncmp(url, "http://", 7) != 0))
        refuse(reader, "endpoint", "a URL that starts with https:// or http://");
    else if (strpbrk(url, "@?# \t\r\n")) /* it is shown in logs */
        refuse(reader, "endpoint", "a URL with no password, query or space in it");
    return url ?: "";
}

static void read_backend(const struct reader *top, struct backend_config *backend) {
    const struct reader reader = read_section(top, "backend", "backend.");
    backend->kind = read_choice(&reader, "kind", backend_names, BACKEND_COLLECTOR);
    backend->endpoint = read_endpoint(&reader, backend->kind);
    backend->project =
        read_label(&reader, "project", backend->kind == BACKEND_COLLECTOR ? "podprof" : "", CONFIG_MAX_NAME_BYTES);
    backend->zone = read_label(&reader, "zone", "", CONFIG_MAX_NAME_BYTES);
    backend->ca = read_text(&reader, "ca", "");
    backend->token_file = read_text(&reader, "tokenFile", "");
    backend->folder = read_text(&reader, "folder", "");
    backend->tenant = read_label(&reader, "tenant", "", CONFIG_MAX_LABEL_BYTES);
    backend->username = read_label(&reader, "username", "", CONFIG_MAX_LABEL_BYTES);
    backend->password = getenv("PODPROF_BACKEND_PASSWORD") ?: "";
    const cJSON *credentials = read_section(&reader, "credentials", "").object;
    backend->credentials = credentials && credentials->child ? credentials : NULL;
    if (backend->kind == BACKEND_FILES && !*backend->folder)
        refuse(&reader, "folder", "set for the files back end");
}

static void read_schedule(const struct reader *top, enum backend_kind backend, struct schedule_config *schedule) {
    const struct reader reader = read_section(top, "schedule", "schedule.");
    bool served = backend == BACKEND_COLLECTOR || backend == BACKEND_GOOGLE;
    schedule->kind = read_choice(&reader, "kind", schedule_names, served ? SCHEDULE_SERVER : SCHEDULE_LOCAL);
    if (schedule->kind == SCHEDULE_SERVER && !served)
        refuse(&reader, "kind", "local or whole-run: only the collector and Google hand out turns");
    schedule->interval = read_seconds(&reader, "intervalSeconds", 60);
    double interval = (double)schedule->interval / 1e9;
    schedule->window = read_seconds(&reader, "windowSeconds", interval < 10 ? interval : 10);
    if (schedule->window > schedule->interval)
        refuse(&reader, "windowSeconds", "no more than intervalSeconds");
}

bool sidecar_config_parse(const char *json, struct sidecar_config *config, struct error *err) {
    *err = (struct error){0};
    *config = (struct sidecar_config){.source = json_parse(json, strlen(json), err)};
    if (config->source && !cJSON_IsObject(config->source))
        error_set(err, EINVAL, "expected a JSON object");
    const struct reader top = {config->source, "", err};
    read_containers(&top, config);
    if (err->code)
        config->container_count = 0;
    read_backend(&top, &config->backend);
    read_schedule(&top, config->backend.kind, &config->schedule);
    config->volume = read_text(&top, "volume", VOLUME_IN_POD);
    config->annotations_file = read_text(&top, "annotationsFile", "/var/run/podprof/annotations");
    config->memory_limit = (size_t)read_number(&top, "memoryLimit", 0, 0, 0x1p50);
    double room = config->memory_limit ? (double)config->memory_limit : 1024.0 * MIB;
    double usual = room / 8 < 64 * MIB ? room / 8 : 64 * MIB;
    config->queue_bytes = (size_t)read_number(&top, "queueBytes", usual, QUEUE_MIN_BYTES, room / 4);
    config->retry_delay = read_seconds(&top, "retrySeconds", 60);
    config->metrics_port = (unsigned)read_number(&top, "metricsPort", 0, 0, PORT_MAX);
    config->job = read_flag(&top, "job");
    config->plain_log = read_flag(&top, "plainLog");
    config->pod = getenv("POD_NAME") ?: "";
    config->namespace = getenv("POD_NAMESPACE") ?: "";
    config->node = getenv("NODE_NAME") ?: "";
    return !err->code;
}

void sidecar_config_release(struct sidecar_config *config) {
    cJSON_Delete(config->source);
    free(config->containers);
    *config = (struct sidecar_config){0};
}
