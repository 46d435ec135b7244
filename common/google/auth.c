#include "common/google/auth.h"

#include <errno.h>
#include <string.h>

#include "common/google/metadata.h"
#include "common/timer.h"

#define REFRESH_MARGIN (225 * SECOND) /* Google's advice: the metadata server renews its own copy before this */

struct google_auth {
    struct http_client *client;
    struct google_auth_options options;
    struct google_credentials credentials;
    struct event *timer;
    struct http_call *call;
    size_t step;
    char asked[160]; /* the URL of the step under way */

    struct buffer token;
    unsigned serial, replacement_serial;
    int64_t expiry, retry_delay, next_replacement;
    struct error problem;
};

static void settle(struct google_auth *auth, int64_t next_fetch) {
    timer_set(auth->timer, next_fetch);
    if (auth->options.settled)
        auth->options.settled(auth->options.context);
}

/* A missing server is often a pod's first seconds, so it is asked again soon. A refusal waits for a person. */
static void fail(struct google_auth *auth, const struct error *err) {
    int64_t patience = auth->options.patience, longest = err->code == EHOSTUNREACH ? patience / 6 : patience;
    auth->problem = *err;
    auth->retry_delay = auth->retry_delay ? auth->retry_delay * 2 : patience / 60;
    auth->retry_delay = auth->retry_delay < longest ? auth->retry_delay : longest;
    settle(auth, auth->retry_delay);
}

/* A cached token may arrive nearly spent, and again and again; halving what is left keeps the fetches few. */
static void succeed(struct google_auth *auth, struct buffer *token, int64_t lifetime) {
    buffer_release(&auth->token);
    auth->token = *token;
    *token = (struct buffer){0};
    auth->serial++;
    auth->expiry = clock_steady() + lifetime - (lifetime < 100 * SECOND ? lifetime / 10 : 10 * SECOND);
    auth->problem.code = 0;
    auth->retry_delay = 0;
    int64_t refresh = lifetime > 2 * REFRESH_MARGIN ? lifetime - REFRESH_MARGIN : lifetime / 2;
    settle(auth, refresh > auth->options.patience / 60 ? refresh : auth->options.patience / 60);
}

static void on_reply(void *context, struct http_reply *reply);

static bool send_step(struct google_auth *auth, const char *previous_token, struct error *err) {
    AUTO(buffer_release) struct buffer text = {0};
    if (auth->credentials.grant == GOOGLE_GRANT_METADATA) {
        snprintf(auth->asked, sizeof auth->asked, "the metadata server");
        buffer_append_text(&text, "instance/service-accounts/default/token?scopes=");
        return http_append_escaped(&text, auth->options.scope)
                   ? (auth->call = google_metadata_send(auth->client, text.data, on_reply, auth, err)) != NULL
                   : error_no_memory(err);
    }
    AUTO(google_exchange_release) struct google_exchange exchange = {0};
    if (!google_exchange_write(&auth->credentials, auth->step, auth->options.scope, &exchange, err))
        return false;
    exchange.request.bearer = previous_token;
    snprintf(auth->asked, sizeof auth->asked, "%s", exchange.request.url);
    return (auth->call = http_client_send(auth->client, &exchange.request, on_reply, auth, err)) != NULL;
}

static bool read_token(const struct google_auth *auth, const struct http_reply *reply, struct buffer *token,
                       int64_t *lifetime, struct error *err) {
    if (auth->credentials.grant == GOOGLE_GRANT_METADATA && !google_metadata_check(reply, err)) {
        err->code = err->code == ENOENT ? EACCES : err->code; /* how it says that the linked account does not exist */
        return false;
    }
    if (!google_exchange_read(reply, token, lifetime, err))
        return error_wrap(err, "%s", auth->asked);
    return *lifetime > 0 || error_set(err, EAGAIN, "%s gave a token that has expired", auth->asked);
}

static void on_reply(void *context, struct http_reply *reply) {
    struct google_auth *auth = context;
    auth->call = NULL;
    AUTO(buffer_release) struct buffer token = {0};
    int64_t lifetime = 0;
    struct error err;
    bool granted = read_token(auth, reply, &token, &lifetime, &err);
    if (granted && auth->step++ == auth->credentials.impersonation_count)
        succeed(auth, &token, lifetime);
    else if (!granted || !send_step(auth, token.data, &err))
        fail(auth, &err);
}

static void on_due(evutil_socket_t socket UNUSED, short what UNUSED, void *context) {
    struct google_auth *auth = context;
    struct error err;
    auth->step = 0;
    google_credentials_release(&auth->credentials);
    if (google_credentials_find(auth->options.credentials, &auth->credentials, &err) && send_step(auth, NULL, &err))
        return;
    err.code = EINVAL; /* EACCES from a file is no refusal by Google */
    fail(auth, &err);
}

struct google_auth *google_auth_new(struct http_client *client, const struct google_auth_options *options,
                                    struct error *err) {
    AUTO(release_google_auth) struct google_auth *auth = calloc(1, sizeof *auth);
    if (!auth || !(auth->timer = evtimer_new(http_client_loop(client), on_due, auth))) {
        error_no_memory(err);
        return NULL;
    }
    auth->client = client;
    auth->options = *options;
    auth->options.patience = options->patience ?: 60 * SECOND;
    timer_set(auth->timer, 0);
    return TAKE(auth);
}

void google_auth_free(struct google_auth *auth) {
    if (!auth)
        return;
    http_call_cancel(auth->call);
    timer_free(auth->timer);
    google_credentials_release(&auth->credentials);
    buffer_release(&auth->token);
    free(auth);
}

void release_google_auth(struct google_auth **auth) {
    google_auth_free(*auth);
}

const char *google_auth_token(const struct google_auth *auth) {
    return clock_steady() < auth->expiry ? auth->token.data : NULL;
}

void google_auth_hurry(struct google_auth *auth) {
    if (!google_auth_token(auth) && !auth->call)
        timer_set(auth->timer, 0);
}

const char *google_auth_wait(struct google_auth *auth, struct error *err) {
    auth->problem.code = 0;
    google_auth_hurry(auth);
    while (!google_auth_token(auth) && !auth->problem.code)
        if (event_base_loop(http_client_loop(auth->client), EVLOOP_ONCE) != 0)
            error_set(&auth->problem, EIO, "the event loop failed");
    const char *token = google_auth_token(auth);
    if (!token)
        *err = auth->problem;
    return token;
}

unsigned google_auth_serial(const struct google_auth *auth) {
    return auth->serial;
}

bool google_auth_refused(struct google_auth *auth, unsigned serial) {
    if (serial != auth->serial || !google_auth_token(auth))
        return true;
    if (serial == auth->replacement_serial || clock_steady() < auth->next_replacement) {
        auth->replacement_serial = 0;
        return false; /* the replacement was refused too, so age is not the cause */
    }
    auth->replacement_serial = serial + 1;
    auth->next_replacement = clock_steady() + auth->options.patience;
    auth->expiry = 0;
    google_auth_hurry(auth);
    return true;
}

const struct error *google_auth_problem(const struct google_auth *auth) {
    return auth->problem.code ? &auth->problem : NULL;
}

const struct google_credentials *google_auth_credentials(const struct google_auth *auth) {
    return &auth->credentials;
}
