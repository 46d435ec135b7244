#include "webhook/decisions/inject/settings.h"

#include <errno.h>

#include "common/file.h"
#include "common/flag.h"
#include "webhook/decisions/text/schema.h"
#include "webhook/decisions/version/image_reference.h"
#include "webhook/decisions/workload/annotations.h"
#include "webhook/decisions/workload/quantity.h"

#define MEBIBYTES(count) ((count)*INT64_C(1000) << 20)

enum { PORT_MAX = 65535 };

const char *const resource_names[] = {"cpu", "memory", NULL};

static const char default_config[] =
    "{\"backend\":{\"kind\":\"collector\",\"endpoint\":\"https://podprof-collector.podprof.svc\"}}";

static bool read_amounts(const cJSON *node, int64_t amounts[static RESOURCE_COUNT], struct error *err) {
    if (node && !schema_mapping(node, node->string, resource_names, err))
        return false;
    for (int resource = 0; resource < RESOURCE_COUNT; resource++) {
        const cJSON *amount = schema_member(node, resource_names[resource]);
        if (amount && (!quantity_parse(yaml_scalar_text(amount) ?: "", &amounts[resource]) ||
                       amounts[resource] > INT64_MAX / 1024))
            return schema_refuse(amount, err, "%s must be a quantity, such as %s", amount->string,
                                 resource == RESOURCE_CPU ? "10m" : "64Mi");
    }
    return true;
}

/* An amount that the file leaves out keeps its default, so that the pod's QoS class and HPA never depend on it. */
static bool read_resources(const cJSON *node, struct resources *out, struct error *err) {
    struct resources given = {0};
    if (node && (!schema_mapping(node, node->string, WORDS("requests", "limits"), err) ||
                 !read_amounts(schema_member(node, "requests"), given.requests, err) ||
                 !read_amounts(schema_member(node, "limits"), given.limits, err)))
        return false;
    for (int resource = 0; resource < RESOURCE_COUNT; resource++) {
        int64_t request = given.requests[resource], limit = given.limits[resource];
        if (limit && request > limit)
            return schema_refuse(node, err, "%s requests more %s than its limit", node->string,
                                 resource_names[resource]);
        if (resource == RESOURCE_MEMORY && limit && limit < MEBIBYTES(SIDECAR_MIN_MEMORY_MIB))
            return schema_refuse(node, err, "the memory limit in %s must be at least %dMi", node->string,
                                 SIDECAR_MIN_MEMORY_MIB);
        out->requests[resource] = request ?: out->requests[resource];
        out->limits[resource] = limit ?: out->limits[resource];
        if (out->limits[resource] && out->requests[resource] > out->limits[resource])
            out->requests[resource] = out->limits[resource] = limit ?: request;
    }
    return true;
}

static bool set_text(cJSON *object, const char *key, const char *text, struct error *err) {
    cJSON_DeleteItemFromObjectCaseSensitive(object, key);
    return cJSON_AddStringToObject(object, key, text) || error_no_memory(err);
}

/* `ca` may be NULL. */
static bool render_config(struct settings *settings, const char *ca, struct error *err) {
    buffer_clear(&settings->config);
    const cJSON *given = schema_member(settings->source, "config");
    if (given && !cJSON_IsObject(given))
        return schema_refuse(given, err, "config must be a mapping of keys to values");
    AUTO(release_json) cJSON *config = given ? cJSON_Duplicate(given, true) : cJSON_Parse(default_config);
    cJSON *backend = json_get(config, "backend") ?: cJSON_AddObjectToObject(config, "backend");
    if (!cJSON_IsObject(backend))
        return backend ? schema_refuse(backend, err, "backend must be a mapping of keys to values")
                       : error_no_memory(err);
    if (ca && !set_text(backend, "ca", ca, err))
        return false;
    if (!given && !*settings->token_audience)
        settings->token_audience = "podprof"; /* the collector's */
    if (*settings->token_audience && !*json_text(backend, "tokenFile", "") &&
        !set_text(backend, "tokenFile", SIDECAR_TOKEN_FOLDER "/token", err))
        return false;
    const cJSON *port = schema_member(config, "metricsPort");
    if (!schema_count(port, &settings->metrics_port, err))
        return false;
    if (settings->metrics_port > PORT_MAX)
        return schema_refuse(port, err, "metricsPort must be at most %d", PORT_MAX);
    for (const cJSON *member = config->child; member; member = member->next) {
        if (words_find(WORDS("containers", "job", "memoryLimit", "metricsPort"), span_of(member->string)) >= 0)
            continue;
        buffer_append_text(&settings->config, ",");
        json_append_string(&settings->config, member->string, strlen(member->string));
        buffer_append_text(&settings->config, ":");
        json_append(&settings->config, member);
    }
    if (settings->config.length > SETTINGS_CONFIG_MAX_BYTES)
        return error_set(err, E2BIG, "config is larger than the limit of %d bytes", SETTINGS_CONFIG_MAX_BYTES);
    return !settings->config.failed || error_no_memory(err);
}

