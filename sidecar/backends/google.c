/* The back end `google`: Cloud Profiler. Its login is the pod as Google knows it: one token, and the project, zone and
 * account. No other back end ever looks for a metadata server. */
#include <errno.h>
#include <string.h>

#include "common/google/auth.h"
#include "common/google/metadata.h"
#include "common/timer.h"
#include "sidecar/backends/operations.h"
#include "sidecar/backends/shared/cloud_api.h"

/* ---- Explaining failures ---- */

#define LINK_CURE                                                                                                      \
    "annotate the pod's ServiceAccount with iam.gke.io/gcp-service-account, and give it "                              \
    "roles/iam.workloadIdentityUser on that Google account"

static bool is_federated(const struct origin *origin) {
    return strstr(origin->account, ".svc.id.goog") ||
           (!*origin->account && strcmp(origin->credentials, "external_account") == 0);
}

static bool says_api_is_off(const struct complaint *complaint) {
    return complaint_has_reason(complaint, "SERVICE_DISABLED") ||
           complaint_has_reason(complaint, "accessNotConfigured") ||
           strstr(complaint->message, "has not been used in project") || strstr(complaint->message, "it is disabled");
}

static bool says_scope_is_missing(const struct complaint *complaint) {
    return complaint_has_reason(complaint, "ACCESS_TOKEN_SCOPE_INSUFFICIENT") ||
           strstr(complaint->message, "authentication scopes");
}

