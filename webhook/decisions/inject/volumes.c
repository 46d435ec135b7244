/* What the sidecar needs of the pod's spec: its volumes, and the secrets that its image is pulled with. */
#include <inttypes.h>

#include "common/yaml/yaml.h"
#include "webhook/decisions/inject/steps.h"
#include "webhook/decisions/workload/containers.h"

#define GVISOR_HINT "dev.gvisor.spec.mount." SANDBOX_VOLUME "."

enum { TOKEN_SECONDS = 3600 };

/* In memory, so that the cluster autoscaler does not take it for local storage. Its files count against the sidecar's
 * limit, so they get half. */
static void write_shared_source(struct json_writer *json, const struct injection *injection) {
    char size[32];
    snprintf(size, sizeof size, "%" PRId64 "Mi", injection->plan->sizing.memory_bytes / 2 >> 20);
    json_begin_object(json, "emptyDir");
    json_write_text(json, "medium", "Memory");
    json_write_text(json, "sizeLimit", size);
    json_end_object(json);
}

static void write_downward_file(struct json_writer *json, const char *file, const char *field_path) {
    json_begin_object(json, "downwardAPI");
    json_begin_array(json, "items");
    json_begin_object(json, NULL);
    json_write_text(json, "path", file);
    write_field_reference(json, field_path);
    json_end_object(json);
    json_end_array(json);
    json_end_object(json);
}

static void write_annotations_projection(struct json_writer *json) {
    json_begin_object(json, NULL);
    write_downward_file(json, POD_ANNOTATIONS_FILE, "metadata.annotations");
    json_end_object(json);
}

static void write_token_projection(struct json_writer *json, const char *audience) {
    json_begin_object(json, NULL);
    json_begin_object(json, "serviceAccountToken");
    json_write_text(json, "path", POD_TOKEN_FILE);
    json_write_integer(json, "expirationSeconds", TOKEN_SECONDS);
    json_write_text(json, "audience", audience);
    json_end_object(json);
    json_end_object(json);
}

static void write_pod_source(struct json_writer *json, const struct injection *injection) {
    const char *audience = injection->settings->token_audience;
    json_begin_object(json, "projected");
    json_begin_array(json, "sources");
    write_annotations_projection(json);
    if (*audience)
        write_token_projection(json, audience);
    json_end_array(json);
    json_end_object(json);
}

/* The kubelet makes a folder of a subPath that is not there yet, as a file of a slow sidecar's would not be. It writes
 * this one itself, before any container starts. */
static void write_preload_source(struct json_writer *json, UNUSED const struct injection *injection) {
    char field[96];
    snprintf(field, sizeof field, "metadata.annotations['%s']", annotation_key(ANNOTATION_PRELOAD_LIST));
    write_downward_file(json, PRELOAD_LIST_FILE, field);
}

typedef void members_writer(struct json_writer *json, const struct injection *injection);

/* Unless the spec's list has an item of that name. `write_rest` may be NULL. */
static void add_named_item(const struct injection *injection, const char *list, const char *name,
                           members_writer *write_rest) {
    if (named_item(json_get(injection->subject->spec, list), name, NULL))
        return;
    struct json_writer *item = patch_new_value(injection->patch);
    json_begin_object(item, NULL);
    json_write_text(item, "name", name);
    if (write_rest)
        write_rest(item, injection);
    json_end_object(item);
    patch_insert(injection->patch, injection->spec_path, list, PATCH_APPEND, item);
}

static void annotate(const struct injection *injection, const char *key, const char *value) {
    char annotations[96];
    snprintf(annotations, sizeof annotations, "%s/metadata/annotations", injection->subject->kind->pod_path);
    patch_set_text(injection->patch, annotations, key, value);
}

/* With these, gVisor makes the volume one tmpfs of its own for the whole pod. Only there does it share a socket.
 * GKE Sandbox writes the same three itself, and would refuse any others. */
static void add_gvisor_hints(const struct injection *injection) {
    annotate(injection, GVISOR_HINT "type", "tmpfs");
    annotate(injection, GVISOR_HINT "share", "pod");
    annotate(injection, GVISOR_HINT "options", "rw,rprivate");
}

void inject_volumes(const struct injection *injection) {
    const struct plan *plan = injection->plan;
    add_named_item(injection, "volumes", SHARED_VOLUME, write_shared_source);
    add_named_item(injection, "volumes", POD_VOLUME, write_pod_source);
    if (plan_has_treatment(plan, TREAT_PRELOAD_FILE)) {
        annotate(injection, annotation_key(ANNOTATION_PRELOAD_LIST), AGENT_LIBRARY "\n");
        add_named_item(injection, "volumes", PRELOAD_VOLUME, write_preload_source);
    }
    if (plan_sandboxed_container(plan)) {
        add_named_item(injection, "volumes", SANDBOX_VOLUME, write_shared_source);
        if (plan->runtime_class.needs_gvisor_hints)
            add_gvisor_hints(injection);
    }
}

void inject_pull_secrets(const struct injection *injection) {
    const cJSON *secret;
    cJSON_ArrayForEach (secret, injection->settings->pull_secrets)
        add_named_item(injection, "imagePullSecrets", yaml_scalar_text(json_get(secret, "name") ?: secret), NULL);
}
