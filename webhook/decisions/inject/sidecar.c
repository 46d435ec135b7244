/* The sidecar container: a new one, or what an existing one lacks. */
#include "contract/pod.h"
#include "webhook/decisions/inject/security.h"
#include "webhook/decisions/inject/steps.h"
#include "webhook/decisions/workload/containers.h"

enum { USUAL_CONFIG_MAX_BYTES = 2048, RECORDS_MAX_BYTES = 64 << 10 };

static const struct field_variable {
    const char *name, *field_path;
} field_variables[] = {
    {POD_NAME_VARIABLE, "metadata.name"},
    {POD_NAMESPACE_VARIABLE, "metadata.namespace"},
    {NODE_NAME_VARIABLE, "spec.nodeName"},
};

static const struct mount mounts[] = {
    {.volume = SHARED_VOLUME, .path = SHARED_FOLDER},
    {.volume = POD_VOLUME, .path = POD_FOLDER, .is_read_only = true},
};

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

static void write_lifecycle(struct json_writer *json, const char *key) {
    json_begin_object(json, key);
    json_begin_object(json, "postStart");
    json_begin_object(json, "exec");
    json_write_texts(json, "command", WORDS(WAIT_PROGRAM));
    json_end_object(json);
    json_end_object(json);
    json_end_object(json);
}

/* A second home for the records of the containers' commands, in case a copy of the pod loses the first. */
static void append_records(struct buffer *out, const struct plan *plan) {
    for (size_t i = 0; i < plan->count; i++)
        if (plan->containers[i].launch.taken.parts != PARTS_NONE && out->length < RECORDS_MAX_BYTES)
            image_record_append(out, plan->containers[i].name, &plan->containers[i].launch.taken);
}

static void write_env(struct json_writer *json, const struct injection *injection, const char *config) {
    const struct settings *settings = injection->settings;
    AUTO(buffer_release) struct buffer records = {0};
    append_records(&records, injection->plan);
    json_begin_array(json, "env");
    for (size_t i = 0; i < COUNT_OF(field_variables); i++)
        write_field_variable(json, field_variables[i].name, field_variables[i].field_path);
    for (size_t at = 0; at < settings->env_json.length; at += strlen(settings->env_json.data + at) + 1)
        json_write_json(json, NULL, settings->env_json.data + at);
    write_variable(json, SIDECAR_CONFIG_VARIABLE, config);
    if (records.length)
        write_variable(json, IMAGE_RECORD_VARIABLE, patch_text(injection->patch, &records));
    json_end_array(json);
}

static void write_ports(struct json_writer *json, unsigned port) {
    json_begin_array(json, "ports");
    json_begin_object(json, NULL);
    json_write_text(json, "name", SIDECAR_METRICS_PORT_NAME);
    json_write_integer(json, "containerPort", port);
    json_end_object(json);
    json_end_array(json);
}

static void write_sidecar(struct json_writer *json, const struct injection *injection, const char *config,
                          unsigned port) {
    const struct settings *settings = injection->settings;
    json_begin_object(json, NULL);
    json_write_text(json, "name", SIDECAR_NAME);
    json_write_text(json, "image", settings->image);
    json_write_text(json, "restartPolicy", "Always");
    json_write_texts(json, "command", WORDS(SIDECAR_PROGRAM));
    write_lifecycle(json, "lifecycle");
    write_env(json, injection, config);
    json_begin_array(json, "volumeMounts");
    for (size_t i = 0; i < COUNT_OF(mounts); i++)
        write_mount(json, &mounts[i]);
    json_end_array(json);
    security_write_context(json, injection->subject);
    sizing_write_resources(json, "resources", &injection->plan->sizing);
    if (*settings->pull_policy)
        json_write_text(json, "imagePullPolicy", settings->pull_policy);
    if (port)
        write_ports(json, port);
    json_end_object(json);
}

static void complete_env(const struct injection *injection, const cJSON *sidecar, const char *path) {
    struct patch *patch = injection->patch;
    for (size_t i = 0; i < COUNT_OF(field_variables); i++) {
        if (!find_variable(sidecar, field_variables[i].name, NULL)) {
            struct json_writer *entry = patch_new_value(patch);
            write_field_variable(entry, field_variables[i].name, field_variables[i].field_path);
            patch_insert(patch, path, "env", PATCH_APPEND, entry);
        }
    }
    const cJSON *variable;
    const char *variable_json = injection->settings->env_json.data;
    cJSON_ArrayForEach (variable, injection->settings->env) {
        if (!find_variable(sidecar, json_text(variable, "name", ""), NULL)) {
            struct json_writer *entry = patch_new_value(patch);
            json_write_json(entry, NULL, variable_json);
            patch_insert(patch, path, "env", PATCH_APPEND, entry);
        }
        variable_json += strlen(variable_json) + 1;
    }
    AUTO(buffer_release) struct buffer records = {0};
    append_records(&records, injection->plan);
    if (records.length)
        inject_variable(patch, path, sidecar, IMAGE_RECORD_VARIABLE, patch_text(patch, &records));
    else
        inject_remove_variable(patch, path, sidecar, IMAGE_RECORD_VARIABLE);
}

