/* cache.h: what lookups have found, or why they failed, by key. Beyond its size the least recently used go. */
#pragma once

#include <stdint.h>
#include <sys/queue.h>

#include "webhook/decisions/image/facts.h"
#include "webhook/registry/outcome.h"

enum { IMAGE_CACHE_MAX_BYTES = 8 << 20 };

struct lookup;

struct cached_image {
    char *key; /* first, so that a pointer to a key can stand for an entry in a search */
    TAILQ_ENTRY(cached_image) link;
    struct lookup *lookup; /* one under way, which keeps the entry here */
    int64_t learned;       /* when, by clock_steady; 0 if nothing is known yet */
    struct lookup_verdict verdict;
    struct image_facts facts; /* points into `verdict` or `platforms` */
    cJSON *platforms;
    char digest[REGISTRY_DIGEST_BYTES]; /* of what `platforms` came from, or "" */
    size_t bytes;
};

struct image_cache {
    void *tree;
    TAILQ_HEAD(, cached_image) by_use; /* the oldest first */
    size_t count, bytes;
};

void image_cache_init(struct image_cache *cache);
void image_cache_release(struct image_cache *cache);

/* These count as a use. */
struct cached_image *image_cache_find(struct image_cache *cache, const char *key);
/* Finds the entry, or makes an empty one. NULL when out of memory. */
struct cached_image *image_cache_add(struct image_cache *cache, const char *key);

/* Takes `platforms` over. With none, the entry keeps those that it has, which LOOKUP_UNCHANGED makes good again. */
void image_cache_record(struct image_cache *cache, struct cached_image *entry, const struct lookup_verdict *verdict,
                        cJSON *platforms, const char *digest, int64_t now);
/* Only this frees entries, so that what a review has been given lasts. */
void image_cache_trim(struct image_cache *cache);