/* A mistake here would make every injected pod invalid. */
static bool read_env(const cJSON *list, struct buffer *json, struct error *err) {
    if (list && !cJSON_IsArray(list))
        return schema_refuse(list, err, "env must be a list");
    for (const cJSON *item = list ? list->child : NULL; item; item = item->next) {
        if (!schema_mapping(item, "an item of env", WORDS("name", "value", "valueFrom"), err))
            return false;
        const char *name = json_text(item, "name", "");
        cJSON *value = (cJSON *)schema_member(item, "value");
        const cJSON *reference = schema_member(item, "valueFrom");
        if (!*name || strchr(name, '=') || text_is(name, "PODPROF_CONFIG"))
            return schema_refuse(item, err, "an item of env needs a name of its own, with no = in it");
        if ((value && (reference || !yaml_scalar_text(value))) || (reference && !cJSON_IsObject(reference)))
            return schema_refuse(item, err, "%s needs either text as its value, or a mapping as its valueFrom", name);
        if (value)
            value->type = cJSON_String;
        json_append(json, item);
        buffer_append(json, "", 1);
    }
    return !json->failed || error_no_memory(err);
}

static bool check_pull_secrets(const cJSON *list, struct error *err) {
    if (list && !cJSON_IsArray(list))
        return schema_refuse(list, err, "imagePullSecrets must be a list");
    for (const cJSON *item = list ? list->child : NULL; item; item = item->next)
        if (!*(yaml_scalar_text(json_get(item, "name") ?: item) ?: ""))
            return schema_refuse(item, err, "an item of imagePullSecrets needs a name");
    return true;
}

static bool read_settings(struct settings *settings, struct error *err) {
    static const char *const pull_policies[] = {"Always", "IfNotPresent", "Never", NULL};
    const cJSON *top = settings->source, *enabled = schema_member(top, "enabled");
    if (!schema_mapping(top, "the settings",
                        WORDS("enabled", "config", "backendCaFile", "tokenAudience", "env", "resources",
                              "guaranteedResources", "imagePullPolicy", "imagePullSecrets", "architectures"),
                        err))
        return false;
    if (enabled && !flag_parse(yaml_scalar_text(enabled) ?: "", &settings->enabled))
        return schema_refuse(enabled, err, "enabled must be true or false");
    const cJSON *pull_policy = schema_member(top, "imagePullPolicy");
    int choice = -1;
    if (!text_is(yaml_scalar_text(pull_policy), "") && !schema_choice(pull_policy, pull_policies, &choice, err))
        return false;
    settings->pull_policy = choice < 0 ? "" : pull_policies[choice];
    settings->env = schema_member(top, "env");
    settings->pull_secrets = schema_member(top, "imagePullSecrets");
    settings->architectures = schema_member(top, "architectures");
    return read_env(settings->env, &settings->env_json, err) && check_pull_secrets(settings->pull_secrets, err) &&
           schema_list(settings->architectures, err) &&
           schema_text(schema_member(top, "backendCaFile"), &settings->ca_file, err) &&
           schema_text(schema_member(top, "tokenAudience"), &settings->token_audience, err) &&
           read_resources(schema_member(top, "resources"), &settings->resources, err) &&
           read_resources(schema_member(top, "guaranteedResources"), &settings->guaranteed, err) &&
           render_config(settings, NULL, err);
}

struct settings *settings_parse(const char *text, size_t length, const char *image, struct error *err) {
    AUTO(release_settings) struct settings *settings = calloc(1, sizeof *settings);
    if (!settings) {
        error_no_memory(err);
        return NULL;
    }
    *settings = (struct settings){
        .enabled = true,
        .image = image,
        .token_audience = "",
        .ca_file = "",
        .resources = {.requests = {10, MEBIBYTES(16)}, .limits = {0, MEBIBYTES(64)}},
        .guaranteed = {.limits = {100, MEBIBYTES(64)}},
        .source = yaml_parse(text, length, err),
    };
    return settings->source && read_settings(settings, err) ? TAKE(settings) : NULL;
}

struct settings *settings_load(const char *path, const char *image, struct error *err) {
    if (!image_reference_parse(image, &(struct image_reference){0}) ||
        span_trim(span_of(image)).length != strlen(image)) {
        error_set(err, EINVAL, "\"%.200s\" is not an image reference", image);
        return NULL;
    }
    AUTO(buffer_release) struct buffer text = {0}, ca = {0};
    if (path && !file_read(path, CONFIGURATION_MAX_BYTES, &text, err))
        return NULL;
    AUTO(release_settings) struct settings *settings = settings_parse(buffer_text(&text), text.length, image, err);
    if (settings && (!*settings->ca_file || (file_read(settings->ca_file, SETTINGS_CA_MAX_BYTES, &ca, err) &&
                                             render_config(settings, buffer_text(&ca), err))))
        return TAKE(settings);
    error_wrap(err, "%s", path ?: "settings");
    return NULL;
}

void settings_free(struct settings *settings) {
    if (!settings)
        return;
    buffer_release(&settings->config);
    buffer_release(&settings->env_json);
    cJSON_Delete(settings->source);
    free(settings);
}

void release_settings(struct settings **settings) {
    settings_free(*settings);
}
