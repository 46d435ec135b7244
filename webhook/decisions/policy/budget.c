#include "webhook/decisions/policy/budget.h"

static unsigned count_versions(const struct judge *judge, const char *service) {
    const struct deployment deployment = {judge->subject->namespace, service, ""};
    return judge->ledger ? ledger_count(judge->ledger, &deployment) + ledger_count(&judge->added, &deployment) : 0;
}

static unsigned count_services(const struct judge *judge) {
    if (!judge->ledger)
        return 0;
    unsigned count = ledger_count_services(judge->ledger, judge->subject->namespace);
    for (uint32_t id = 0; id < judge->added.services.count; id++) {
        struct deployment added = {.version = ""};
        ledger_service(&judge->added, id, &added);
        count += ledger_count(judge->ledger, &added) == 0;
    }
    return count;
}

static bool is_reached(unsigned limit, unsigned count) {
    return limit && count >= limit;
}

bool budget_has_service(const struct judge *judge, const char *service) {
    return count_versions(judge, service) > 0;
}

bool budget_has_version(const struct judge *judge, const char *service, const char *version) {
    const struct deployment deployment = {judge->subject->namespace, service, version};
    return judge->ledger && (ledger_has(judge->ledger, &deployment) || ledger_has(&judge->added, &deployment));
}

bool budget_fits_service(const struct judge *judge, struct judgement *out) {
    if (budget_has_service(judge, out->service) || !is_reached(out->rule->max_services, count_services(judge)))
        return true;
    judgement_add_finding(out, FINDING_OVER_BUDGET, 0,
                          "service " QUOTED " is over the budget of %u a day for its namespace; use one name for each "
                          "program, or raise maxServicesPerDay",
                          out->service, out->rule->max_services);
    return false;
}

/* Returns false. */
static bool report_version(struct judgement *out, unsigned limit, const char *holder, const char *policy_key) {
    judgement_add_finding(out, FINDING_OVER_BUDGET, 0,
                          "version " QUOTED
                          " is over the budget of %u a day for %s; use one version for each build, or raise %s",
                          out->version, limit, holder, policy_key);
    return false;
}

bool budget_fits_version(struct judge *judge, struct judgement *out) {
    if (!judge->ledger || budget_has_version(judge, out->service, out->version))
        return true;
    if (is_reached(out->rule->max_versions, count_versions(judge, out->service))) {
        char holder[96];
        snprintf(holder, sizeof holder, "service %.80s", out->service);
        return report_version(out, out->rule->max_versions, holder, "maxVersionsPerDay");
    }
    unsigned cluster_limit = judge->policy->max_cluster_versions;
    if (!cluster_limit || cluster_limit > LEDGER_MAX_VERSIONS)
        cluster_limit = LEDGER_MAX_VERSIONS;
    if (judge->ledger->versions.count + judge->added.versions.count >= cluster_limit)
        return report_version(out, cluster_limit, "the cluster", "maxClusterVersionsPerDay");
    ledger_record(&judge->added, &(struct deployment){judge->subject->namespace, out->service, out->version}, 0);
    return true;
}

bool budget_is_spent(const struct judge *judge, const struct policy_rule *rule, const char *service) {
    return is_reached(rule->max_versions, count_versions(judge, service)) ||
           is_reached(rule->max_services, count_services(judge));
}
