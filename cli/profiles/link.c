#include "cli/profiles/link.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "cli/profiles/reader_token.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/kube_api.h"

#define DEFAULT_NAMESPACE "podprof"

struct http_client *link_new_client(const char *ca_file, struct error *err) {
    signal(SIGPIPE, SIG_IGN);
    AUTO(buffer_release) struct buffer ca = {0};
    if (ca_file && !file_read(ca_file, KUBE_CA_MAX_BYTES, &ca, err))
        return NULL;
    return http_client_new(NULL, &(struct http_client_options){.ca_pem = ca.data}, err);
}

static bool find_install(struct link *link, struct error *err) {
    const struct link_options *options = link->options;
    if (options->install_namespace)
        return buffer_append_text(&link->namespace, options->install_namespace) || error_no_memory(err);
    if (kubectl_run(&options->kubectl,
                    KUBECTL_ARGS("get", "mutatingwebhookconfiguration", "podprof", "-o",
                                 "jsonpath={.webhooks[0].clientConfig.service.namespace}"),
                    NULL, &link->namespace, err))
        return true;
    if (err->code != EACCES && err->code != ENOENT)
        return error_wrap(err, "cannot reach the cluster (for a collector elsewhere, give --endpoint)");
    buffer_clear(&link->namespace);
    return buffer_append_text(&link->namespace, DEFAULT_NAMESPACE) || error_no_memory(err);
}

static bool trust_cluster_ca(struct link *link, struct error *err) {
    const char *namespace = buffer_text(&link->namespace);
    AUTO(buffer_release) struct buffer ca = {0};
    if (!kubectl_run(
            &link->options->kubectl,
            KUBECTL_ARGS("get", "--namespace", namespace, "configmap", "podprof-ca", "-o", "jsonpath={.data.ca\\.crt}"),
            NULL, &ca, err))
        return error_wrap(err,
                          err->code == EACCES
                              ? "you need the Role podprof-connect in namespace %s"
                              : "podprof does not seem to be in namespace %s (see --podprof-namespace and --ca-file)",
                          namespace);
    signal(SIGPIPE, SIG_IGN);
    return (link->client =
                http_client_new(NULL, &(struct http_client_options){.ca_pem = buffer_text(&ca), .ca_only = true}, err));
}

/* The pod's own token reads the certificate authority, and then the profiles. */
static bool open_from_pod(struct link *link, struct error *err) {
    const char *namespace = link->options->install_namespace ?: DEFAULT_NAMESPACE;
    signal(SIGPIPE, SIG_IGN);
    AUTO(release_kube_api) struct kube_api *api = kube_api_new(NULL, err);
    AUTO(buffer_release) struct buffer path = {0};
    AUTO(http_reply_release) struct http_reply reply = {0};
    buffer_append_text(&path, "/api/v1/namespaces/");
    http_append_escaped(&path, namespace);
    buffer_append_text(&path, "/configmaps/podprof-ca");
    if (!api || !buffer_printf(&link->base_url, "https://podprof-collector.%s.svc", namespace))
        return api && error_no_memory(err);
    if (link->client)
        return true;
    if (!kube_api_fetch(api, &(struct http_request){.url = buffer_text(&path)}, &reply, err))
        return false;
    AUTO(release_json) cJSON *map = kube_api_result(&reply, err);
    if (!map)
        return error_wrap(err, "podprof must be in namespace %s, and the pod needs the Role podprof-connect there",
                          namespace);
    const struct http_client_options trust = {.ca_pem = json_text(json_get(map, "data"), "ca.crt", ""),
                                              .ca_only = true};
    return (link->client = http_client_new(NULL, &trust, err));
}

static void close_tunnel(struct link *link) {
    if (link->tunnel > 0) {
        kubectl_stop(link->tunnel);
        close(link->tunnel_output);
    }
    link->tunnel = 0;
}

static bool open_tunnel(struct link *link, struct error *err) {
    close_tunnel(link);
    link->tunnel = kubectl_start(&link->options->kubectl,
                                 KUBECTL_ARGS("port-forward", "--namespace", buffer_text(&link->namespace), "--address",
                                              "127.0.0.1", "service/podprof-collector", ":443"),
                                 &link->tunnel_output, err);
    if (link->tunnel < 0)
        return false;
    char line[128] = ""; /* "Forwarding from 127.0.0.1:40123 -> 8443" */
    for (size_t length = 0; length < sizeof line - 1 && !strchr(line, '\n'); length++)
        if (TEMP_FAILURE_RETRY(read(link->tunnel_output, line + length, 1)) != 1)
            break;
    const char *colon = strchr(line, ':');
    long port = colon ? strtol(colon + 1, NULL, 10) : 0;
    if (port <= 0)
        return error_set(err, EHOSTUNREACH,
                         "cannot forward a port to the collector in namespace %s. It must be running (the chart's "
                         "`backend: collector`), and you need the Role podprof-connect there",
                         buffer_text(&link->namespace));
    fcntl(link->tunnel_output, F_SETFL, O_NONBLOCK);
    buffer_clear(&link->base_url);
    return buffer_printf(&link->base_url, "https://localhost:%ld", port) || error_no_memory(err);
}

