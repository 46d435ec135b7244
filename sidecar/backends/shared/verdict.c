#include "sidecar/backends/verdict.h"

#include <errno.h>
#include <string.h>

#include "sidecar/backends/cloud_api.h"

#define LINK_CURE                                                                                                      \
    "annotate the pod's ServiceAccount with iam.gke.io/gcp-service-account, and give it "                              \
    "roles/iam.workloadIdentityUser on that Google account"
#define EGRESS_CURE "check that NetworkPolicies, the service mesh and HTTPS_PROXY let the pod reach it, and DNS"

/* The parts of an error reply. Google nests them under "error"; Pyroscope does not. */
struct complaint {
    int status;
    const cJSON *error;
    const char *message;
    char said[400]; /* `answered 403 ("...")` */
};

static const char *peer(const struct origin *origin) {
    static const char *const names[] = {"The collector", "Cloud Profiler", "Pyroscope", "The folder"};
    return names[origin->config->backend.kind];
}

static bool has_reason(const struct complaint *complaint, const char *reason) {
    static const char *const lists[] = {"details", "errors"}; /* the newer format, and the older */
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const cJSON *list = json_get(complaint->error, lists[i]), *item = NULL;
        cJSON_ArrayForEach (item, list) {
            if (strcasecmp(json_text(item, "reason", ""), reason) == 0)
                return true;
        }
    }
    return false;
}

static int64_t asked_delay(const struct http_reply *reply, const struct complaint *complaint) {
    const cJSON *details = json_get(complaint->error, "details"), *item = NULL;
    cJSON_ArrayForEach (item, details) {
        if (cJSON_IsString(json_get(item, "retryDelay")))
            return cloud_api_read_duration(json_text(item, "retryDelay", ""));
    }
    static const char lead[] = "backoff for ";
    const char *phrase = strstr(complaint->message, lead);
    if (phrase)
        return cloud_api_read_duration(phrase + strlen(lead));
    char seconds[16], duration[sizeof seconds + 1];
    if (!http_reply_header(reply, "Retry-After", seconds, sizeof seconds))
        return 0;
    snprintf(duration, sizeof duration, "%ss", seconds);
    return cloud_api_read_duration(duration);
}

static void explain_silence(const struct origin *origin, const struct error *err, struct verdict *verdict) {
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
                    peer(origin), endpoint, err->text);
}

static bool is_federated(const struct origin *origin) {
    return strstr(origin->account, ".svc.id.goog") ||
           (!*origin->account && strcmp(origin->credentials, "external_account") == 0);
}

static void explain_google_denial(const struct origin *origin, const struct complaint *complaint,
                                  struct problem *problem) {
    const char *message = complaint->message, *said = complaint->said;
    if (has_reason(complaint, "SERVICE_DISABLED") || has_reason(complaint, "accessNotConfigured") ||
        strstr(message, "has not been used in project") || strstr(message, "it is disabled"))
        problem_set(problem, CAUSE_API_DISABLED,
                    "The Cloud Profiler API is not enabled: it %s. Run: gcloud services enable "
                    "cloudprofiler.googleapis.com --project %s",
                    said, origin->project);
    else if (has_reason(complaint, "ACCESS_TOKEN_SCOPE_INSUFFICIENT") || strstr(message, "authentication scopes"))
        problem_set(problem, CAUSE_NOT_LINKED,
                    "The pod has the node's identity, which lacks the scope: Cloud Profiler %s. Turn on Workload "
                    "Identity for the node pool (hostNetwork pods bypass it), then " LINK_CURE ".",
                    said);
    else if (is_federated(origin))
        problem_set(problem, CAUSE_NOT_LINKED,
                    "The pod's identity is not linked to a Google service account, and Cloud Profiler %s. To link it, "
                    "%s.",
                    said, *origin->account ? LINK_CURE : "add service_account_impersonation_url to the credentials");
    else if (complaint->status == 401)
        problem_set(problem, CAUSE_UNAUTHENTICATED,
                    "A fresh token was refused: Cloud Profiler %s. Check that the account still exists and is enabled.",
                    said);
    else
        problem_set(problem, CAUSE_ROLE_MISSING,
                    "The account may not write profiles: Cloud Profiler %s. Run: gcloud projects "
                    "add-iam-policy-binding %s --role roles/cloudprofiler.agent --member serviceAccount:%s",
                    said, origin->project, *origin->account ? origin->account : "ACCOUNT");
}

static void explain_denial(const struct origin *origin, const struct complaint *complaint, struct problem *problem) {
    enum backend_kind kind = origin->config->backend.kind;
    if (kind == BACKEND_GOOGLE)
        explain_google_denial(origin, complaint, problem);
    else
        problem_set(problem, CAUSE_UNAUTHENTICATED, "%s does not accept this pod: it %s. %s.", peer(origin),
                    complaint->said,
                    kind == BACKEND_PYROSCOPE
                        ? "Check the chart's pyroscope.tenant and pyroscope.username, and PODPROF_BACKEND_PASSWORD"
                        : "It needs a token of the pod's own namespace with the audience podprof; restart the pod to "
                          "inject it afresh");
}

