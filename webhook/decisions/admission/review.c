#include "webhook/decisions/admission/review.h"

#include <errno.h>

#include "common/base64.h"
#include "webhook/decisions/admission/denial.h"
#include "webhook/decisions/admission/image_change.h"
#include "webhook/decisions/admission/outline.h"
#include "webhook/decisions/admission/reapplied.h"
#include "webhook/decisions/inject/foreign_sidecars.h"
#include "webhook/decisions/inject/inject.h"
#include "webhook/decisions/inject/obstacles.h"
#include "webhook/decisions/workload/containers.h"

/* The API server cuts every warning short once their total passes 4096 characters. */
enum { WARNINGS_MAX_BYTES = 3500 };

/* By default, the API server takes 3 MiB of JSON and etcd stores 1.5 MiB of protobuf, which is the shorter form. */
enum { API_MAX_BYTES = 3 << 20, STORED_MAX_BYTES = 3 << 19, STORED_EXTRA_BYTES = 8 << 10 };

const char *const review_outcome_names[] = {"ignored", "injected", "mirrored", "skipped", "failed",
                                            "allowed", "missed",   "denied",   NULL};

struct review {
    const struct reviewer *reviewer;
    struct review_result *result;
    struct plan_inputs inputs;
    struct subject subject, old;
    enum ownership ownership;
    bool is_update;
    bool is_outline; /* the objects were too large to read */
    size_t request_bytes;
    struct patch patch;
};

static void give_up(struct review *review, const char *reason) {
    buffer_clear(&review->patch.operations);
    remarks_add(&review->result->warnings, "admitted unchanged, and not profiled: %s", reason);
    review->result->outcome = OUTCOME_FAILED;
}

static void count_findings(struct review *review, const struct plan *plan) {
    if (review->result->is_dry_run)
        return;
    for (size_t i = 0; i < plan->count; i++)
        for (int finding = 0; finding < FINDING_COUNT; finding++)
            review->result->findings[finding] += plan->containers[i].judgement.finding_mask >> finding & 1;
}

/* Counts the versions at once, or a burst of pods would outrun the watch. */
static void count_versions(const struct review *review, const struct plan *plan) {
    const struct change change = {.subject = &review->subject, .plan = plan, .ownership = review->ownership};
    for (size_t i = 0; i < plan->count; i++)
        if (denial_applies(&change, &plan->containers[i]))
            return;
    for (size_t i = 0; i < plan->count; i++) {
        const struct judgement *judgement = &plan->containers[i].judgement;
        if (treatment_is_profiled(plan->containers[i].treatment))
            ledger_record(review->reviewer->ledger,
                          &(struct deployment){review->subject.namespace, judgement->service, judgement->version},
                          review->reviewer->admitted_until);
    }
}

static bool may_outgrow_storage(const struct review *review) {
    size_t growth = review->patch.operations.length;
    bool has_higher_limits = review->request_bytes > API_MAX_BYTES;
    return growth && !has_higher_limits && review->request_bytes + growth + STORED_EXTRA_BYTES > STORED_MAX_BYTES;
}

static void mutate_pod(struct review *review) {
    struct review_result *result = review->result;
    AUTO(plan_release) struct plan plan = {0};
    struct error err;
    if (review->reviewer->unmirrored && review->subject.controller)
        unmirrored_catch_up(review->reviewer->unmirrored, &review->subject, &review->patch);
    if (!plan_make(&review->subject, &review->inputs, &plan)) {
        give_up(review, "out of memory");
        return;
    }
    result->is_waiting = plan.awaits_image;
    if (result->is_waiting) {
        const char *status = subject_annotation(&review->subject, annotation_key(ANNOTATION_STATUS));
        result->has_waited = status && strstr(status, IMAGE_CAME_TOO_LATE);
        return;
    }
    if (!inject_plan(&review->subject, &plan, review->inputs.settings, &review->patch, &err)) {
        give_up(review, err.text);
        return;
    }
    if (may_outgrow_storage(review)) {
        give_up(review, "the sidecar could take it past the 1.5 MiB that etcd stores; make its spec smaller");
        return;
    }
    plan_list_warnings(&plan, &result->warnings);
    if (!result->is_dry_run)
        count_versions(review, &plan);
    /* A second call about one pod changes nothing, and is not counted. A mirror pod is counted though unchanged. */
    if (!review->patch.operations.length && !is_mirror_pod(&review->subject))
        return;
    count_findings(review, &plan);
    if (plan.is_opted_in)
        result->outcome = plan_changes_spec(&plan) ? OUTCOME_INJECTED : OUTCOME_SKIPPED;
}

