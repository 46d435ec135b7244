#include "sidecar/backends/shared/verdict.h"

#include <errno.h>
#include <string.h>

static void explain_silence(const struct origin *origin, const struct advice *advice, const struct error *err,
                            struct verdict *verdict) {
    const char *endpoint = origin->config->backend.endpoint;
    if (err->code == EFBIG)
        verdict_of_garbage(origin, err->text, verdict);
    else if (err->code == EPROTO)
        problem_set(&verdict->problem, CAUSE_UNTRUSTED,
                    "The certificate of %s is not trusted (%s). If its CA is your own or a proxy's, set the chart's "
                    "backendCa; after a change of CA, restart the pod.",
                    endpoint, err->text);
    else
        problem_set(&verdict->problem, CAUSE_NO_ROUTE, "%s at %s does not answer (%s). If it is up, " EGRESS_CURE ".",
                    advice->server, endpoint, err->text);
}

static bool says_stored_already(const struct complaint *complaint) {
    return complaint->status == 409 &&
           (strcmp(complaint->code, "ALREADY_EXISTS") == 0 || complaint_has_reason(complaint, "alreadyExists"));
}

static bool says_wait_your_turn(const struct complaint *complaint) {
    return complaint->status == 409 && (strcmp(complaint->code, "ABORTED") == 0 ||
                                        complaint_has_reason(complaint, "aborted") || complaint->asked_delay);
}

static bool says_over_quota(const struct complaint *complaint) {
    return complaint->status == 429 || complaint_has_reason(complaint, "rateLimitExceeded") ||
           complaint_has_reason(complaint, "RATE_LIMIT_EXCEEDED");
}

static void explain_denial(const struct origin *origin, const struct advice *advice, const struct complaint *complaint,
                           struct problem *problem) {
    if (advice->explain_denial)
        advice->explain_denial(origin, complaint, problem);
    else
        problem_set(problem, CAUSE_UNAUTHENTICATED, "%s does not accept this pod: it %s. %s.", advice->server,
                    complaint->said, advice->denial_cure);
}

static void explain_complaint(const struct origin *origin, const struct advice *advice,
                              const struct complaint *complaint, struct verdict *verdict) {
    struct problem *problem = &verdict->problem;
    const char *who = advice->server, *said = complaint->said;
    int status = complaint->status;
    if (says_stored_already(complaint)) {
        verdict->action = ACTION_DONE;
    } else if (advice->explain_refusal && advice->explain_refusal(complaint, problem)) {
        verdict->action = ACTION_DROP;
    } else if (says_wait_your_turn(complaint)) {
        verdict->action = ACTION_RETRY;
    } else if (says_over_quota(complaint)) {
        problem_set(problem, CAUSE_QUOTA, "A quota is used up: %s %s. %s.", who, said, advice->quota_cure);
    } else if (status == 401 || status == 403) {
        explain_denial(origin, advice, complaint, problem);
    } else if (status == 400 || status == 413 || status == 422) {
        verdict->action = ACTION_DROP;
        problem_set(problem, CAUSE_REFUSED,
                    "%s refuses a request for good: it %s. Such profiles are dropped. Mend what it names: the project, "
                    "the service, the version, or a size limit.",
                    who, said);
    } else if (status >= 500 || status == 408 || status == 409) {
        problem_set(problem, CAUSE_SERVER_ERROR,
                    "%s is failing: it %s. Profiles wait in the queue. If this lasts, look at its own logs, and at any "
                    "proxy in between.",
                    who, said);
    } else {
        problem_set(problem, CAUSE_WRONG_ENDPOINT, "%s %s%s. Check the endpoint, the project and any proxy.",
                    origin->config->backend.endpoint, said,
                    status / 100 == 3 ? ", and redirects are not followed" : "");
    }
}

void verdict_of_reply(const struct origin *origin, const struct advice *advice, const struct http_reply *reply,
                      struct verdict *verdict) {
    if (http_reply_ok(reply)) {
        *verdict = (struct verdict){.action = ACTION_DONE};
        return;
    }
    *verdict = (struct verdict){.action = ACTION_RETRY};
    if (!reply->status) {
        explain_silence(origin, advice, &reply->error, verdict);
        return;
    }
    AUTO(complaint_release) struct complaint complaint = {0};
    complaint_read(&complaint, reply);
    verdict->delay = complaint.asked_delay;
    explain_complaint(origin, advice, &complaint, verdict);
}

void verdict_of_garbage(const struct origin *origin, const char *detail, struct verdict *verdict) {
    *verdict = (struct verdict){.action = ACTION_RETRY};
    problem_set(&verdict->problem, CAUSE_WRONG_ENDPOINT,
                "The reply from %s makes no sense: %s. Check the endpoint, and any proxy in between.",
                origin->config->backend.endpoint, detail);
}
