/* judgement.h: what the policy makes of one container, and what that rests on. */
#pragma once

#include "webhook/decisions/policy/ledger.h"
#include "webhook/decisions/policy/policy.h"
#include "webhook/decisions/policy/service.h"
#include "webhook/decisions/text/remarks.h"

enum { VERSION_MAX_BYTES = 128, VERSION_INPUT_MAX_BYTES = 512 };

#define VERSION_LABEL "app.kubernetes.io/version"
#define VERSION_NONE "unversioned"

enum finding {
    FINDING_PER_POD,
    FINDING_MUTABLE,
    FINDING_MALFORMED,
    FINDING_NOT_ALLOWED,
    FINDING_NO_VERSION,
    FINDING_OVER_BUDGET,
    FINDING_SERVICE,
    FINDING_PER_RUN,
    FINDING_COUNT
};
extern const char *const finding_names[];

/* The topics of notices. A finding's is its name. */
#define TOPIC_EXCEPTION_ENDS "exception-ends"
#define TOPIC_RULE "rule"
#define TOPIC_SHARED_SERVICE "shared-service"

/* Start from {0}, and release it. */
struct judgement {
    char service[SERVICE_MAX_BYTES + 1], version[VERSION_MAX_BYTES + 1];
    char wanted_service[SERVICE_MAX_BYTES + 1],
        wanted_version[VERSION_MAX_BYTES + 1]; /* before the budget had its say */
    const char *service_source, *version_source;
    const struct policy_rule *rule;
    const struct policy_rule *ended_rule; /* the one that would apply had it not ended, or NULL */
    bool ran_under_ended_rule;            /* by the names that that rule gave it */
    struct remarks findings;              /* each names the value and the cure */
    unsigned finding_mask;                /* of 1 << enum finding */
    struct remarks notices;               /* for the author, though they are no findings */
};

struct judge {
    const struct policy *policy;
    const struct subject *subject;
    int64_t now;                 /* seconds since 1970 */
    const struct ledger *ledger; /* NULL: no budget applies */
    struct ledger added;         /* the new versions of the containers judged so far; the caller releases it */
};

PRINTF_LIKE(4)
void judgement_add_finding(struct judgement *judgement, enum finding finding, int line, const char *format, ...);
/* Whether it has a finding that `deny` refuses, under a rule in that mode. */
bool judgement_is_deniable(const struct judgement *judgement);
void judgement_release(struct judgement *judgement);
