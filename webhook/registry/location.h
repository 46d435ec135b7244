/* location.h: which registry to ask about an image, and which URLs a registry may send us on to. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"
#include "common/options.h"

#define DOCKER_HUB "registry-1.docker.io"

enum {
    REGISTRY_HOST_BYTES = 264, /* a DNS name and a port */
    REGISTRY_PATH_BYTES = 528, /* a mirror's folder and a repository */
    REGISTRY_DIGEST_BYTES = 136,
    REGISTRY_URL_MAX_BYTES = 16 * 1024,
};

/* What the administrator has said of registries. */
struct registry_routes {
    struct option_list plain_http; /* HOST[:PORT] */
    struct option_list mirrors;    /* HOST[:PORT]=HOST[:PORT][/FOLDER] */
};

/* Each part is safe in a URL as it is. */
struct image_location {
    char registry[REGISTRY_HOST_BYTES]; /* the one to ask, so a mirror if there is one; in lower case */
    char repository[REGISTRY_PATH_BYTES];
    char reference[REGISTRY_DIGEST_BYTES]; /* the digest if there is one, else the tag */
    bool is_digest, is_plain_http;
};

/* Start from {0}. */
struct registry_url {
    struct buffer text;
    struct buffer origin; /* scheme, host and port, in one spelling */
    bool is_googles;      /* HTTPS to one of Google's registries */
};

MUST_USE bool registry_routes_check(const struct registry_routes *routes, struct error *err);

/* False if `image` is no reference that a registry could serve. */
MUST_USE bool image_locate(const char *image, const struct registry_routes *routes, struct image_location *out);

/* Whether Artifact Registry or Container Registry is at this HOST[:PORT]. */
bool registry_is_googles(const char *registry);

/* Reads a URL, which may be relative to `base` unless that is NULL. Fails with EPERM unless it is HTTPS, or HTTP to a
 * listed host. The error is what the registry did, as in "registry.example sent ...", and quotes nothing. */
MUST_USE bool registry_url_read(const char *base, const char *text, const struct registry_routes *routes,
                                struct registry_url *out, struct error *err);
void registry_url_release(struct registry_url *url);
