#include "webhook/decisions/inject/settings.h"

#include <errno.h>

#include "common/flag.h"
#include "common/json_writer.h"
#include "contract/backends.h"
#include "contract/pod.h"
#include "contract/sidecar_settings.h"
#include "webhook/decisions/text/schema.h"
#include "webhook/decisions/version/image_reference.h"
#include "webhook/decisions/workload/annotations.h"
#include "webhook/decisions/workload/quantity.h"

#define MEBIBYTES(count) ((count)*INT64_C(1000) << 20)

const char *const resource_names[] = {"cpu", "memory", NULL};

static bool read_amounts(const cJSON *node, int64_t amounts[static RESOURCE_COUNT], struct error *err) {
    if (node && !schema_mapping(node, node->string, resource_names, err))
        return false;
    for (int resource = 0; resource < RESOURCE_COUNT; resource++) {
        const cJSON *amount = schema_member(node, resource_names[resource]);
        if (!amount)
            continue;
        if (!quantity_parse(yaml_scalar_text(amount) ?: "", &amounts[resource]) || amounts[resource] > INT64_MAX / 1024)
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
        bool clashes_with_default = out->limits[resource] && out->requests[resource] > out->limits[resource];
        if (clashes_with_default) /* the amount that was given wins */
            out->requests[resource] = out->limits[resource] = limit ?: request;
    }
    return true;
}

static bool set_text(cJSON *object, enum setting_id id, const char *text, struct error *err) {
    cJSON_DeleteItemFromObjectCaseSensitive(object, setting_key(id));
    return cJSON_AddStringToObject(object, setting_key(id), text) || error_no_memory(err);
}

static cJSON *default_config(struct error *err) {
    AUTO(release_json) cJSON *config = cJSON_CreateObject();
    cJSON *backend = cJSON_AddObjectToObject(config, setting_key(SETTING_BACKEND));
    if (!set_text(backend, SETTING_BACKEND_KIND, BACKEND_DEFAULT, err) ||
        !set_text(backend, SETTING_BACKEND_ENDPOINT, COLLECTOR_USUAL_ENDPOINT, err))
        return NULL;
    return TAKE(config);
}

/* Adds what the file says elsewhere than under `config`. */
static bool complete_backend(const struct settings *settings, cJSON *config, const char *ca, struct error *err) {
    const char *key = setting_key(SETTING_BACKEND);
    cJSON *backend = json_get(config, key) ?: cJSON_AddObjectToObject(config, key);
    if (!backend)
        return error_no_memory(err);
    if (!cJSON_IsObject(backend))
        return schema_refuse(backend, err, "%s must be a mapping of keys to values", key);
    if (ca && !set_text(backend, SETTING_BACKEND_CA, ca, err))
        return false;
    bool names_token_file = *json_text(backend, setting_key(SETTING_BACKEND_TOKEN_FILE), "");
    if (*settings->token_audience && !names_token_file)
        return set_text(backend, SETTING_BACKEND_TOKEN_FILE, POD_TOKEN_PATH, err);
    return true;
}

static bool read_metrics_port(const cJSON *config, unsigned *port, struct error *err) {
    const struct setting_facts *row = &sidecar_settings[SETTING_METRICS_PORT];
    const cJSON *node = schema_member(config, row->key);
    if (!schema_count(node, port, err))
        return false;
    return *port <= row->most || schema_refuse(node, err, "%s must be at most %g", row->key, row->most);
}

static bool write_shared_members(const cJSON *config, struct buffer *out, struct error *err) {
    buffer_clear(out);
    struct json_writer writer = {.out = out, .needs_comma = true}; /* they follow the pod's own */
    for (const cJSON *member = config->child; member; member = member->next)
        if (!setting_is_per_pod(member->string))
            json_write_tree(&writer, member->string, member);
    if (out->length > SETTINGS_CONFIG_MAX_BYTES)
        return error_set(err, E2BIG, "config is larger than the limit of %d bytes", SETTINGS_CONFIG_MAX_BYTES);
    return !out->failed || error_no_memory(err);
}

