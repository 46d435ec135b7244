#include "webhook/decisions/reports/case.h"

#include "webhook/decisions/inject/foreign_sidecars.h"
#include "webhook/decisions/inject/status.h"

#define VERSION_POLICY "podprof-version-policy"
#define INJECTION_POLICY "podprof-injection"

struct case_writer {
    struct json_writer json;
    struct case_draft *draft;
};

struct case_result {
    const char *policy, *rule, *message;
    const char *container;             /* or NULL */
    const struct judgement *judgement; /* or NULL */
    bool is_failure;
};

static void write_result(struct case_writer *writer, struct case_result result) {
    if (writer->draft->count == CASE_MAX_RESULTS)
        return;
    writer->draft->count++;
    struct json_writer *json = &writer->json;
    const struct judgement *judgement = result.judgement;
    char message[2 * REMARK_MAX_BYTES];
    snprintf(message, sizeof message, "%s%s%s", result.container ?: "", result.container ? ": " : "", result.message);
    json_begin_object(json, NULL);
    json_write_text(json, "source", "podprof");
    json_write_text(json, "policy", result.policy);
    json_write_text(json, "rule", result.rule);
    json_write_text(json, "result", result.is_failure ? "fail" : "warn");
    json_write_text(json, "message", message);
    if (judgement) {
        json_begin_object(json, "properties");
        json_write_text(json, "container", result.container);
        json_write_text(json, "service", judgement->service);
        json_write_text(json, "version", judgement->version);
        json_write_text(json, "mode", policy_mode_names[judgement->rule->mode]);
        json_end_object(json);
    }
    json_end_object(json);
}

/* `result.rule` is for those that have no topic. */
static void write_remarks(struct case_writer *writer, const struct remarks *remarks, struct case_result result) {
    const char *usual_rule = result.rule;
    while ((result.message = remarks_next(remarks, result.message))) {
        result.rule = remark_source(result.message).topic ?: usual_rule;
        if (!text_is(result.rule, TOPIC_RULE)) /* which only explains a finding */
            write_result(writer, result);
    }
}

static void write_container(struct case_writer *writer, const struct container_plan *container) {
    const struct judgement *judgement = &container->judgement;
    struct case_result result = {VERSION_POLICY, "notice", .container = container->name, .judgement = judgement};
    write_remarks(writer, &judgement->notices, result);
    result.is_failure = judgement_is_deniable(judgement);
    write_remarks(writer, &judgement->findings, result);
    if (container->treatment == TREAT_SKIP && !container->is_quiet)
        write_remarks(writer, &container->notes,
                      (struct case_result){INJECTION_POLICY, "not-profiled", .container = container->name});
}

static void write_plan(struct case_writer *writer, const struct plan *plan) {
    for (size_t i = 0; i < plan->count; i++)
        write_container(writer, &plan->containers[i]);
    if (plan->skipped)
        write_result(writer, (struct case_result){INJECTION_POLICY, "not-profiled", .message = plan->skipped});
    write_remarks(writer, &plan->warnings, (struct case_result){.policy = INJECTION_POLICY, .rule = "warning"});
}

/* The budget has its say when a pod is admitted, so only the pod knows. */
static void write_overspending(struct case_writer *writer, const struct subject *pod,
                               const struct plan_inputs *inputs) {
    AUTO(release_json) cJSON *status = status_read(pod->object);
    const cJSON *container;
    cJSON_ArrayForEach (container, json_get(status, "containers")) {
        struct deployment deployment;
        if (!json_flag(container, "overBudget", false) || !status_deployment(container, pod->namespace, &deployment))
            continue;
        struct judgement judgement = {
            .rule = policy_rule_for(inputs->policy, pod->namespace, deployment.service, inputs->now)};
        snprintf(judgement.service, sizeof judgement.service, "%s", deployment.service);
        snprintf(judgement.version, sizeof judgement.version, "%s", deployment.version);
        write_result(writer, (struct case_result){VERSION_POLICY, finding_names[FINDING_OVER_BUDGET],
                                                  "its pods were past the budget of versions or services, and are not "
                                                  "profiled under their own names; use one version for each build",
                                                  json_text(container, "name", ""), &judgement,
                                                  judgement.rule->mode == MODE_DENY});
    }
}

static void write_key(char *key, const char *namespace, const char *kind, struct span name) {
    snprintf(key, CASE_KEY_MAX_BYTES, "%.63s %.63s %.*s", namespace, kind, SPAN_ARGS(name));
}

static const cJSON *pods_controller(const struct subject *subject) {
    return subject->is_pod ? subject->controller : NULL;
}

static void identify(const struct workload_kind *kind, cJSON *object, struct subject *subject, struct case_draft *out) {
    subject_init(subject, kind, object, json_text(json_get(object, "metadata"), "namespace", ""));
    write_key(out->key, subject->namespace, kind->name, span_of(subject->name));
}

void case_identify(const struct workload_kind *kind, cJSON *object, struct case_draft *out) {
    identify(kind, object, &(struct subject){0}, out);
}

/* The kind of workload behind a ReplicaSet's pod, or NULL. */
static const char *kind_behind_replica_set(const struct subject *pod) {
    if (!text_is(json_text(pods_controller(pod), "kind", ""), "ReplicaSet"))
        return NULL;
    if (subject_label(pod, "rollouts-pod-template-hash"))
        return "Rollout";
    return subject_label(pod, "pod-template-hash") ? "Deployment" : NULL;
}

/* Whether a workload's template is judged in its place. */
static bool has_spokesman(const struct subject *subject) {
    const struct workload_kind *owner = workload_kind_find(json_text(subject->controller, "apiVersion", ""),
                                                           json_text(subject->controller, "kind", ""));
    return (owner && owner->mirroring != MIRROR_NEVER) || kind_behind_replica_set(subject);
}

static void write_about(const struct subject *subject, const char *api_version, struct buffer *out) {
    const cJSON *controller = pods_controller(subject), *named = controller ?: json_get(subject->object, "metadata");
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    json_write_text(&json, "apiVersion", json_text(controller, "apiVersion", api_version));
    json_write_text(&json, "kind", json_text(controller, "kind", subject->kind->name));
    json_write_text(&json, "namespace", subject->namespace);
    json_write_text(&json, "name", json_text(named, "name", ""));
    json_write_text(&json, "uid", json_text(named, "uid", ""));
    json_end_object(&json);
}

bool case_judge(const struct workload_kind *kind, const char *api_version, cJSON *object,
                const struct plan_inputs *inputs, struct case_draft *out) {
    struct subject subject;
    identify(kind, object, &subject, out);
    if (object_has_ended(object))
        return true;
    AUTO(plan_release) struct plan plan = {0};
    if (!has_spokesman(&subject) && !plan_with_foreign_sidecars(&subject, inputs, &plan))
        return false;
    struct case_writer writer = {.json.out = &out->results, .draft = out};
    json_begin_array(&writer.json, NULL);
    if (subject.is_pod)
        write_overspending(&writer, &subject, inputs);
    write_plan(&writer, &plan);
    json_end_array(&writer.json);
    const char *parent = kind_behind_replica_set(&subject);
    if (parent)
        write_key(out->parent_key, subject.namespace, parent, subject.identity.workload);
    write_about(&subject, api_version, &out->about);
    bool may_be_parent = plan.is_opted_in && (text_is(kind->name, "Deployment") || text_is(kind->name, "Rollout"));
    out->is_worth_keeping = out->count || may_be_parent;
    return !out->results.failed && !out->about.failed;
}

void case_draft_release(struct case_draft *draft) {
    buffer_release(&draft->about);
    buffer_release(&draft->results);
}
