#include "webhook/decisions/inject/status.h"

static void write_launch(struct json_writer *json, const struct launch *launch) {
    json_write_flag(json, "launcher", launch->has_launcher);
    json_write_text(json, "commandSource", launch->has_own_command ? "pod" : "image");
    if (launch->launcher_reason.count)
        json_write_text(json, "launcherReason", remarks_next(&launch->launcher_reason, NULL));
    if (launch->preload_reason.count)
        json_write_text(json, "preloadReason", remarks_next(&launch->preload_reason, NULL));
}

static void write_container(struct json_writer *json, const struct container_plan *container) {
    const struct judgement *judgement = &container->judgement;
    json_begin_object(json, NULL);
    json_write_text(json, "name", container->name);
    json_write_text(json, "verdict", container_plan_verdict(container));
    if (container->treatment != TREAT_SKIP) {
        json_write_text(json, "service", judgement->service);
        json_write_text(json, "serviceSource", judgement->service_source);
        json_write_text(json, "version", judgement->version);
        json_write_text(json, "versionSource", judgement->version_source);
    }
    if (treatment_is_profiled(container->treatment))
        json_write_text(json, "runtime", treatment_runtime_name(container->treatment));
    if (container->launch.has_launcher || container->launch.launcher_reason.count)
        write_launch(json, &container->launch);
    if (judgement->finding_mask & 1U << FINDING_OVER_BUDGET)
        json_write_flag(json, "overBudget", true);
    json_begin_array(json, "reasons");
    remarks_write_items(json, &judgement->findings);
    remarks_write_items(json, &container->notes);
    json_end_array(json);
    json_end_object(json);
}

static void write_containers(struct json_writer *json, const struct plan *plan) {
    int room_for_judged = STATUS_MAX_JUDGED, room_for_skipped = STATUS_MAX_SKIPPED, omitted = 0;
    json_begin_array(json, "containers");
    for (size_t i = 0; i < plan->count; i++) {
        int *room = plan->containers[i].treatment == TREAT_SKIP ? &room_for_skipped : &room_for_judged;
        if (*room > 0) {
            write_container(json, &plan->containers[i]);
            (*room)--;
        } else {
            omitted++;
        }
    }
    json_end_array(json);
    if (omitted)
        json_write_integer(json, "omitted", omitted);
}

void status_append(struct buffer *out, const struct plan *plan) {
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    json_write_flag(&json, "injected", plan_changes_spec(plan));
    if (plan->skipped)
        json_write_text(&json, "skipped", plan->skipped);
    if (plan->warnings.count) {
        json_begin_array(&json, "warnings");
        remarks_write_items(&json, &plan->warnings);
        json_end_array(&json);
    }
    write_containers(&json, plan);
    json_end_object(&json);
}

cJSON *status_read(const cJSON *pod) {
    const char *text = json_text(json_at(pod, "metadata", "annotations"), annotation_key(ANNOTATION_STATUS), "");
    return json_parse(text, strlen(text), &(struct error){0});
}

bool status_has_runtime(const cJSON *container, enum runtime_choice choice) {
    return text_is(json_text(container, "runtime", NULL), annotation_choice(ANNOTATION_RUNTIME, choice));
}

bool status_deployment(const cJSON *container, const char *namespace, struct deployment *out) {
    *out = (struct deployment){namespace, json_text(container, "service", ""), json_text(container, "version", "")};
    return *out->service && *out->version;
}
