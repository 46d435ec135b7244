/* kube_api.h: requests to the Kubernetes API server from inside a pod, with the pod's own token and CA.
 * KUBERNETES_SERVICE_HOST and _PORT give the address. PODPROF_SERVICE_ACCOUNT_DIR moves the folder that holds
 * `token`, `ca.crt` and `namespace`, for running outside a pod. */
#pragma once

#include "common/http/client.h"
#include "common/json.h"

enum { KUBE_TOKEN_MAX_BYTES = 16 * 1024, KUBE_CA_MAX_BYTES = 1 << 20 };

struct kube_api;

/* Fails with ENOENT outside a cluster. With a NULL `loop` it makes its own, for kube_api_fetch. */
MUST_USE struct kube_api *kube_api_new(struct event_base *loop, struct error *err);
/* Cancels the calls under way. */
void kube_api_free(struct kube_api *api);
void release_kube_api(struct kube_api **api);
/* The pod's namespace; "" if the folder does not say. */
const char *kube_api_namespace(const struct kube_api *api);

/* As http_client_send and http_client_fetch, but the request's `url` is a path: "/api/v1/pods?watch=1".
 * Unless the request has a `bearer`, the pod's token is read afresh, since it rotates. A watch sets `on_data`, and a
 * `timeout` beyond its own timeoutSeconds. */
MUST_USE struct http_call *kube_api_send(struct kube_api *api, const struct http_request *request, http_done *done,
                                         void *context, struct error *err);
MUST_USE bool kube_api_fetch(struct kube_api *api, const struct http_request *request, struct http_reply *reply,
                             struct error *err);

/* The JSON of a 2xx reply, which the caller deletes. Otherwise NULL, with the server's message in `err` and a code
 * of ENOENT (404), EEXIST (409), ESTALE (410), EACCES (401, 403), EIO, or that of the failed exchange. */
MUST_USE cJSON *kube_api_result(const struct http_reply *reply, struct error *err);

/* Reads a mounted token into an empty buffer, without the white space at its end. */
MUST_USE bool kube_token_read(const char *path, struct buffer *token, struct error *err);
/* The same, for that of the pod's service account. */
MUST_USE bool kube_own_token_read(struct buffer *token, struct error *err);
