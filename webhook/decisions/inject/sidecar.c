/* The sidecar container, its volumes and its pull secrets. */
#include <inttypes.h>

#include "common/yaml/yaml.h"
#include "contract/pod.h"
#include "contract/profile_types.h"
#include "webhook/decisions/inject/obstacles.h"
#include "webhook/decisions/inject/steps.h"

#define FIELD_VARIABLE(name, path)                                                                                     \
    "{\"name\":\"" name "\",\"valueFrom\":{\"fieldRef\":{\"apiVersion\":\"v1\",\"fieldPath\":\"" path "\"}}}"

static const char command[] = "[\"" SIDECAR_PROGRAM "\"]";
static const char lifecycle[] = "{\"postStart\":{\"exec\":{\"command\":[\"" WAIT_PROGRAM "\"]}}}";
static const char security[] =
    "\"runAsNonRoot\":true,\"allowPrivilegeEscalation\":false,\"readOnlyRootFilesystem\":true,"
    "\"capabilities\":{\"drop\":[\"ALL\"]},\"seccompProfile\":{\"type\":\"RuntimeDefault\"}";

struct piece {
    const char *key, *json;
};
static const struct piece variables[] = {
    {"POD_NAME", FIELD_VARIABLE("POD_NAME", "metadata.name")},
    {"POD_NAMESPACE", FIELD_VARIABLE("POD_NAMESPACE", "metadata.namespace")},
    {"NODE_NAME", FIELD_VARIABLE("NODE_NAME", "spec.nodeName")},
};
static const struct piece mounts[] = {
    {SHARED_FOLDER, "{\"name\":\"" SHARED_VOLUME "\",\"mountPath\":\"" SHARED_FOLDER "\"}"},
    {SIDECAR_TOKEN_FOLDER,
     "{\"name\":\"" POD_VOLUME "\",\"mountPath\":\"" SIDECAR_TOKEN_FOLDER "\",\"readOnly\":true}"},
};

static void append_string(struct buffer *out, const char *text) {
    json_append_string(out, text, strlen(text));
}

/* 0 if the sidecar could take the port from the app, or from the node. */
static unsigned metrics_port(const struct injection *injection) {
    unsigned number = injection->settings->metrics_port;
    const cJSON *spec = injection->subject->spec, *container;
    if (!number || json_flag(spec, "hostNetwork", false))
        return 0;
    for (const char *const *key = WORDS("containers", "initContainers"); *key; key++) {
        const cJSON *list = json_get(spec, *key);
        cJSON_ArrayForEach (container, list)
            if (declares_port(container, number) && !text_is(json_text(container, "name", NULL), SIDECAR_NAME))
                return 0;
    }
    return number;
}

static void append_container_config(struct buffer *out, const struct container_plan *container) {
    /* All three were checked to need no escaping. */
    buffer_printf(out, "{\"name\":\"%s\",\"service\":\"%s\",\"version\":\"%s\",\"runtime\":\"%s\"", container->name,
                  container->judgement.service, container->judgement.version,
                  container->treatment == TREAT_LAUNCHER ? "go" : "auto");
    const char *separator = ",\"types\":[";
    for (int type = 0; type < PROFILE_TYPE_COUNT; type++) {
        if (container->types & PROFILE_BIT(type)) {
            buffer_printf(out, "%s\"%s\"", separator, profile_type_name(type));
            separator = ",";
        }
    }
    buffer_append_text(out, container->types ? "]" : "");
    if (container->pprof_port)
        buffer_printf(out, ",\"pprofPort\":%u", container->pprof_port);
    buffer_append_text(out, "}");
}

static void append_config(struct buffer *out, const struct injection *injection, unsigned port) {
    const struct plan *plan = injection->plan;
    const char *separator = "{\"containers\":[";
    for (size_t i = 0; i < plan->count; i++) {
        if (treatment_needs_sidecar(plan->containers[i].treatment)) {
            buffer_append_text(out, separator);
            append_container_config(out, &plan->containers[i]);
            separator = ",";
        }
    }
    const char *restarts = json_text(injection->subject->spec, "restartPolicy", "Always");
    buffer_printf(out, "],\"job\":%s,\"memoryLimit\":%" PRId64 ",\"metricsPort\":%u",
                  text_is(restarts, "Always") ? "false" : "true", plan->sizing.memory_bytes, port);
    /* The kubelet would expand $(NAME) and $$. */
    for (const char *at = buffer_text(&injection->settings->config); *at;) {
        size_t plain = strcspn(at, "$");
        buffer_append(out, at, plain);
        buffer_append_text(out, at[plain] ? "\\u0024" : "");
        at += plain + (at[plain] != '\0');
    }
    buffer_append_text(out, "}");
}

static void append_sidecar(struct buffer *out, const struct injection *injection, const char *config, unsigned port) {
    const struct settings *settings = injection->settings;
    buffer_printf(out,
                  "{\"name\":\"" SIDECAR_NAME
                  "\",\"image\":\"%s\",\"restartPolicy\":\"Always\",\"command\":%s,\"lifecycle\":%s,\"env\":[",
                  settings->image, command, lifecycle);
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        buffer_append_text(out, variables[i].json);
        buffer_append_text(out, ",");
    }
    for (size_t at = 0; at < settings->env_json.length; at += strlen(settings->env_json.data + at) + 1)
        buffer_printf(out, "%s,", settings->env_json.data + at);
    buffer_append_text(out, "{\"name\":\"" SIDECAR_CONFIG_VARIABLE "\",\"value\":");
    append_string(out, config);
    /* No uid is fixed, for OpenShift's sake, unless the sidecar would inherit root. */
    bool inherits_root = json_number(json_get(injection->subject->spec, "securityContext"), "runAsUser", -1) == 0;
    buffer_printf(out, "}],\"volumeMounts\":[%s,%s],\"securityContext\":{%s%s},\"resources\":", mounts[0].json,
                  mounts[1].json, security, inherits_root ? ",\"runAsUser\":65532" : "");
    sizing_append_json(out, &injection->plan->sizing.resources);
    if (*settings->pull_policy)
        buffer_printf(out, ",\"imagePullPolicy\":\"%s\"", settings->pull_policy);
    if (port)
        buffer_printf(out, ",\"ports\":[{\"name\":\"podprof-metrics\",\"containerPort\":%u}]", port);
    buffer_append_text(out, "}");
}

