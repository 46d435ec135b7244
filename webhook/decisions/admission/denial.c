#include "webhook/decisions/admission/denial.h"

#include "webhook/decisions/inject/status.h"

enum { MAX_EXPLAINED = 8 };

static bool is_unchanged(const struct change *change, const struct judgement *judgement) {
    for (size_t i = 0; change->old_plan && i < change->old_plan->count; i++) {
        const struct judgement *old = &change->old_plan->containers[i].judgement;
        if (text_is(old->service, judgement->wanted_service) && text_is(old->version, judgement->wanted_version))
            return true;
    }
    return false;
}

/* Whether its one fault is a spent budget of services, though the workload had that service before. */
static bool is_crowded_out(const struct change *change, const struct judgement *judgement) {
    unsigned other_faults = judgement->finding_mask & ~(1U << FINDING_OVER_BUDGET | 1U << FINDING_PER_RUN);
    if (other_faults || text_is(judgement->service, judgement->wanted_service))
        return false;
    for (size_t i = 0; change->old_plan && i < change->old_plan->count; i++)
        if (text_is(change->old_plan->containers[i].judgement.service, judgement->wanted_service))
            return true;
    return false;
}

static bool ran_before(const struct change *change, const struct judgement *judgement) {
    const struct deployment deployment = {change->subject->namespace, judgement->wanted_service,
                                          judgement->wanted_version};
    return judgement->ran_under_ended_rule || (change->ledger && ledger_has(change->ledger, &deployment));
}

bool denial_applies(const struct change *change, const struct container_plan *container) {
    const struct judgement *judgement = &container->judgement;
    if (!judgement_is_deniable(judgement) || change->ownership == OWNER_BELIEVED || change->plan->is_debug_copy)
        return false;
    bool goes_on = change->old_plan || change->ownership == OWNER_DOUBTED; /* it may replace what runs */
    return !goes_on ||
           !(is_unchanged(change, judgement) || is_crowded_out(change, judgement) || ran_before(change, judgement));
}

const char *denial_first_cause(const struct change *change) {
    for (size_t i = 0; i < change->plan->count; i++)
        if (denial_applies(change, &change->plan->containers[i]))
            return remarks_next(&change->plan->containers[i].judgement.findings, NULL);
    return NULL;
}

bool denial_explain(const struct change *change, struct buffer *out) {
    size_t count = 0;
    for (size_t i = 0; i < change->plan->count && count < MAX_EXPLAINED; i++) {
        const struct container_plan *container = &change->plan->containers[i];
        if (!denial_applies(change, container))
            continue;
        if (count++ == 0)
            buffer_append_text(out, "denied by podprof's version policy:");
        for (const char *text = NULL; (text = remarks_next(&container->judgement.findings, text));)
            buffer_printf(out, " container %.63s: %s.", container->name, text);
        for (const char *text = NULL; (text = remarks_next(&container->judgement.notices, text));)
            if (text_is(remark_source(text).topic, TOPIC_RULE))
                buffer_printf(out, " container %.63s: %s.", container->name, text);
    }
    if (count && change->ownership == OWNER_DOUBTED)
        buffer_append_text(out, " Its owner reference does not count, since it does not come from a controller; if it "
                                "does, add that user to the policy's controllers.");
    return count > 0;
}

/* The status that the version budget is counted from, or NULL. The webhook watches only pods with the label. */
static const char *counted_status(const struct subject *pod) {
    bool is_watched = text_is(subject_label(pod, INJECTED_LABEL), "true");
    return is_watched ? subject_annotation(pod, annotation_key(ANNOTATION_STATUS)) : NULL;
}

bool denial_explain_forgery(const struct subject *pod, const struct subject *old, const struct plan_inputs *inputs,
                            struct buffer *out) {
    const char *text = counted_status(pod);
    if (!text || text_is(counted_status(old), text))
        return false;
    AUTO(release_json) cJSON *status = status_read(pod->object);
    const cJSON *containers = json_get(status, "containers"), *container;
    cJSON_ArrayForEach (container, containers) {
        struct deployment deployment;
        if (status_deployment(container, pod->namespace, &deployment) &&
            policy_rule_for(inputs->policy, pod->namespace, deployment.service, inputs->now)->mode == MODE_DENY)
            return buffer_append_text(out, "denied by podprof's version policy: only podprof writes podprof.dev/status"
                                           " and " INJECTED_LABEL "; set podprof.dev/version on the workload instead.");
    }
    return false;
}
