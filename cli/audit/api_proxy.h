/* api_proxy.h: a way to the API server for thousands of requests, with one kubectl for them all. `kubectl proxy` lends
 * the user's rights to whoever can connect, so it listens in a folder of the user's own, and only reads. */
#pragma once

#include "cli/batch.h"
#include "cli/kubectl.h"

/* Start from {0}, and do not move it. */
struct api_proxy {
    struct buffer folder, socket;
    pid_t process;
    int output;
    struct http_client *client; /* NULL unless it is open */
    struct error failure;       /* why it is not */
};

void api_proxy_open(struct api_proxy *proxy, const struct kubectl *kubectl);
/* As http_client_fetch. */
MUST_USE bool api_proxy_get(struct api_proxy *proxy, const struct buffer *path, size_t reply_limit,
                            struct http_reply *reply, struct error *err);
void api_proxy_get_batch(struct api_proxy *proxy, const struct batch *batch);
void api_proxy_close(struct api_proxy *proxy);
