#include "webhook/decisions/policy/notices.h"

#include "webhook/decisions/policy/budget.h"

struct aside {
    char text[128];
};

/* " (REASON)", or nothing. */
static struct aside reason_of(const struct policy_rule *rule) {
    struct aside aside = {""};
    struct span reason = span_trim(span_of(rule->reason));
    bool is_cut = reason.length > sizeof aside.text - sizeof " (...)";
    if (is_cut)
        reason.length = sizeof aside.text - sizeof " (...)";
    if (reason.length)
        snprintf(aside.text, sizeof aside.text, " (%.*s%s)", SPAN_ARGS(reason), is_cut ? "..." : "");
    return aside;
}

void notices_explain_findings(struct judgement *judgement) {
    const char *first = remarks_next(&judgement->findings, NULL);
    if (!first || judgement->rule->mode == MODE_AUDIT)
        return;
    const struct remark_source source = {TOPIC_RULE, remark_source(first).line};
    if (judgement->ended_rule)
        remarks_add_at(&judgement->notices, source, "its exception%s ended on %s",
                       reason_of(judgement->ended_rule).text, judgement->ended_rule->term.last_day);
    struct span reason = span_trim(span_of(judgement->rule->reason));
    if (reason.length)
        remarks_add_at(&judgement->notices, source, "the rule's reason: %.*s", SPAN_ARGS(reason));
}

/* What the author meets: nothing, a warning or a refusal. */
static enum policy_mode severity(const struct judgement *judgement) {
    if (judgement_is_deniable(judgement))
        return MODE_DENY;
    return judgement->finding_mask && judgement->rule->mode != MODE_AUDIT ? MODE_WARN : MODE_AUDIT;
}

bool notices_warn_of_end(const struct judge *judge, struct judgement *judgement, const struct policy_rule *ending,
                         const struct judgement *later, int line) {
    char change[REMARK_MAX_BYTES];
    if (severity(later) > severity(judgement)) {
        const char *finding = remarks_next(&later->findings, NULL) ?: "";
        line = *finding ? remark_source(finding).line : line;
        snprintf(change, sizeof change, "%s: %s",
                 severity(later) == MODE_DENY ? "a new workload or version like this is refused"
                                              : "this gets a warning",
                 finding);
    } else if (!text_is(later->wanted_service, judgement->wanted_service) ||
               !text_is(later->wanted_version, judgement->wanted_version)) {
        snprintf(change, sizeof change, "new pods are profiled as %.80s %.80s", later->service, later->version);
    } else if (budget_is_spent(judge, later->rule, later->service) &&
               !budget_is_spent(judge, judgement->rule, later->service)) {
        snprintf(change, sizeof change, "the versions or services that it runs now use up the budget");
    } else {
        return false;
    }
    remarks_add_at(&judgement->notices, (struct remark_source){TOPIC_EXCEPTION_ENDS, line},
                   "its exception%s ends on %s; after that, %s", reason_of(ending).text, ending->term.last_day, change);
    return true;
}