static void mutate_running_pod(struct review *review) {
    struct review_result *result = review->result;
    reapplied_restore_launchers(&review->subject, &review->old, &review->patch);
    result->is_waiting =
        !image_change_follow(&review->subject, &review->old, review->inputs.images, &review->patch, &result->warnings);
    if (review->patch.failed)
        give_up(review, review->patch.error.text);
    else if (review->patch.operations.length)
        result->outcome = OUTCOME_INJECTED;
}

static void mutate_workload(struct review *review) {
    inject_mirror(&review->subject, review->is_update ? &review->old : NULL, &review->patch);
    if (review->patch.failed) {
        give_up(review, review->patch.error.text);
        return;
    }
    if (review->patch.operations.length)
        review->result->outcome = OUTCOME_MIRRORED;
    /* Validation gives the same warnings, and repeats collapse; but it may not be called. */
    AUTO(plan_release) struct plan plan = {0};
    subject_init(&review->subject, review->subject.kind, review->subject.object, review->subject.namespace);
    if (plan_make(&review->subject, &review->inputs, &plan))
        plan_list_warnings(&plan, &review->result->warnings);
}

/* The pod is final now, so this is the place to notice what happened to the injection. */
static void check_final_pod(struct review *review, const struct plan *plan) {
    const cJSON *sidecar = find_sidecar(review->subject.spec, NULL);
    if (!plan->needs_sidecar || is_native_sidecar(sidecar))
        return;
    review->result->outcome = OUTCOME_MISSED;
    remarks_add(&review->result->warnings,
                sidecar
                    ? "the sidecar has lost restartPolicy: Always, so the pod cannot start; an outdated webhook "
                      "dropped it, or the cluster is older than 1.29"
                    : "the pod is opted in but has no sidecar: the injection failed or was undone; see podprof doctor");
}

static void compare_with_others(const struct review *review, struct plan *plan) {
    struct sharing *sharing = review->reviewer->sharing;
    if (sharing)
        sharing_add_notices(sharing, &review->subject, plan);
    if (sharing && !review->result->is_dry_run)
        sharing_record(sharing, &review->subject, plan, review->inputs.now);
}

static void validate(struct review *review) {
    struct review_result *result = review->result;
    if (review->subject.is_pod &&
        image_change_explain_refusal(&review->subject, review->is_update ? &review->old : NULL, &result->denial)) {
        result->outcome = OUTCOME_DENIED;
        return;
    }
    if (review->subject.is_pod && review->is_update) {
        if (denial_explain_forgery(&review->subject, &review->old, &review->inputs, &result->denial))
            result->outcome = OUTCOME_DENIED;
        return;
    }
    AUTO(plan_release) struct plan plan = {0};
    AUTO(plan_release) struct plan old_plan = {0};
    struct plan_inputs without_budget = review->inputs;
    without_budget.ledger = NULL;
    if (!plan_with_foreign_sidecars(&review->subject, &review->inputs, &plan) ||
        (review->is_update && !plan_with_foreign_sidecars(&review->old, &without_budget, &old_plan))) {
        give_up(review, "out of memory");
        return;
    }
    const struct change change = {&review->subject, &plan, review->is_update ? &old_plan : NULL, review->inputs.ledger,
                                  review->ownership};
    if (!review->subject.is_pod)
        count_findings(review, &plan);
    if (denial_explain(&change, &result->denial)) {
        result->outcome = OUTCOME_DENIED;
        return;
    }
    compare_with_others(review, &plan);
    plan_list_warnings(&plan, &result->warnings);
    result->outcome = plan.count ? OUTCOME_ALLOWED : OUTCOME_IGNORED;
    if (review->subject.is_pod)
        check_final_pod(review, &plan);
}