static bool renew_token(struct link *link, struct error *err) {
    const struct link_options *options = link->options;
    buffer_clear(&link->token);
    if (options->token_file)
        return kube_token_read(options->token_file, &link->token, err);
    if (options->is_in_cluster)
        return kube_own_token_read(&link->token, err);
    return options->endpoint || reader_token_get(&options->kubectl, buffer_text(&link->namespace),
                                                 link->role ?: "podprof-viewer", &link->token, err);
}

bool link_open(struct link *link, struct error *err) {
    const struct link_options *options = link->options;
    if ((options->endpoint || options->ca_file) && !(link->client = link_new_client(options->ca_file, err)))
        return false;
    if (!options->endpoint && options->is_in_cluster)
        return open_from_pod(link, err) && renew_token(link, err);
    if (!options->endpoint)
        return find_install(link, err) && (link->client || trust_cluster_ca(link, err)) && renew_token(link, err) &&
               open_tunnel(link, err);
    size_t length = strlen(options->endpoint);
    while (length && options->endpoint[length - 1] == '/')
        length--;
    return (buffer_append(&link->base_url, options->endpoint, length) || error_no_memory(err)) &&
           renew_token(link, err);
}

void link_close(struct link *link) {
    release_http_client(&link->client);
    close_tunnel(link);
    buffer_release(&link->base_url);
    buffer_release(&link->token);
    buffer_release(&link->namespace);
}

/* With no body it is a GET. */
static bool fetch(struct link *link, const char *path, const struct buffer *body, struct http_reply *reply,
                  struct error *err) {
    /* kubectl prints a line for each connection, and would stall on a full pipe. */
    for (char unwanted[256]; link->tunnel > 0 && read(link->tunnel_output, unwanted, sizeof unwanted) > 0;)
        continue;
    AUTO(buffer_release) struct buffer url = {0};
    if (!buffer_printf(&url, "%s%s", buffer_text(&link->base_url), path))
        return error_no_memory(err);
    struct http_request request = {.url = url.data,
                                   .bearer = link->token.length ? link->token.data : NULL,
                                   .timeout = LINK_TIMEOUT_SECONDS * SECOND,
                                   .reply_limit = LINK_MAX_REPLY_BYTES,
                                   .direct = !link->options->endpoint};
    if (body) {
        request.method = "PUT";
        request.content_type = "application/octet-stream";
        request.body = body->data;
        request.body_size = body->length;
    }
    http_reply_release(reply);
    return http_client_fetch(link->client, &request, reply, err) || error_wrap(err, "cannot reach the collector");
}

static bool fetch_with_repairs(struct link *link, const char *path, const struct buffer *body, struct http_reply *reply,
                               struct error *err) {
    if (!fetch(link, path, body, reply, err) && (link->options->endpoint || link->options->is_in_cluster ||
                                                 !open_tunnel(link, err) || !fetch(link, path, body, reply, err)))
        return false;
    return reply->status != 401 || (renew_token(link, err) && fetch(link, path, body, reply, err));
}

bool link_get(struct link *link, const char *path, struct http_reply *reply, struct error *err) {
    return fetch_with_repairs(link, path, NULL, reply, err);
}

bool link_put(struct link *link, const char *path, const struct buffer *body, struct http_reply *reply,
              struct error *err) {
    return fetch_with_repairs(link, path, body, reply, err);
}

void link_get_batch(struct link *link, const struct batch *batch) {
    const struct http_request base = {.url = buffer_text(&link->base_url),
                                      .bearer = link->token.length ? link->token.data : NULL,
                                      .direct = !link->options->endpoint};
    batch_run(batch, link->client, &base);
}

bool link_check_reply(const struct http_reply *reply, struct error *err) {
    if (http_reply_ok(reply))
        return true;
    AUTO(release_json) cJSON *body = json_parse(buffer_text(&reply->body), reply->body.length, err);
    return error_set(err, reply->status == 404 ? ENOENT : EIO, "%s (HTTP %d)",
                     json_text(json_get(body, "error"), "message", "the server refused the request"), reply->status);
}

void link_add_parameter(struct buffer *path, const char *name, const char *value) {
    if (value) {
        buffer_printf(path, "%c%s=", strpbrk(buffer_text(path), "?#") ? '&' : '?', name);
        http_append_escaped(path, value);
    }
}
