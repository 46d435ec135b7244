/* The sidecar's settings for one pod: the keys that differ from pod to pod, then those that the chart gave. */
#include "contract/profile_types.h"
#include "contract/sidecar_settings.h"
#include "webhook/decisions/inject/steps.h"

static void write_types(struct json_writer *json, unsigned types) {
    json_begin_array(json, setting_key(SETTING_CONTAINER_TYPES));
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (types & PROFILE_BIT(type))
            json_write_text(json, NULL, profile_type_name(type));
    json_end_array(json);
}

static void write_container(struct json_writer *json, const struct container_plan *container) {
    json_begin_object(json, NULL);
    json_write_text(json, setting_key(SETTING_CONTAINER_NAME), container->name);
    json_write_text(json, setting_key(SETTING_CONTAINER_SERVICE), container->judgement.service);
    json_write_text(json, setting_key(SETTING_CONTAINER_VERSION), container->judgement.version);
    json_write_text(json, setting_key(SETTING_CONTAINER_RUNTIME),
                    container->treatment == TREAT_LAUNCHER ? SETTING_RUNTIME_LAUNCHED : SETTING_RUNTIME_PRELOADED);
    if (container->types)
        write_types(json, container->types);
    if (container->pprof_port)
        json_write_integer(json, setting_key(SETTING_CONTAINER_PPROF_PORT), container->pprof_port);
    json_end_object(json);
}

/* The kubelet would expand $(NAME) and $$ in a variable's value, so each $ is written as JSON's escape for it. */
static void append_without_dollars(struct buffer *out, const char *json) {
    for (const char *dollar = strchr(json, '$'); dollar; dollar = strchr(json, '$')) {
        buffer_append(out, json, (size_t)(dollar - json));
        buffer_append_text(out, "\\u0024");
        json = dollar + 1;
    }
    buffer_append_text(out, json);
}

void inject_append_config(struct buffer *out, const struct injection *injection, unsigned metrics_port) {
    const struct plan *plan = injection->plan;
    bool is_job = !text_is(json_text(injection->subject->spec, "restartPolicy", "Always"), "Always");
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    json_begin_array(&json, setting_key(SETTING_CONTAINERS));
    for (size_t i = 0; i < plan->count; i++)
        if (treatment_needs_sidecar(plan->containers[i].treatment))
            write_container(&json, &plan->containers[i]);
    json_end_array(&json);
    json_write_flag(&json, setting_key(SETTING_JOB), is_job);
    json_write_integer(&json, setting_key(SETTING_MEMORY_LIMIT), plan->sizing.memory_bytes);
    json_write_integer(&json, setting_key(SETTING_METRICS_PORT), metrics_port);
    append_without_dollars(out, buffer_text(&injection->settings->config));
    json_end_object(&json);
}