/* Padding must not be a way round `deny`. */
static void answer_unread(struct review *review, enum review_phase phase, const cJSON *user) {
    static const char cause[] = "it has more than the limit of 500,000 JSON values; make it smaller";
    if (phase == REVIEW_MUTATE) {
        give_up(review, cause);
    } else if (asker_is_control_plane(user) ||
               !policy_may_deny(review->inputs.policy, review->subject.namespace, review->inputs.now)) {
        remarks_add(&review->result->warnings, "not judged: %s", cause);
        review->result->outcome = OUTCOME_FAILED;
    } else {
        buffer_printf(&review->result->denial, "denied by podprof's version policy, which cannot judge it: %s.", cause);
        review->result->outcome = OUTCOME_DENIED;
    }
}

static const struct workload_kind *kind_of(const cJSON *request, const cJSON *object) {
    const cJSON *kind = json_get(request, "kind");
    if (!kind)
        return workload_kind_find(json_text(object, "apiVersion", ""), json_text(object, "kind", ""));
    char api_version[320];
    const char *group = json_text(kind, "group", "");
    snprintf(api_version, sizeof api_version, "%s%sv1", group, *group ? "/" : "");
    return workload_kind_find(json_text(object, "apiVersion", api_version), json_text(kind, "kind", ""));
}

static void decide(struct review *review, enum review_phase phase, const cJSON *request) {
    cJSON *object = json_get(request, "object"), *old = json_get(request, "oldObject");
    const char *operation = json_text(request, "operation", "");
    const char *namespace = json_text(request, "namespace", json_text(json_get(object, "metadata"), "namespace", ""));
    const struct workload_kind *kind = kind_of(request, object);
    review->is_update = text_is(operation, "UPDATE");
    bool is_whole_object = kind && cJSON_IsObject(object) && !*json_text(request, "subResource", "");
    bool is_written = review->is_update ? cJSON_IsObject(old) : text_is(operation, "CREATE");
    if (!is_whole_object || !is_written)
        return;
    subject_init(&review->subject, kind, object, namespace);
    if (review->is_update)
        subject_init(&review->old, kind, old, namespace);
    snprintf(review->result->object, sizeof review->result->object, "%s %.63s/%.253s", kind->name, namespace,
             subject_display_name(&review->subject));
    snprintf(review->result->namespace, sizeof review->result->namespace, "%s", namespace);
    review->ownership = ownership_in_request(&review->subject, json_get(request, "userInfo"), review->inputs.policy);
    review->patch.document = object;

    if (review->is_outline)
        answer_unread(review, phase, json_get(request, "userInfo"));
    else if (phase == REVIEW_VALIDATE)
        validate(review);
    else if (!review->subject.is_pod)
        mutate_workload(review);
    else if (review->is_update)
        mutate_running_pod(review);
    else
        mutate_pod(review);
}

static void write_warnings(struct json_writer *json, const struct remarks *warnings) {
    size_t limit = json->out->length + WARNINGS_MAX_BYTES;
    unsigned shown = 0;
    char line[REMARK_MAX_BYTES + 16];
    json_begin_array(json, "warnings");
    for (const char *text = NULL; json->out->length < limit && (text = remarks_next(warnings, text)); shown++) {
        snprintf(line, sizeof line, "podprof: %s", text);
        json_write_text(json, NULL, line);
    }
    if (shown < warnings->count) {
        snprintf(line, sizeof line, "podprof: and %u more; podprof check lists them", warnings->count - shown);
        json_write_text(json, NULL, line);
    }
    json_end_array(json);
}

static void write_denial(struct json_writer *json, const struct buffer *denial) {
    json_begin_object(json, "status");
    json_write_integer(json, "code", 403);
    json_write_text(json, "reason", "Forbidden");
    json_write_bytes(json, "message", buffer_text(denial), denial->length);
    json_end_object(json);
}

