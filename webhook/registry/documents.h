/* documents.h: reads what a registry serves: OCI and Docker indexes, manifests and image configurations. An error is
 * what the registry did, as in "registry.example sent ...", and never quotes the document. */
#pragma once

#include "common/json.h"
#include "webhook/decisions/image/facts.h"
#include "webhook/registry/location.h"

#define MANIFEST_MEDIA_TYPES                                                                                           \
    "application/vnd.oci.image.index.v1+json, application/vnd.docker.distribution.manifest.list.v2+json, "             \
    "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json"

enum {
    DOCUMENT_MAX_BYTES = 1 << 20,
    PLATFORM_MAX_WORDS = 256,       /* of the entrypoint, and of the cmd */
    PLATFORM_MAX_BYTES = 32 * 1024, /* of those and LD_PRELOAD together */
    ARCHITECTURE_BYTES = 16,
};

/* Points to a document. */
struct descriptor {
    char digest[REGISTRY_DIGEST_BYTES]; /* valid, so safe in a URL */
    size_t size;
    char architecture[ARCHITECTURE_BYTES]; /* what an index says of it, or "" */
    bool is_configuration;                 /* else a manifest or an index */
};

struct descriptors {
    struct descriptor items[IMAGE_MAX_PLATFORMS];
    size_t count;
};

/* Whether it is a SHA-256 or SHA-512 digest, as OCI writes them. */
bool digest_is_valid(const char *digest);
bool digest_matches(const char *digest, const char *bytes, size_t length);
/* Writes the SHA-256 digest. */
void digest_compute(const char *bytes, size_t length, char digest[REGISTRY_DIGEST_BYTES]);

/* Lists what to fetch next: a manifest's configuration, or those entries of an index that an amd64 or arm64 Linux
 * node could run. The sidecar starts on no other node, and Docker Hub counts each entry fetched as a pull. */
MUST_USE bool manifest_read(const char *text, size_t length, struct descriptors *out, struct error *err);

/* Gives a small tree for platform_describe, which the caller deletes. The code is ENOEXEC if it is not for Linux.
 * `architecture` overrules the document's own, unless it is "". */
MUST_USE cJSON *platform_read(const char *text, size_t length, const char *architecture, struct error *err);
/* Points into `tree`. */
struct image_platform platform_describe(const cJSON *tree);
/* About how much memory the tree holds. */
size_t platform_bytes(const cJSON *tree);
