/* cache.h: what lookups have found, or why they failed, by key. Beyond its size the least recently used go. */
#pragma once

#include <stdint.h>
#include <sys/queue.h>

#include "webhook/decisions/image/facts.h"
#include "webhook/registry/outcome.h"

enum {
    IMAGE_CACHE_MAX_BYTES = 8 << 20,

    /* How long an answer is used before the registry is asked again. */
    DIGEST_LIFE_SECONDS = 3600,
    TAG_LIFE_SECONDS = 600,
    PULLED_TAG_LIFE_SECONDS = 10,
    FAILURE_LIFE_SECONDS = 30,
    /* And how long while it cannot be asked, except for a pulled tag. */
    OUTAGE_LIFE_SECONDS = 24 * 3600,
};

enum image_naming {
    NAMED_BY_DIGEST,
    NAMED_BY_TAG,
    NAMED_BY_PULLED_TAG, /* under imagePullPolicy: Always, where the node runs whatever the tag names now */
};

struct lookup;

struct cached_image {
    char *key; /* first, so that a pointer to a key can stand for an entry in a search */
    TAILQ_ENTRY(cached_image) link;
    struct lookup *lookup; /* one under way, which keeps the entry here */

    /* The latest lookup. Times are by clock_steady, and 0 for never. */
    int64_t ended;
    struct lookup_verdict verdict;
    struct image_facts failure; /* the verdict's sentence, if it has one */

    /* The latest success, unless the registry has since taken it back. */
    int64_t confirmed;
    cJSON *platforms;
    struct image_facts facts; /* points into `platforms` */
    char digest[REGISTRY_DIGEST_BYTES];

    size_t bytes;
};

struct image_cache {
    void *tree;
    TAILQ_HEAD(, cached_image) by_use; /* the oldest first */
    size_t bytes;
};

void image_cache_init(struct image_cache *cache);
void image_cache_release(struct image_cache *cache);

/* These count as a use. */
struct cached_image *image_cache_find(struct image_cache *cache, const char *key);
/* Finds the entry, or makes an empty one. NULL when out of memory. */
struct cached_image *image_cache_add(struct image_cache *cache, const char *key);

/* Takes `platforms` over, which only LOOKUP_FOUND has. */
void image_cache_record(struct image_cache *cache, struct cached_image *entry, const struct lookup_verdict *verdict,
                        cJSON *platforms, const char *digest, int64_t now);
/* Only this frees entries, so that what a review has been given lasts. */
void image_cache_trim(struct image_cache *cache);

/* These take a NULL entry. The facts or the failure to use at `now`; NULL if it is time to ask. */
const struct image_facts *cached_image_answer(const struct cached_image *entry, enum image_naming naming, int64_t now);
/* The old facts that will do if the registry cannot be asked, or NULL. */
const struct image_facts *cached_image_fallback(const struct cached_image *entry, enum image_naming naming,
                                                int64_t now);
