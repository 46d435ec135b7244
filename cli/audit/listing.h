/* listing.h: lists what an audit looks at. Through a proxy it takes the API server's pages as they are, for a fraction
 * of the time and the memory that `kubectl get` spends on decoding and indenting them. */
#pragma once

#include "cli/audit/api_proxy.h"

enum { LISTING_PAGE_ITEMS = 500, LISTING_PAGE_MAX_BYTES = 256 << 20 };

struct listing {
    const struct kubectl *kubectl;
    struct api_proxy *proxy; /* where it could not be opened, as with no folder to write in, kubectl lists */
    const char *namespace;   /* NULL is all of them */
};

/* Each appends objects to an array. */
MUST_USE bool listing_add_workloads(const struct listing *listing, cJSON *into, struct error *err);
MUST_USE bool listing_add_namespaces(const struct listing *listing, cJSON *into, struct error *err);