/* `ca` may be NULL. */
static bool render_config(struct settings *settings, const char *ca, struct error *err) {
    const cJSON *given = schema_member(settings->source, "config");
    if (given && !cJSON_IsObject(given))
        return schema_refuse(given, err, "config must be a mapping of keys to values");
    if (!given && !*settings->token_audience)
        settings->token_audience = COLLECTOR_WRITER_AUDIENCE;
    AUTO(release_json) cJSON *config = given ? cJSON_Duplicate(given, true) : default_config(err);
    return complete_backend(settings, config, ca, err) && read_metrics_port(config, &settings->metrics_port, err) &&
           write_shared_members(config, &settings->config, err);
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
        if (!*name || strchr(name, '=') || text_is(name, SIDECAR_CONFIG_VARIABLE))
            return schema_refuse(item, err, "an item of env needs a name of its own, with no = in it");
        bool bad_value = value && (reference || !yaml_scalar_text(value));
        bool bad_reference = reference && !cJSON_IsObject(reference);
        if (bad_value || bad_reference)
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

static bool read_runtime_classes(const cJSON *node, struct settings *settings, struct error *err) {
    if (node && !schema_mapping(node, node->string, WORDS("profile", "skip"), err))
        return false;
    settings->profiled_classes = schema_member(node, "profile");
    settings->skipped_classes = schema_member(node, "skip");
    return schema_list(settings->profiled_classes, err) && schema_list(settings->skipped_classes, err);
}

static bool read_settings(struct settings *settings, struct error *err) {
    static const char *const pull_policies[] = {"Always", "IfNotPresent", "Never", NULL};
    const cJSON *top = settings->source, *enabled = schema_member(top, "enabled");
    if (!schema_mapping(top, "the settings",
                        WORDS("enabled", "config", "backendCaFile", "tokenAudience", "env", "resources",
                              "guaranteedResources", "imagePullPolicy", "imagePullSecrets", "architectures",
                              "runtimeClasses"),
                        err))
        return false;
    if (enabled && !flag_parse(yaml_scalar_text(enabled) ?: "", &settings->enabled))
        return schema_refuse(enabled, err, "enabled must be true or false");
    const cJSON *pull_policy = schema_member(top, "imagePullPolicy");
    bool is_blank = text_is(yaml_scalar_text(pull_policy), "");
    int choice = -1;
    if (!is_blank && !schema_choice(pull_policy, pull_policies, &choice, err))
        return false;
    settings->pull_policy = choice < 0 ? "" : pull_policies[choice];
    settings->env = schema_member(top, "env");
    settings->pull_secrets = schema_member(top, "imagePullSecrets");
    settings->architectures = schema_member(top, "architectures");
    return read_env(settings->env, &settings->env_json, err) && check_pull_secrets(settings->pull_secrets, err) &&
           schema_list(settings->architectures, err) &&
           read_runtime_classes(schema_member(top, "runtimeClasses"), settings, err) &&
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

static bool add_ca(struct settings *settings, file_reader *read_file, struct error *err) {
    if (!*settings->ca_file)
        return true;
    AUTO(buffer_release) struct buffer ca = {0};
    return read_file(settings->ca_file, SETTINGS_CA_MAX_BYTES, &ca, err) &&
           render_config(settings, buffer_text(&ca), err);
}

struct settings *settings_load(const char *path, const char *image, file_reader *read_file, struct error *err) {
    if (!image_reference_parse(image, &(struct image_reference){0}) ||
        span_trim(span_of(image)).length != strlen(image)) {
        error_set(err, EINVAL, "\"%.200s\" is not an image reference", image);
        return NULL;
    }
    AUTO(buffer_release) struct buffer text = {0};
    if (path && !read_file(path, CONFIGURATION_MAX_BYTES, &text, err))
        return NULL;
    AUTO(release_settings) struct settings *settings = settings_parse(buffer_text(&text), text.length, image, err);
    if (settings && add_ca(settings, read_file, err))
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
