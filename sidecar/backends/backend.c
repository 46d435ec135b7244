#include "sidecar/backends/backend.h"

#include <string.h>

#include "common/base64.h"
#include "common/kube_api.h"

enum { HEADERS_MAX_COUNT = 2 };

struct credentials {
    struct buffer token, basic, headers[HEADERS_MAX_COUNT];
};

bool backend_open(struct backend *backend, struct event_base *loop, const struct sidecar_config *config,
                  struct health *health, void (*changed)(void *context), void *context, struct error *err) {
    const struct backend_config *settings = &config->backend;
    struct origin *origin = &backend->origin;
    origin->config = config;
    origin->credentials = *settings->token_file ? "token" : *settings->username ? "password" : "none";
    snprintf(origin->project, sizeof origin->project, "%s", settings->project);
    snprintf(origin->zone, sizeof origin->zone, "%s", settings->zone);
    if (settings->kind == BACKEND_FILES)
        return true;
    /* No public CA should be able to stand in for a collector inside the cluster. */
    const struct http_client_options trust = {.ca_pem = settings->ca, .ca_only = settings->kind == BACKEND_COLLECTOR};
    if (!(backend->client = http_client_new(loop, &trust, err)))
        return error_wrap(err, "backend.ca");
    return settings->kind != BACKEND_GOOGLE ||
           (backend->identity = identity_new(backend->client, origin, health, changed, context, err));
}

void backend_close(struct backend *backend) {
    identity_free(backend->identity);
    http_client_free(backend->client);
    *backend = (struct backend){0};
}

bool backend_is_ready(const struct backend *backend) {
    return !backend->identity || identity_is_ready(backend->identity);
}

static void release_credentials(struct credentials *credentials) {
    buffer_release(&credentials->token);
    buffer_release(&credentials->basic);
    for (size_t i = 0; i < HEADERS_MAX_COUNT; i++)
        buffer_release(&credentials->headers[i]);
}

static void add_password(const struct backend_config *settings, struct buffer *basic, struct buffer *header) {
    AUTO(buffer_release) struct buffer pair = {0};
    header->failed |= !buffer_printf(&pair, "%s:%s", settings->username, settings->password) ||
                      !base64_encode(basic, pair.data, pair.length);
    buffer_printf(header, "Authorization: Basic %s", buffer_text(basic));
}

static bool gather(const struct backend *backend, struct credentials *out, struct error *err) {
    const struct backend_config *settings = &backend->origin.config->backend;
    struct buffer *header = out->headers;
    if (settings->kind != BACKEND_PYROSCOPE)
        buffer_append_text(header++, "x-goog-api-format-version: 2"); /* brings RetryInfo */
    else if (*settings->tenant)
        buffer_printf(header++, "X-Scope-OrgID: %s", settings->tenant);
    if (backend->identity) {
        const struct google_auth *auth = identity_auth(backend->identity);
        const char *payer = google_credentials_quota_project(google_auth_credentials(auth));
        if (*payer)
            buffer_printf(header, "x-goog-user-project: %s", payer);
        buffer_append_text(&out->token, google_auth_token(auth) ?: "");
    } else if (*settings->token_file) { /* read each time: the kubelet rotates it */
        if (!kube_token_read(settings->token_file, &out->token, err))
            return false;
    } else if (*settings->username) {
        add_password(settings, &out->basic, header);
    }
    return !(out->token.failed || out->headers[0].failed || out->headers[1].failed) || error_no_memory(err);
}

bool backend_send(struct backend *backend, const struct http_request *request, http_done *done, void *context,
                  struct backend_call *call, struct verdict *verdict) {
    AUTO(release_credentials) struct credentials credentials = {0};
    struct error err;
    if (gather(backend, &credentials, &err)) {
        struct http_request full = *request;
        full.headers = HTTP_HEADERS(credentials.headers[0].data, credentials.headers[1].data);
        full.bearer = credentials.token.length ? credentials.token.data : NULL;
        call->token_serial = backend->identity ? google_auth_serial(identity_auth(backend->identity)) : 0;
        if ((call->http = http_client_send(backend->client, &full, done, context, &err)))
            return true;
    }
    *verdict = (struct verdict){.action = ACTION_RETRY};
    problem_set(&verdict->problem, CAUSE_BAD_CREDENTIALS,
                "No request can be made: %s. Check the back end's token and settings; a pod is given them when it is "
                "created.",
                err.text);
    return false;
}

void backend_judge(struct backend *backend, struct backend_call *call, struct http_reply *reply,
                   struct verdict *verdict) {
    call->http = NULL;
    if (!http_reply_ok(reply)) /* the client knows the password only in its encoded form */
        http_reply_blank_out(reply, backend->origin.config->backend.password);
    if (reply->status == 401 && backend->identity &&
        google_auth_refused(identity_auth(backend->identity), call->token_serial))
        *verdict = (struct verdict){.action = ACTION_RETRY_NOW};
    else
        verdict_of_reply(&backend->origin, reply, verdict);
}
