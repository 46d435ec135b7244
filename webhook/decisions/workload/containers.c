#include "webhook/decisions/workload/containers.h"

#include "common/yaml/yaml.h"
#include "contract/pod.h"
#include "webhook/decisions/workload/subject.h"

cJSON *find_mount(const cJSON *container, const char *mount_path, int *index) {
    return list_find(json_get(container, "volumeMounts"), "mountPath", mount_path, index);
}

bool has_our_mount(const cJSON *container, const char *mount_path) {
    const char *volume = json_text(find_mount(container, mount_path, NULL), "name", NULL);
    return text_is(volume, SHARED_VOLUME) || text_is(volume, SANDBOX_VOLUME) || text_is(volume, PRELOAD_VOLUME);
}

bool declares_port(const cJSON *container, unsigned number) {
    const cJSON *ports = json_get(container, "ports"), *port;
    cJSON_ArrayForEach (port, ports)
        if (json_number(port, "containerPort", 0) == number)
            return true;
    return false;
}

/* A review searches each env several times, so most entries are passed over by a letter, with no call. */
static bool has_text_with_initial(const cJSON *entry, char initial) {
    for (const cJSON *member = entry->child; member; member = member->next)
        if (member->valuestring && member->valuestring[0] == initial)
            return true;
    return false;
}

cJSON *find_variable(const cJSON *container, const char *name, int *index) {
    cJSON *env = json_get(container, "env"), *found = NULL;
    int position = 0;
    for (cJSON *entry = cJSON_IsArray(env) ? env->child : NULL; entry; entry = entry->next, position++) {
        if (has_text_with_initial(entry, name[0]) && text_is(json_text(entry, "name", NULL), name)) {
            found = entry;
            if (index)
                *index = position;
        }
    }
    return found;
}

cJSON *find_sidecar(const cJSON *spec, int *index) {
    cJSON *container = named_item(json_get(spec, "initContainers"), SIDECAR_NAME, index);
    const cJSON *command = json_get(container, "command");
    if (cJSON_IsArray(command) && command->child)
        return strstr(yaml_scalar_text(command->child) ?: "", SIDECAR_PROGRAM) ? container : NULL;
    bool is_ours = find_variable(container, SIDECAR_CONFIG_VARIABLE, NULL) ||
                   named_item(json_get(container, "volumeMounts"), SHARED_VOLUME, NULL) ||
                   strstr(json_text(container, "image", ""), "podprof");
    return is_ours ? container : NULL;
}

cJSON *read_sidecar_config(const cJSON *sidecar) {
    const char *text = json_text(find_variable(sidecar, SIDECAR_CONFIG_VARIABLE, NULL), "value", "");
    return json_parse(text, strlen(text), &(struct error){0});
}

bool has_our_volumes(const cJSON *spec) {
    const cJSON *volumes = json_get(spec, "volumes");
    return json_get(named_item(volumes, POD_VOLUME, NULL), "projected") &&
           json_get(named_item(volumes, SHARED_VOLUME, NULL), "emptyDir");
}

bool is_native_sidecar(const cJSON *container) {
    return text_is(json_text(container, "restartPolicy", NULL), "Always");
}

bool has_value_from(const cJSON *variable) {
    return cJSON_IsObject(json_get(variable, "valueFrom"));
}

void write_mount(struct json_writer *json, const struct mount *mount) {
    json_begin_object(json, NULL);
    json_write_text(json, "name", mount->volume);
    json_write_text(json, "mountPath", mount->path);
    if (mount->sub_path)
        json_write_text(json, "subPath", mount->sub_path);
    if (mount->is_read_only)
        json_write_flag(json, "readOnly", true);
    json_end_object(json);
}

void write_variable(struct json_writer *json, const char *name, const char *value) {
    json_begin_object(json, NULL);
    json_write_text(json, "name", name);
    json_write_text(json, "value", value);
    json_end_object(json);
}

void write_field_reference(struct json_writer *json, const char *field_path) {
    json_begin_object(json, "fieldRef");
    json_write_text(json, "apiVersion", "v1");
    json_write_text(json, "fieldPath", field_path);
    json_end_object(json);
}

void write_field_variable(struct json_writer *json, const char *name, const char *field_path) {
    json_begin_object(json, NULL);
    json_write_text(json, "name", name);
    json_begin_object(json, "valueFrom");
    write_field_reference(json, field_path);
    json_end_object(json);
    json_end_object(json);
}

void write_restrictions(struct json_writer *json, struct restrictions restrictions) {
    json_write_flag(json, "runAsNonRoot", !restrictions.may_be_root);
    json_write_flag(json, "allowPrivilegeEscalation", false);
    if (restrictions.has_read_only_root)
        json_write_flag(json, "readOnlyRootFilesystem", true);
    json_begin_object(json, "capabilities");
    json_write_texts(json, "drop", WORDS("ALL"));
    json_end_object(json);
    if (restrictions.omits_seccomp)
        return;
    json_begin_object(json, "seccompProfile");
    json_write_text(json, "type", "RuntimeDefault");
    json_end_object(json);
}