static void write_patch(struct json_writer *json, const struct patch *patch) {
    AUTO(buffer_release) struct buffer list = {0};
    patch_append_json(patch, &list);
    json->out->failed |= list.failed;
    json_write_text(json, "patchType", "JSONPatch");
    json_begin_string(json, "patch");
    base64_encode(json->out, list.data, list.length);
    json_end_string(json);
}

static void write_reply(const struct review *review, const char *uid) {
    struct review_result *result = review->result;
    const struct buffer *operations = &review->patch.operations;
    bool is_denied = result->outcome == OUTCOME_DENIED;
    struct json_writer json = {.out = &result->reply};
    buffer_reserve(json.out, 512 + operations->length * 4 / 3);
    json_begin_object(&json, NULL);
    json_write_text(&json, "apiVersion", "admission.k8s.io/v1");
    json_write_text(&json, "kind", "AdmissionReview");
    json_begin_object(&json, "response");
    json_write_text(&json, "uid", uid);
    json_write_flag(&json, "allowed", !is_denied);
    if (is_denied)
        write_denial(&json, &result->denial);
    if (operations->length)
        write_patch(&json, &review->patch);
    if (result->warnings.count)
        write_warnings(&json, &result->warnings);
    json_end_object(&json);
    json_end_object(&json);
}

cJSON *review_parse_json(const char *body, size_t length, struct error *err) {
    cJSON *json = json_parse(body, length, err);
    AUTO(buffer_release) struct buffer copy = {0};
    if (json || !memmem(body, length, "\\u0000", 6) || !buffer_append(&copy, body, length))
        return json;
    for (char *at = copy.data; (at = strchr(at, '\\')) && at[1]; at += 2)
        if (text_starts_with(at, "\\u0000"))
            at[2] = at[3] = at[4] = at[5] = 'f';
    return json_parse(copy.data, copy.length, err);
}

cJSON *review_parse(const char *body, size_t length, bool *is_outline, struct error *err) {
    *is_outline = review_has_too_many_values(body, length);
    if (!*is_outline)
        return review_parse_json(body, length, err);
    AUTO(buffer_release) struct buffer outline = {0};
    if (!review_append_outline(&outline, body, length))
        error_no_memory(err);
    else if (review_has_too_many_values(outline.data, outline.length))
        error_set(err, E2BIG, "it has more than the limit of %d JSON values", REVIEW_MAX_VALUES);
    else
        return review_parse_json(outline.data, outline.length, err);
    return NULL;
}

bool review_answer(const struct reviewer *reviewer, enum review_phase phase, bool is_namespace_enabled,
                   const char *body, size_t length, struct review_result *result, struct error *err) {
    bool is_outline;
    AUTO(release_json) cJSON *json = review_parse(body, length, &is_outline, err);
    if (!json)
        return false;
    const cJSON *request = json_get(json, "request");
    const char *uid = json_text(request, "uid", NULL);
    if (!uid)
        return error_set(err, EINVAL, "expected an AdmissionReview with a request.uid");
    result->is_dry_run = json_flag(request, "dryRun", false);
    struct review review = {.reviewer = reviewer,
                            .result = result,
                            .is_outline = is_outline,
                            .request_bytes = length,
                            .inputs = {.policy = reviewer->policy,
                                       .settings = reviewer->settings,
                                       .now = reviewer->now,
                                       .ledger = reviewer->ledger,
                                       .rules = reviewer->rules,
                                       .is_namespace_enabled = is_namespace_enabled,
                                       .images = phase == REVIEW_MUTATE ? reviewer->images : NULL,
                                       .has_lookup = reviewer->images}};
    decide(&review, phase, request);
    if (!result->is_waiting)
        write_reply(&review, uid);
    patch_release(&review.patch);
    return true;
}

void review_result_release(struct review_result *result) {
    buffer_release(&result->reply);
    buffer_release(&result->denial);
    remarks_release(&result->warnings);
}
