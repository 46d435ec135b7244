#include "webhook/decisions/inject/status.h"

static void append_member(struct buffer *out, const char *key, const char *text) {
    buffer_append_text(out, key);
    json_append_string(out, text, strlen(text));
}

static void append_container(struct buffer *out, const struct container_plan *container) {
    const struct judgement *judgement = &container->judgement;
    append_member(out, "{\"name\":", container->name);
    append_member(out, ",\"verdict\":", container_plan_verdict(container));
    if (container->treatment != TREAT_SKIP) {
        append_member(out, ",\"service\":", judgement->service);
        append_member(out, ",\"serviceSource\":", judgement->service_source);
        append_member(out, ",\"version\":", judgement->version);
        append_member(out, ",\"versionSource\":", judgement->version_source);
    }
    if (container->treatment > TREAT_OWN_AGENT)
        append_member(out, ",\"runtime\":", treatment_runtime_name(container->treatment));
    if (judgement->finding_mask & 1U << FINDING_OVER_BUDGET)
        buffer_append_text(out, ",\"overBudget\":true");
    buffer_append_text(out, ",\"reasons\":");
    remarks_append_json(out, &judgement->findings, &container->notes);
    buffer_append_text(out, "}");
}

void status_append(struct buffer *out, const struct plan *plan) {
    buffer_append_text(out, plan_changes_spec(plan) ? "{\"injected\":true" : "{\"injected\":false");
    if (plan->skipped)
        append_member(out, ",\"skipped\":", plan->skipped);
    if (plan->warnings.count) {
        buffer_append_text(out, ",\"warnings\":");
        remarks_append_json(out, &plan->warnings, NULL);
    }
    buffer_append_text(out, ",\"containers\":[");
    size_t judged = 0, skipped = 0;
    for (size_t i = 0; i < plan->count; i++) {
        bool is_skipped = plan->containers[i].treatment == TREAT_SKIP;
        if (is_skipped ? skipped == STATUS_MAX_SKIPPED : judged == STATUS_MAX_JUDGED)
            continue;
        buffer_append_text(out, judged + skipped ? "," : "");
        append_container(out, &plan->containers[i]);
        ++*(is_skipped ? &skipped : &judged);
    }
    buffer_append_text(out, "]");
    if (judged + skipped < plan->count)
        buffer_printf(out, ",\"omitted\":%zu", plan->count - judged - skipped);
    buffer_append_text(out, "}");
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
