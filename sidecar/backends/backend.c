#include "sidecar/backends/backend.h"

#define OPERATIONS(name, ...) &name##_backend,
static const struct backend_operations *const operations_by_row[] = {BACKEND_TABLE(OPERATIONS)};

const struct backend_operations *backend_operations_of(const struct backend_facts *kind) {
    return operations_by_row[kind - backend_facts_at(0)];
}

bool backend_open(struct backend *backend, struct event_base *loop, const struct sidecar_config *config,
                  struct health *health, void (*changed)(void *context), void *context, struct error *err) {
    const struct backend_operations *operations = backend_operations_of(config->backend.kind);
    backend->operations = operations;
    origin_init(&backend->origin, config);
    backend->origin.credentials = headers_configured_credentials(&config->backend);
    if (operations->omits_namespace)
        backend->origin.namespace = "";
    if (operations->store)
        return true;

    const struct http_client_options trust = {.ca_pem = config->backend.ca,
                                              .ca_only = operations->upload.trusts_given_ca_alone};
    backend->client = http_client_new(loop, &trust, err);
    if (!backend->client)
        return error_wrap(err, "%s.%s", setting_key(SETTING_BACKEND), setting_key(SETTING_BACKEND_CA));
    if (!operations->login.start)
        return true;

    const struct login_options options = {backend->client, &backend->origin, health, changed, context};
    backend->login = operations->login.start(&options, err);
    return backend->login != NULL;
}

void backend_close(struct backend *backend) {
    if (backend->login)
        backend->operations->login.stop(backend->login);
    http_client_free(backend->client);
    *backend = (struct backend){0};
}

bool backend_is_ready(const struct backend *backend) {
    return !backend->login || backend->operations->login.is_ready(backend->login);
}

void backend_hurry_login(struct backend *backend) {
    backend->operations->login.hurry(backend->login);
}

unsigned backend_login_failures(const struct backend *backend) {
    return backend->login ? backend->operations->login.failures(backend->login) : 0;
}

static bool send_with_headers(struct backend *backend, struct http_request request, http_done *done, void *context,
                              struct backend_call *call, struct error *err) {
    AUTO(headers_release) struct headers headers = {0};
    const struct upload_operations *upload = &backend->operations->upload;
    if (upload->add_headers && !upload->add_headers(&backend->origin, backend->login, &headers, err))
        return false;
    if (headers.failed || headers.token.failed)
        return error_no_memory(err);
    request.headers = (const char *const *)headers.lines;
    request.bearer = headers.token.length ? headers.token.data : NULL;
    call->token_serial = headers.token_serial;
    call->http = http_client_send(backend->client, &request, done, context, err);
    return call->http != NULL;
}

bool backend_send(struct backend *backend, const struct http_request *request, http_done *done, void *context,
                  struct backend_call *call, struct verdict *verdict) {
    struct error err;
    if (send_with_headers(backend, *request, done, context, call, &err))
        return true;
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
    bool token_refused = reply->status == 401 && backend->login;
    if (token_refused && backend->operations->login.replace_token(backend->login, call->token_serial))
        *verdict = (struct verdict){.action = ACTION_RETRY_NOW};
    else
        verdict_of_reply(&backend->origin, &backend->operations->upload.advice, reply, verdict);
}
