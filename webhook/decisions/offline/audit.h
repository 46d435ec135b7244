/* audit.h: finds what needs attention in a snapshot of a cluster. */
#pragma once

#include "webhook/decisions/inject/plan.h"
#include "webhook/decisions/offline/coverage.h"

enum audit_topic {
    AUDIT_FINDINGS,
    AUDIT_NOT_INJECTED,
    AUDIT_OUTDATED,
    AUDIT_SHARED_SERVICES,
    AUDIT_BUDGETS,
    AUDIT_BLOCKED,
    AUDIT_NOT_DELIVERING,
    AUDIT_NOT_RUNNING,
    AUDIT_UNKNOWN,
    AUDIT_EXCEPTIONS,
    AUDIT_COVERAGE,
    AUDIT_TOPIC_COUNT
};

/* Set the members before `report`, and leave the rest zero. */
struct audit {
    const struct policy *policy;
    const struct settings *settings;
    int64_t now;       /* seconds since 1970 */
    const char *image; /* what the webhook injects now; NULL if that is not known */
    bool are_settings_known;
    const cJSON *excluded; /* the list of namespaces that the webhook leaves out, or NULL */
    const char *namespace; /* the only one that is audited, or NULL */

    /* An object with a list for each topic. Items have "namespace", "name" and "message", and some have more. */
    cJSON *report;
    size_t problems, profiled_pods;
    /* private */
    struct table enabled_namespaces, said, users, excepted, affected;
    struct fleet_coverage coverage;
    struct ledger ledger;
    bool failed;
};

extern const char *const audit_topic_keys[];

/* Namespaces come first. */
void audit_add_namespace(struct audit *audit, const cJSON *namespace);
/* `top` is the workload that the object descends from, or the object itself. */
void audit_add_object(struct audit *audit, cJSON *object, const cJSON *top, const struct object_facts *facts);
MUST_USE bool audit_finish(struct audit *audit, struct error *err);
void audit_release(struct audit *audit);