/* Its image, size and security are left as they are: a later webhook may have chosen them. */
static void complete_sidecar(const struct injection *injection, const cJSON *sidecar, int index, const char *config) {
    struct patch *patch = injection->patch;
    char path[128];
    snprintf(path, sizeof path, "%s/initContainers/%d", injection->spec_path, index);
    patch_set_text(patch, path, "restartPolicy", "Always");
    if (!json_get(sidecar, "command"))
        patch_set(patch, path, "command", command);
    if (!json_get(sidecar, "lifecycle"))
        patch_set(patch, path, "lifecycle", lifecycle);
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (!find_variable(sidecar, variables[i].key, NULL))
            patch_insert(patch, path, "env", PATCH_APPEND, variables[i].json);
    const cJSON *variable;
    const char *json = injection->settings->env_json.data;
    cJSON_ArrayForEach (variable, injection->settings->env) {
        if (!find_variable(sidecar, json_text(variable, "name", ""), NULL))
            patch_insert(patch, path, "env", PATCH_APPEND, json);
        json += strlen(json) + 1;
    }
    inject_variable(patch, path, sidecar, SIDECAR_CONFIG_VARIABLE, config);
    for (size_t i = 0; i < COUNT_OF(mounts); i++)
        if (!find_mount(sidecar, mounts[i].key, NULL))
            patch_insert(patch, path, "volumeMounts", PATCH_APPEND, mounts[i].json);
}

/* Last, where it stops before a mesh proxy does; but ahead of any native sidecar that it profiles. */
static int sidecar_position(const struct plan *plan) {
    for (size_t i = 0; i < plan->count; i++)
        if (plan->containers[i].is_init && treatment_needs_sidecar(plan->containers[i].treatment))
            return plan->containers[i].index;
    return PATCH_APPEND;
}

static void add_volumes(const struct injection *injection) {
    struct patch *patch = injection->patch;
    const cJSON *spec = injection->subject->spec;
    AUTO(buffer_release) struct buffer volume = {0};
    if (!named_item(json_get(spec, "volumes"), SHARED_VOLUME, NULL)) {
        /* In memory, so that the cluster autoscaler does not take it for local storage. Its files count
         * against the sidecar's limit, so they get half. */
        buffer_printf(&volume,
                      "{\"name\":\"" SHARED_VOLUME "\",\"emptyDir\":{\"medium\":\"Memory\",\"sizeLimit\":\"%" PRId64
                      "Mi\"}}",
                      injection->plan->sizing.memory_bytes / 2 >> 20);
        patch_insert(patch, injection->spec_path, "volumes", PATCH_APPEND, patch_value(patch, &volume));
    }
    if (named_item(json_get(spec, "volumes"), POD_VOLUME, NULL))
        return;
    buffer_clear(&volume);
    buffer_append_text(&volume, "{\"name\":\"" POD_VOLUME
                                "\",\"projected\":{\"sources\":[{\"downwardAPI\":{\"items\":[{\"path\":\"annotations\","
                                "\"fieldRef\":{\"apiVersion\":\"v1\",\"fieldPath\":\"metadata.annotations\"}}]}}");
    if (*injection->settings->token_audience) {
        buffer_append_text(&volume,
                           ",{\"serviceAccountToken\":{\"path\":\"token\",\"expirationSeconds\":3600,\"audience\":");
        append_string(&volume, injection->settings->token_audience);
        buffer_append_text(&volume, "}}");
    }
    buffer_append_text(&volume, "]}}");
    patch_insert(patch, injection->spec_path, "volumes", PATCH_APPEND, patch_value(patch, &volume));
}

static void add_pull_secrets(const struct injection *injection) {
    const cJSON *secret;
    cJSON_ArrayForEach (secret, injection->settings->pull_secrets) {
        const char *name = yaml_scalar_text(json_get(secret, "name") ?: secret);
        if (named_item(json_get(injection->subject->spec, "imagePullSecrets"), name, NULL))
            continue;
        AUTO(buffer_release) struct buffer item = {0};
        buffer_append_text(&item, "{\"name\":");
        append_string(&item, name);
        buffer_append_text(&item, "}");
        patch_insert(injection->patch, injection->spec_path, "imagePullSecrets", PATCH_APPEND,
                     patch_value(injection->patch, &item));
    }
}

void inject_sidecar(const struct injection *injection) {
    struct patch *patch = injection->patch;
    unsigned port = metrics_port(injection);
    AUTO(buffer_release) struct buffer config = {0};
    AUTO(buffer_release) struct buffer text = {0};
    buffer_reserve(&config, 2048);
    append_config(&config, injection, port);
    int index;
    const cJSON *sidecar = find_sidecar(injection->subject->spec, &index);
    if (sidecar) {
        complete_sidecar(injection, sidecar, index, patch_value(patch, &config));
    } else {
        buffer_reserve(&text, 4096);
        append_sidecar(&text, injection, patch_value(patch, &config), port);
        patch_insert(patch, injection->spec_path, "initContainers", sidecar_position(injection->plan),
                     patch_value(patch, &text));
    }
    add_volumes(injection);
    add_pull_secrets(injection);
}
