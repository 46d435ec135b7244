/* judge.h: decides one container's service and version under the policy. */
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
    FINDING_COUNT
};
extern const char *const finding_names[];

/* Start from {0}. */
struct judgement {
    char service[SERVICE_MAX_BYTES + 1], version[VERSION_MAX_BYTES + 1];
    char wanted_version[VERSION_MAX_BYTES + 1]; /* before the budget had its say */
    const char *service_source, *version_source;
    const struct policy_rule *rule;
    struct remarks findings; /* each names the value and the cure */
    unsigned finding_mask;   /* of 1 << enum finding */
};

struct judge {
    const struct policy *policy;
    const struct subject *subject;
    int64_t now;                 /* seconds since 1970 */
    const struct ledger *ledger; /* NULL: no budget applies */
    struct ledger added;         /* the new versions of the containers judged so far; the caller releases it */
};

/* `service` and `version` are the annotations' values, or NULL. */
void judge_container(struct judge *judge, const cJSON *container, const char *service, const char *version,
                     struct judgement *out);

/* What a profiler that podprof does not set up says of itself. It cannot be repaired, only judged. */
struct declaration {
    const char *origin;            /* "GITLAB_CONTINUOUS_PROFILING" */
    const char *service, *version; /* "" if it gives none */
    bool is_hidden;                /* the version comes from a ConfigMap, a Secret or the image */
};
void judge_declaration(struct judge *judge, const cJSON *container, const struct declaration *declaration,
                       struct judgement *out);

PRINTF_LIKE(3) void judgement_add_finding(struct judgement *judgement, enum finding finding, const char *format, ...);