/* Its image and restrictions are left as they are, and its size if that fits: a later webhook may have chosen them. */
static void complete_sidecar(const struct injection *injection, const cJSON *sidecar, int index, const char *config) {
    struct patch *patch = injection->patch;
    char path[128];
    snprintf(path, sizeof path, "%s/initContainers/%d", injection->spec_path, index);
    patch_set_text(patch, path, "restartPolicy", "Always");
    if (!json_get(sidecar, "command")) {
        struct json_writer *command = patch_new_value(patch);
        json_write_texts(command, NULL, WORDS(SIDECAR_PROGRAM));
        patch_set(patch, path, "command", command);
    }
    if (!json_get(sidecar, "lifecycle")) {
        struct json_writer *lifecycle = patch_new_value(patch);
        write_lifecycle(lifecycle, NULL);
        patch_set(patch, path, "lifecycle", lifecycle);
    }
    if (!injection->plan->sizing.keeps_existing) {
        struct json_writer *resources = patch_new_value(patch);
        sizing_write_resources(resources, NULL, &injection->plan->sizing);
        patch_set(patch, path, "resources", resources);
    }
    security_complete(patch, path, injection->subject, sidecar);
    complete_env(injection, sidecar, path);
    inject_variable(patch, path, sidecar, SIDECAR_CONFIG_VARIABLE, config);
    for (size_t i = 0; i < COUNT_OF(mounts); i++) {
        if (!find_mount(sidecar, mounts[i].path, NULL)) {
            struct json_writer *mount = patch_new_value(patch);
            write_mount(mount, &mounts[i]);
            patch_insert(patch, path, "volumeMounts", PATCH_APPEND, mount);
        }
    }
}

/* It goes where the sidecar expects that container's folder. One that an earlier injection left would hide a folder. */
static void set_sandbox_mount(const struct injection *injection) {
    const struct container_plan *container = plan_sandboxed_container(injection->plan);
    int sidecar_index = 0, index;
    const cJSON *sidecar = find_sidecar(injection->subject->spec, &sidecar_index);
    const cJSON *mount = named_item(json_get(sidecar, "volumeMounts"), SANDBOX_VOLUME, &index);
    char folder[128], path[128];
    snprintf(folder, sizeof folder, SHARED_FOLDER "/" VOLUME_CONTAINERS_FOLDER "/%s", container ? container->name : "");
    snprintf(path, sizeof path, "%s/initContainers/%d", injection->spec_path, sidecar_index);
    if (text_is(json_text(mount, "mountPath", NULL), folder))
        return;
    if (mount)
        patch_remove_item(injection->patch, path, "volumeMounts", index);
    if (!container)
        return;
    struct json_writer *entry = patch_new_value(injection->patch);
    write_mount(entry, &(struct mount){.volume = SANDBOX_VOLUME, .path = folder});
    patch_insert(injection->patch, path, "volumeMounts", PATCH_APPEND, entry);
}

/* Last, where it stops before a mesh proxy does; but ahead of any native sidecar that it profiles. */
static int sidecar_position(const struct plan *plan) {
    for (size_t i = 0; i < plan->count; i++)
        if (plan->containers[i].is_init && treatment_needs_sidecar(plan->containers[i].treatment))
            return plan->containers[i].index;
    return PATCH_APPEND;
}

void inject_remove_sidecar(const struct injection *injection) {
    int index;
    if (find_sidecar(injection->subject->spec, &index))
        patch_remove_item(injection->patch, injection->spec_path, "initContainers", index);
}

void inject_sidecar(const struct injection *injection) {
    struct patch *patch = injection->patch;
    unsigned port = metrics_port(injection);
    AUTO(buffer_release) struct buffer config = {0};
    buffer_reserve(&config, USUAL_CONFIG_MAX_BYTES);
    inject_append_config(&config, injection, port);
    int index;
    const cJSON *existing = find_sidecar(injection->subject->spec, &index);
    if (existing) {
        complete_sidecar(injection, existing, index, patch_text(patch, &config));
    } else {
        struct json_writer *sidecar = patch_new_value(patch);
        write_sidecar(sidecar, injection, patch_text(patch, &config), port);
        patch_insert(patch, injection->spec_path, "initContainers", sidecar_position(injection->plan), sidecar);
    }
    if (existing || plan_sandboxed_container(injection->plan))
        set_sandbox_mount(injection);
}
