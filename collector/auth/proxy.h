/* proxy.h: learns who a reader is from a proxy that has signed them in, such as oauth2-proxy.
 *
 *     Authorization: Basic base64(USER:SECRET)
 *     X-Forwarded-Groups: GROUP,GROUP
 *
 * Any pod can reach the collector, and port-forward reaches its loopback, so no address proves that a request is the
 * proxy's. The secret does. */
#pragma once

#include "common/http/server.h"
#include "common/json.h"

enum {
    PROXY_MIN_SECRET_BYTES = 24,
    PROXY_MAX_SECRET_BYTES = 1024,
    PROXY_MAX_NAME_BYTES = 512,
    PROXY_MAX_GROUPS = 1024
};

struct proxy {
    const char *secret_file; /* read for each request; NULL if no proxy is trusted */
    const char *prefix;      /* goes before each user's and group's name */
};

/* Whether the request says that it comes from the proxy. */
bool proxy_is_claimed(const struct proxy *proxy, const struct http_exchange *exchange);
/* The user, as a TokenReview would give one. The caller deletes it; NULL if the claim is refused. */
MUST_USE cJSON *proxy_identify(const struct proxy *proxy, const struct http_exchange *exchange, struct error *err);
