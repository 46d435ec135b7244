#include "common/kube_api.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "common/file.h"

struct kube_api {
    struct http_client *client;
    struct buffer origin, namespace;
};

bool kube_token_read(const char *path, struct buffer *token, struct error *err) {
    if (!file_read(path, KUBE_TOKEN_MAX_BYTES, token, err))
        return false;
    while (token->length && isspace((unsigned char)token->data[token->length - 1]))
        token->data[--token->length] = '\0';
    return token->length || error_set(err, ENODATA, "%s is empty", path);
}

static const char *account_folder(void) {
    return getenv("PODPROF_SERVICE_ACCOUNT_DIR") ?: "/var/run/secrets/kubernetes.io/serviceaccount";
}

bool kube_own_token_read(struct buffer *token, struct error *err) {
    AUTO(buffer_release) struct buffer path = {0};
    return buffer_printf(&path, "%s/token", account_folder()) ? kube_token_read(path.data, token, err)
                                                              : error_no_memory(err);
}

static bool read_account(struct kube_api *api, struct event_base *loop, struct error *err) {
    const char *folder = account_folder();
    AUTO(buffer_release) struct buffer ca_path = {0}, namespace_path = {0}, ca = {0};
    if (!buffer_printf(&ca_path, "%s/ca.crt", folder) || !buffer_printf(&namespace_path, "%s/namespace", folder))
        return error_no_memory(err);
    if (!kube_token_read(namespace_path.data, &api->namespace, &(struct error){0}))
        buffer_release(&api->namespace);
    if (!file_read(ca_path.data, KUBE_CA_MAX_BYTES, &ca, err))
        return false;
    api->client = http_client_new(loop, &(struct http_client_options){.ca_pem = ca.data, .ca_only = true}, err);
    return api->client || error_wrap(err, "%s", ca_path.data);
}

struct kube_api *kube_api_new(struct event_base *loop, struct error *err) {
    const char *host = getenv("KUBERNETES_SERVICE_HOST"), *port = getenv("KUBERNETES_SERVICE_PORT") ?: "443";
    if (!host || !*host) {
        error_set(err, ENOENT, "not in a cluster: KUBERNETES_SERVICE_HOST is not set");
        return NULL;
    }
    AUTO(release_kube_api) struct kube_api *api = calloc(1, sizeof *api);
    if (!api || !buffer_printf(&api->origin, strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host, port)) {
        error_no_memory(err);
        return NULL;
    }
    return read_account(api, loop, err) ? TAKE(api) : NULL;
}

void kube_api_free(struct kube_api *api) {
    if (!api)
        return;
    http_client_free(api->client);
    buffer_release(&api->origin);
    buffer_release(&api->namespace);
    free(api);
}

void release_kube_api(struct kube_api **api) {
    kube_api_free(*api);
}

const char *kube_api_namespace(const struct kube_api *api) {
    return buffer_text(&api->namespace);
}

/* Points the request at `url` and `token`, which it fills. */
static bool address(const struct kube_api *api, struct http_request *request, struct buffer *url, struct buffer *token,
                    struct error *err) {
    if (request->url[0] != '/')
        return error_set(err, EINVAL, "\"%s\" is not a path", request->url);
    if (!buffer_printf(url, "%s%s", api->origin.data, request->url))
        return error_no_memory(err);
    if (!request->bearer && !kube_own_token_read(token, err))
        return false;
    request->url = url->data;
    request->bearer = request->bearer ?: token->data;
    request->direct = true;
    return true;
}

struct http_call *kube_api_send(struct kube_api *api, const struct http_request *request, http_done *done,
                                void *context, struct error *err) {
    AUTO(buffer_release) struct buffer url = {0}, token = {0};
    struct http_request full = *request;
    return address(api, &full, &url, &token, err) ? http_client_send(api->client, &full, done, context, err) : NULL;
}

bool kube_api_fetch(struct kube_api *api, const struct http_request *request, struct http_reply *reply,
                    struct error *err) {
    AUTO(buffer_release) struct buffer url = {0}, token = {0};
    struct http_request full = *request;
    return address(api, &full, &url, &token, err) && http_client_fetch(api->client, &full, reply, err);
}

static int errno_of(int status) {
    switch (status) {
    case 401:
    case 403:
        return EACCES;
    case 404:
        return ENOENT;
    case 409:
        return EEXIST;
    case 410:
        return ESTALE;
    default:
        return EIO;
    }
}

cJSON *kube_api_result(const struct http_reply *reply, struct error *err) {
    if (!reply->status) {
        error_set(err, reply->error.code, "the API server cannot be reached: %s", reply->error.text);
        return NULL;
    }
    AUTO(release_json) cJSON *json = json_parse(reply->body.data, reply->body.length, err);
    if (!http_reply_ok(reply))
        error_set(err, errno_of(reply->status), "the API server answered %d: %s", reply->status,
                  json_text(json, "message", "no reason given"));
    else if (!json)
        error_wrap(err, "the API server's reply");
    else
        return TAKE(json);
    return NULL;
}
