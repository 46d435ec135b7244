#include "sidecar/backends/identity.h"

#include <errno.h>
#include <string.h>

#include "common/google/metadata.h"
#include "common/timer.h"
#include "sidecar/backends/verdict.h"

enum fact { FACT_PROJECT, FACT_ZONE, FACT_ACCOUNT, FACT_COUNT };

struct identity {
    struct http_client *client;
    struct origin *origin;
    struct health *health;
    void (*settled)(void *context);
    void *context;

    struct google_auth *auth;
    char credentials_type[32];
    enum fact next_fact;
    struct http_call *call;
    struct event *timer;
    enum cause token_cause, fact_cause;
    unsigned failures;
};

static char *fact_text(const struct identity *identity, size_t *size) {
    struct origin *origin = identity->origin;
    *size = identity->next_fact == FACT_ACCOUNT ? sizeof origin->account : sizeof origin->project;
    return (char *[]){origin->project, origin->zone, origin->account}[identity->next_fact];
}

static bool uses_metadata(const struct identity *identity) {
    return google_auth_credentials(identity->auth)->grant == GOOGLE_GRANT_METADATA;
}

static void retry_fact(struct identity *identity, const struct error *err) {
    struct problem problem;
    if (identity->next_fact == FACT_PROJECT && (err->code != EHOSTUNREACH || !uses_metadata(identity)))
        problem_set(&problem, CAUSE_NO_PROJECT,
                    "The Google project is not known: %s. Set the chart's google.project, or GOOGLE_CLOUD_PROJECT.",
                    err->text);
    else
        problem_of_credentials(identity->origin, err, &problem);
    health_report(identity->health, &identity->fact_cause, &problem);
    identity->failures++;
    timer_set(identity->timer, identity->origin->config->retry_delay / 12);
    identity->settled(identity->context);
}

static bool take_fact(struct identity *identity, const struct http_reply *reply, struct error *err) {
    if (!google_metadata_check(reply, err))
        return false;
    size_t size = 0;
    char *into = fact_text(identity, &size);
    const char *value = buffer_text(&reply->body), *slash = strrchr(value, '/');
    value = slash ? slash + 1 : value; /* a zone comes as projects/NUMBER/zones/ZONE */
    size_t length = strspn(value, "abcdefghijklmnopqrstuvwxyz0123456789-_.:@");
    if (!length || length >= size || value[length + strspn(value + length, " \r\n")])
        return error_set(err, EINVAL, "the metadata server's answer is not a name");
    snprintf(into, size, "%.*s", (int)length, value);
    return true;
}

static void on_fact(void *context, struct http_reply *reply) {
    struct identity *identity = context;
    identity->call = NULL;
    struct error err;
    /* A zone that came late would split the deployment in two, so it is waited for unless there is none. */
    if (!take_fact(identity, reply, &err) &&
        (identity->next_fact == FACT_PROJECT || (identity->next_fact == FACT_ZONE && err.code == EHOSTUNREACH))) {
        retry_fact(identity, &err);
        return;
    }
    identity->next_fact++;
    timer_set(identity->timer, 0);
}

static void ask_next_fact(evutil_socket_t fd UNUSED, short what UNUSED, void *context) {
    static const char *const paths[FACT_COUNT] = {"project/project-id", "instance/zone",
                                                  "instance/service-accounts/default/email"};
    struct identity *identity = context;
    for (size_t size = 0; identity->next_fact < FACT_COUNT; identity->next_fact++) {
        if (*fact_text(identity, &size) || (identity->next_fact != FACT_PROJECT && !uses_metadata(identity)))
            continue;
        struct error err;
        identity->call = google_metadata_send(identity->client, paths[identity->next_fact], on_fact, identity, &err);
        if (!identity->call)
            retry_fact(identity, &err);
        return;
    }
    health_report(identity->health, &identity->fact_cause, NULL);
    identity->settled(identity->context);
}

static void ask_facts(struct identity *identity) {
    if (identity->next_fact < FACT_COUNT && !identity->call && google_auth_token(identity->auth))
        timer_set(identity->timer, 0);
}

static void on_token_settled(void *context) {
    struct identity *identity = context;
    struct origin *origin = identity->origin;
    const struct google_credentials *credentials = google_auth_credentials(identity->auth);
    snprintf(identity->credentials_type, sizeof identity->credentials_type, "%s", google_credentials_type(credentials));
    if (!*origin->project)
        snprintf(origin->project, sizeof origin->project, "%s", google_credentials_project(credentials));
    if (!uses_metadata(identity))
        google_credentials_account(credentials, origin->account, sizeof origin->account);

    const struct error *err = google_auth_problem(identity->auth);
    struct problem problem;
    if (err)
        problem_of_credentials(origin, err, &problem);
    identity->failures += err != NULL;
    health_report(identity->health, &identity->token_cause, err ? &problem : NULL);
    /* The annotation that links an account may have been added since the last token. */
    if (!err && uses_metadata(identity) && identity->next_fact == FACT_COUNT) {
        origin->account[0] = '\0';
        identity->next_fact = FACT_ACCOUNT;
    }
    ask_facts(identity);
    identity->settled(identity->context);
}

struct identity *identity_new(struct http_client *client, struct origin *origin, struct health *health,
                              void (*settled)(void *context), void *context, struct error *err) {
    struct identity *identity = malloc(sizeof *identity);
    if (identity) {
        *identity = (struct identity){
            .client = client, .origin = origin, .health = health, .settled = settled, .context = context};
        const struct google_auth_options options = {.credentials = origin->config->backend.credentials,
                                                    .scope = GOOGLE_SCOPE_WRITE_PROFILES,
                                                    .patience = origin->config->retry_delay,
                                                    .settled = on_token_settled,
                                                    .context = identity};
        identity->timer = evtimer_new(http_client_loop(client), ask_next_fact, identity);
        identity->auth = google_auth_new(client, &options, err);
    }
    if (!identity || !identity->timer || !identity->auth) {
        identity_free(identity);
        error_no_memory(err);
        return NULL;
    }
    origin->credentials = identity->credentials_type;
    return identity;
}

void identity_free(struct identity *identity) {
    if (!identity)
        return;
    http_call_cancel(identity->call);
    timer_free(identity->timer);
    google_auth_free(identity->auth);
    free(identity);
}

bool identity_is_ready(const struct identity *identity) {
    return identity->next_fact == FACT_COUNT && google_auth_token(identity->auth);
}

void identity_hurry(struct identity *identity) {
    google_auth_hurry(identity->auth);
    ask_facts(identity);
}

unsigned identity_failures(const struct identity *identity) {
    return identity->failures;
}

struct google_auth *identity_auth(const struct identity *identity) {
    return identity->auth;
}
