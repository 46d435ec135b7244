/* audit.h: finds what needs attention in a snapshot of a cluster. */
#pragma once

#include "webhook/decisions/inject/plan.h"

enum audit_topic {
    AUDIT_FINDINGS,
    AUDIT_NOT_INJECTED,
    AUDIT_OUTDATED,
    AUDIT_SHARED_SERVICES,
    AUDIT_BUDGETS,
    AUDIT_TOPIC_COUNT
};

/* Set the first four members, and leave the rest zero. */
struct audit {
    const struct policy *policy;
    const struct settings *settings;
    int64_t now;       /* seconds since 1970 */
    const char *image; /* what the webhook injects now; NULL if that is not known */

    /* An object with a list for each topic. Items have "namespace", "name" and "message", and some have more. */
    cJSON *report;
    size_t problems, profiled_pods;
    /* private */
    struct table enabled_namespaces, said, users;
    struct ledger ledger;
    bool failed;
};

extern const char *const audit_topic_keys[];

/* Namespaces come first. */
void audit_add_namespace(struct audit *audit, const cJSON *namespace);
/* `top` is the workload that the object descends from, or the object itself. */
void audit_add_object(struct audit *audit, cJSON *object, const cJSON *top);
MUST_USE bool audit_finish(struct audit *audit, struct error *err);
void audit_release(struct audit *audit);
