/* link.h: a user's way to the collector: straight to --endpoint, from a pod to its Service, or into a cluster through
 * kubectl port-forward. */
#pragma once

#include "cli/batch.h"
#include "cli/kubectl.h"
#include "common/http/client.h"

enum { LINK_MAX_REPLY_BYTES = 256 * 1024 * 1024, LINK_TIMEOUT_SECONDS = 300 };

struct link_options {
    const char *endpoint, *token_file, *ca_file, *install_namespace;
    bool is_in_cluster;
    struct kubectl kubectl;
};

/* Rows for a command's table of options. */
/* clang-format off */
#define LINK_OPTIONS(options) \
    {"endpoint", "URL", "The server's address, in place of the cluster's collector", .text = &(options)->endpoint}, \
    {"token-file", "FILE", "A bearer token, in place of one from kubectl", .text = &(options)->token_file}, \
    {"ca-file", "FILE", "Certificates to trust for it", .text = &(options)->ca_file}, \
    {"podprof-namespace", "NAME", "Where podprof is installed, if you may not look that up", \
     .text = &(options)->install_namespace}, \
    {"in-cluster", NULL, "From a pod, with its service account and no kubectl", .flag = &(options)->is_in_cluster}, \
    KUBECTL_OPTIONS(&(options)->kubectl)
/* clang-format on */

/* Start from {.options = ...}. */
struct link {
    const struct link_options *options;
    const char *role; /* the ClusterRole that the command needs; NULL is podprof-viewer */
    /* private */
    struct http_client *client;
    struct buffer base_url, token, namespace;
    pid_t tunnel;
    int tunnel_output;
};

MUST_USE bool link_open(struct link *link, struct error *err);
void link_close(struct link *link);
/* True for any status. A broken tunnel is opened again, and a refused token renewed, once. */
MUST_USE bool link_get(struct link *link, const char *path, struct http_reply *reply, struct error *err);
/* The same, for a request that may be repeated. */
MUST_USE bool link_put(struct link *link, const char *path, const struct buffer *body, struct http_reply *reply,
                       struct error *err);
/* For after a link_get that went well: it repairs nothing. */
void link_get_batch(struct link *link, const struct batch *batch);

/* False, with the server's message, unless the reply is a success. The code is ENOENT for a 404. */
MUST_USE bool link_check_reply(const struct http_reply *reply, struct error *err);
/* Adds name=value to a path's query, or to its fragment, unless the value is NULL. */
void link_add_parameter(struct buffer *path, const char *name, const char *value);
/* Makes a client that also trusts the certificates in `ca_file`, which may be NULL. */
MUST_USE struct http_client *link_new_client(const char *ca_file, struct error *err);