static const char *quota_cure(enum backend_kind kind) {
    if (kind == BACKEND_GOOGLE)
        return "Raise the Cloud Profiler API's quota, or make fewer new versions a day (the policy's "
               "maxClusterVersionsPerDay)";
    return kind == BACKEND_PYROSCOPE ? "Raise the tenant's ingestion limits, or the chart's schedule.intervalSeconds"
                                     : "Give it more disk or a larger quota, or make fewer new versions a day";
}

static void explain_complaint(const struct origin *origin, const struct complaint *complaint, struct verdict *verdict) {
    struct problem *problem = &verdict->problem;
    const char *who = peer(origin), *said = complaint->said, *name = json_text(complaint->error, "status", "");
    int status = complaint->status;
    if (status == 409 && (strcmp(name, "ALREADY_EXISTS") == 0 || has_reason(complaint, "alreadyExists"))) {
        verdict->action = ACTION_DONE;
    } else if (status == 409 && (strcmp(name, "ABORTED") == 0 || has_reason(complaint, "aborted") || verdict->delay)) {
        verdict->action = ACTION_RETRY;
    } else if (status == 429 || has_reason(complaint, "rateLimitExceeded") ||
               has_reason(complaint, "RATE_LIMIT_EXCEEDED")) {
        problem_set(problem, CAUSE_QUOTA, "A quota is used up: %s %s. %s.", who, said,
                    quota_cure(origin->config->backend.kind));
    } else if (status == 401 || status == 403) {
        explain_denial(origin, complaint, problem);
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

void verdict_of_reply(const struct origin *origin, const struct http_reply *reply, struct verdict *verdict) {
    *verdict = (struct verdict){.action = http_reply_ok(reply) ? ACTION_DONE : ACTION_RETRY};
    if (!reply->status)
        explain_silence(origin, &reply->error, verdict);
    if (!reply->status || http_reply_ok(reply))
        return;
    AUTO(release_json) cJSON *json = json_parse(reply->body.data, reply->body.length, &(struct error){0});
    struct complaint complaint = {.status = reply->status, .error = json_get(json, "error") ?: json};
    complaint.message = json_text(complaint.error, "message", buffer_text(&reply->body));
    snprintf(complaint.said, sizeof complaint.said, *complaint.message ? "answered %d (\"%.350s\")" : "answered %d%s",
             reply->status, complaint.message);
    verdict->delay = asked_delay(reply, &complaint);
    explain_complaint(origin, &complaint, verdict);
}

void verdict_of_garbage(const struct origin *origin, const char *detail, struct verdict *verdict) {
    *verdict = (struct verdict){.action = ACTION_RETRY};
    problem_set(&verdict->problem, CAUSE_WRONG_ENDPOINT,
                "The reply from %s makes no sense: %s. Check the endpoint, and any proxy in between.",
                origin->config->backend.endpoint, detail);
}

void problem_of_credentials(const struct origin *origin, const struct error *err, struct problem *problem) {
    bool from_metadata = strcmp(origin->credentials, "metadata") == 0;
    if (err->code == EHOSTUNREACH)
        problem_set(problem, CAUSE_NO_METADATA,
                    "No Google credentials yet: %s. That is usual in a pod's first minute. If it lasts: on GKE, let "
                    "the metadata server through NetworkPolicies and the mesh; elsewhere, set the chart's "
                    "google.federation or GOOGLE_APPLICATION_CREDENTIALS.",
                    err->text);
    else if (err->code == EAGAIN)
        problem_set(problem, CAUSE_NO_ROUTE, "No Google token: %s. If the service is up, " EGRESS_CURE ".", err->text);
    else if (err->code == EACCES && from_metadata)
        problem_set(problem, CAUSE_NOT_LINKED,
                    "The pod's ServiceAccount is not linked to a Google service account: %s. To link it, " LINK_CURE
                    ".",
                    err->text);
    else if (err->code == EACCES && strstr(err->text, ":generateAccessToken"))
        problem_set(problem, CAUSE_NOT_LINKED,
                    "The pod may not act as the Google service account: %s. Give its identity "
                    "roles/iam.workloadIdentityUser on that account (roles/iam.serviceAccountTokenCreator for a key or "
                    "a user), and enable iamcredentials.googleapis.com.",
                    err->text);
    else
        problem_set(problem, CAUSE_BAD_CREDENTIALS,
                    "The Google credentials do not work: %s. Mend or replace them; for federation, the provider's "
                    "issuer and audience must be those of the pod's token.",
                    err->text);
}