static void explain_denial(const struct origin *origin, const struct complaint *complaint, struct problem *problem) {
    const char *said = complaint->said;
    if (says_api_is_off(complaint))
        problem_set(problem, CAUSE_API_DISABLED,
                    "The Cloud Profiler API is not enabled: it %s. Run: gcloud services enable "
                    "cloudprofiler.googleapis.com --project %s",
                    said, origin->project);
    else if (says_scope_is_missing(complaint))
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

/* `err` comes from google_auth_problem or google_metadata_check. */
static void explain_credentials(const struct origin *origin, const struct error *err, struct problem *problem) {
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

/* ---- Logging in: first a token, then each fact that is not known yet, from the metadata server ---- */

enum fact { FACT_PROJECT, FACT_ZONE, FACT_ACCOUNT, FACT_COUNT };
enum { FACT_RETRIES_PER_RETRY_DELAY = 12 };

struct login {
    struct login_options options;
    struct google_auth *auth;
    char credentials_type[32];
    enum fact next_fact;
    struct http_call *call;
    struct event *timer; /* asks for the next fact */
    enum cause token_cause, fact_cause;
    unsigned failures;
};

/* Where the metadata server has a fact, and where the origin keeps it. */
struct fact_place {
    const char *path;
    char *text;
    size_t size;
};

static struct fact_place place_of_next_fact(const struct login *login) {
    struct origin *origin = login->options.origin;
    const struct fact_place places[FACT_COUNT] = {
        [FACT_PROJECT] = {"project/project-id", origin->project, sizeof origin->project},
        [FACT_ZONE] = {"instance/zone", origin->zone, sizeof origin->zone},
        [FACT_ACCOUNT] = {"instance/service-accounts/default/email", origin->account, sizeof origin->account},
    };
    return places[login->next_fact];
}

static bool uses_metadata(const struct login *login) {
    return google_auth_credentials(login->auth)->grant == GOOGLE_GRANT_METADATA;
}

/* With other credentials there may be no metadata server, so it is asked only for what nothing can be sent without. */
static bool must_ask_next_fact(const struct login *login) {
    bool is_known = *place_of_next_fact(login).text;
    return !is_known && (login->next_fact == FACT_PROJECT || uses_metadata(login));
}

/* A zone that came late would split the deployment in two, so it is waited for unless there is none. */
static bool must_wait_for(enum fact fact, const struct error *err) {
    return fact == FACT_PROJECT || (fact == FACT_ZONE && err->code == EHOSTUNREACH);
}

static void retry_fact(struct login *login, const struct error *err) {
    const struct login_options *options = &login->options;
    bool metadata_is_down = err->code == EHOSTUNREACH && uses_metadata(login);
    struct problem problem;
    if (login->next_fact == FACT_PROJECT && !metadata_is_down)
        problem_set(&problem, CAUSE_NO_PROJECT,
                    "The Google project is not known: %s. Set the chart's google.project, or GOOGLE_CLOUD_PROJECT.",
                    err->text);
    else
        explain_credentials(options->origin, err, &problem);
    health_report(options->health, &login->fact_cause, &problem);
    login->failures++;
    timer_set(login->timer, options->origin->config->retry_delay / FACT_RETRIES_PER_RETRY_DELAY);
    options->attempted(options->context);
}

static bool take_fact(struct fact_place place, const struct http_reply *reply, struct error *err) {
    if (!google_metadata_check(reply, err))
        return false;
    const char *value = buffer_text(&reply->body), *slash = strrchr(value, '/');
    if (slash) /* a zone comes as projects/NUMBER/zones/ZONE */
        value = slash + 1;
    size_t length = strspn(value, "abcdefghijklmnopqrstuvwxyz0123456789-_.:@");
    const char *rest = value + length + strspn(value + length, " \r\n");
    if (!length || length >= place.size || *rest)
        return error_set(err, EINVAL, "the metadata server's answer is not a name");
    snprintf(place.text, place.size, "%.*s", (int)length, value);
    return true;
}

static void on_fact(void *context, struct http_reply *reply) {
    struct login *login = context;
    login->call = NULL;
    struct error err;
    if (!take_fact(place_of_next_fact(login), reply, &err) && must_wait_for(login->next_fact, &err)) {
        retry_fact(login, &err);
        return;
    }
    login->next_fact++;
    timer_set(login->timer, 0);
}

static void ask_next_fact(evutil_socket_t fd UNUSED, short what UNUSED, void *context) {
    struct login *login = context;
    const struct login_options *options = &login->options;
    while (login->next_fact < FACT_COUNT && !must_ask_next_fact(login))
        login->next_fact++;
    if (login->next_fact == FACT_COUNT) {
        health_report(options->health, &login->fact_cause, NULL);
        options->attempted(options->context);
        return;
    }
    struct error err;
    login->call = google_metadata_send(options->client, place_of_next_fact(login).path, on_fact, login, &err);
    if (!login->call)
        retry_fact(login, &err);
}

static void ask_facts_soon(struct login *login) {
    if (login->next_fact < FACT_COUNT && !login->call && google_auth_token(login->auth))
        timer_set(login->timer, 0);
}

static void learn_from_credentials(struct login *login) {
    struct origin *origin = login->options.origin;
    const struct google_credentials *credentials = google_auth_credentials(login->auth);
    snprintf(login->credentials_type, sizeof login->credentials_type, "%s", google_credentials_type(credentials));
    if (!*origin->project)
        snprintf(origin->project, sizeof origin->project, "%s", google_credentials_project(credentials));
    if (!uses_metadata(login))
        google_credentials_account(credentials, origin->account, sizeof origin->account);
}

/* The annotation that links an account may have been added since the last token. */
static void forget_account(struct login *login) {
    if (uses_metadata(login) && login->next_fact == FACT_COUNT) {
        login->options.origin->account[0] = '\0';
        login->next_fact = FACT_ACCOUNT;
    }
}

static void on_token_settled(void *context) {
    struct login *login = context;
    const struct login_options *options = &login->options;
    learn_from_credentials(login);
    const struct error *err = google_auth_problem(login->auth);
    if (err) {
        struct problem problem;
        explain_credentials(options->origin, err, &problem);
        health_report(options->health, &login->token_cause, &problem);
        login->failures++;
    } else {
        health_report(options->health, &login->token_cause, NULL);
        forget_account(login);
    }
    ask_facts_soon(login);
    options->attempted(options->context);
}

/* ---- The operations ---- */

static void stop(void *state) {
    struct login *login = state;
    http_call_cancel(login->call);
    timer_free(login->timer);
    google_auth_free(login->auth);
    free(login);
}

static void *start(const struct login_options *options, struct error *err) {
    struct login *login = calloc(1, sizeof *login);
    if (!login) {
        error_no_memory(err);
        return NULL;
    }
    const struct sidecar_config *config = options->origin->config;
    const struct google_auth_options auth = {.credentials = config->backend.credentials,
                                             .scope = GOOGLE_SCOPE_WRITE_PROFILES,
                                             .patience = config->retry_delay,
                                             .settled = on_token_settled,
                                             .context = login};
    login->options = *options;
    login->timer = evtimer_new(http_client_loop(options->client), ask_next_fact, login);
    login->auth = google_auth_new(options->client, &auth, err);
    if (!login->timer || !login->auth) {
        stop(login);
        error_no_memory(err);
        return NULL;
    }
    options->origin->credentials = login->credentials_type;
    return login;
}

static bool is_ready(const void *state) {
    const struct login *login = state;
    return login->next_fact == FACT_COUNT && google_auth_token(login->auth);
}

static void hurry(void *state) {
    struct login *login = state;
    google_auth_hurry(login->auth);
    ask_facts_soon(login);
}

static unsigned failures(const void *state) {
    const struct login *login = state;
    return login->failures;
}

static bool replace_token(void *state, unsigned token_serial) {
    struct login *login = state;
    return google_auth_refused(login->auth, token_serial);
}

static bool add_headers(const struct origin *origin UNUSED, void *state, struct headers *headers,
                        struct error *err UNUSED) {
    const struct login *login = state;
    headers_add(headers, CLOUD_API_FORMAT_HEADER);
    const char *payer = google_credentials_quota_project(google_auth_credentials(login->auth));
    if (*payer)
        headers_add(headers, "x-goog-user-project: %s", payer);
    buffer_append_text(&headers->token, google_auth_token(login->auth) ?: "");
    headers->token_serial = google_auth_serial(login->auth);
    return true;
}

const struct backend_operations google_backend = {
    .upload.add_profile = cloud_api_add_profile,
    .upload.add_headers = add_headers,
    .upload.advice.server = "Cloud Profiler",
    .upload.advice.explain_denial = explain_denial,
    .upload.advice.quota_cure = "Raise the Cloud Profiler API's quota, or make fewer new versions a day (the policy's "
                                "maxClusterVersionsPerDay)",
    .turns = {cloud_api_write_poll, cloud_api_read_turn},
    .login = {start, stop, is_ready, hurry, failures, replace_token},
    .omits_namespace = true, /* Google has a daily quota of new deployments, and keeps projects apart instead */
};
