/* backend.h: the pod's one way to its back end, whichever that is: its operations, the connections, and the credentials
 * on each request. */
#pragma once

#include "sidecar/backends/operations.h"

struct backend {
    const struct backend_operations *operations;
    struct origin origin;
    /* private */
    struct http_client *client; /* NULL if it only stores */
    void *login;                /* NULL if it needs none */
};

/* One request under way. */
struct backend_call {
    struct http_call *http;
    unsigned token_serial;
};

const struct backend_operations *backend_operations_of(const struct backend_facts *kind);

/* Start from {0}, and close it whatever the outcome. `changed` is called when backend_is_ready may have. */
MUST_USE bool backend_open(struct backend *backend, struct event_base *loop, const struct sidecar_config *config,
                           struct health *health, void (*changed)(void *context), void *context, struct error *err);
void backend_close(struct backend *backend);

/* Whether it has the credentials to send. */
bool backend_is_ready(const struct backend *backend);
/* While it is not ready: tries for the credentials now. */
void backend_hurry_login(struct backend *backend);
unsigned backend_login_failures(const struct backend *backend);

/* As http_client_send, with the back end's headers. `verdict` is set if it fails. */
MUST_USE bool backend_send(struct backend *backend, const struct http_request *request, http_done *done, void *context,
                           struct backend_call *call, struct verdict *verdict);
/* Ends the call. On a 401 it asks for another token. */
void backend_judge(struct backend *backend, struct backend_call *call, struct http_reply *reply,
                   struct verdict *verdict);
