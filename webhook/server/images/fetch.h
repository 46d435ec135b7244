/* fetch.h: one conversation with a registry, from an image's name to the configuration of each platform.
 *
 *   root ──► index ──► manifest ──► configuration      two documents at a time, each checked against its digest
 *    ▲  └ 401, from any of them ──► the next login ──► token service
 *    └───────────────────────────────────────────────────┘
 *
 * A credential goes to the registry, or to the token service that the registry itself names, and follows no redirect
 * to another origin. */
#pragma once

#include "webhook/registry/outcome.h"
#include "webhook/server/images/keyring.h"

enum { FETCH_MAX_REDIRECTS = 5, FETCH_MAX_DOCUMENTS = 34, FETCH_MAX_LOGINS = 8 };

struct image_fetch;

/* All of it is borrowed until the fetch is freed. */
struct fetch_order {
    struct http_client *client;
    struct keyring *keyring;
    const struct registry_routes *routes;
    const struct image_location *image;
    const char *namespace, *pod_secrets; /* as for login_search_new */
    const char *known_digest;            /* what the tag named before, or "" */
    int64_t deadline;                    /* by clock_steady */
    /* Called once, straight from the event loop. It may free the fetch. */
    void (*done)(void *context);
    void *context;
};

struct fetch_result {
    struct lookup_verdict verdict;
    cJSON *platforms; /* of LOOKUP_FOUND: an array of platform_read's trees, which may be taken */
    char digest[REGISTRY_DIGEST_BYTES];
    char detail[256];   /* of a failure, for the log alone */
    int64_t last_reply; /* when any server last answered, or 0; kept up to date from the start */
};

/* NULL when out of memory. */
MUST_USE struct image_fetch *image_fetch_start(const struct fetch_order *order);
struct fetch_result *image_fetch_result(struct image_fetch *fetch);
/* Takes NULL, and a fetch that is under way. */
void image_fetch_free(struct image_fetch *fetch);
