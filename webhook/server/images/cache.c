#include "webhook/server/images/cache.h"

#include <search.h>
#include <string.h>

#include "common/clock.h"
#include "webhook/registry/documents.h"

static int compare_keys(const void *one, const void *other) {
    return strcmp(*(char *const *)one, *(char *const *)other);
}

static void free_entry(void *memory) {
    struct cached_image *entry = memory;
    cJSON_Delete(entry->platforms);
    free(entry->key);
    free(entry);
}

static void weigh(struct image_cache *cache, struct cached_image *entry) {
    cache->bytes -= entry->bytes;
    entry->bytes = sizeof *entry + strlen(entry->key);
    const cJSON *platform;
    cJSON_ArrayForEach (platform, entry->platforms)
        entry->bytes += platform_bytes(platform);
    cache->bytes += entry->bytes;
}

void image_cache_init(struct image_cache *cache) {
    *cache = (struct image_cache){0};
    TAILQ_INIT(&cache->by_use);
}

void image_cache_release(struct image_cache *cache) {
    tdestroy(cache->tree, free_entry);
    image_cache_init(cache);
}

struct cached_image *image_cache_find(struct image_cache *cache, const char *key) {
    struct cached_image **found = tfind(&key, &cache->tree, compare_keys);
    if (!found)
        return NULL;
    TAILQ_REMOVE(&cache->by_use, *found, link);
    TAILQ_INSERT_TAIL(&cache->by_use, *found, link);
    return *found;
}

struct cached_image *image_cache_add(struct image_cache *cache, const char *key) {
    struct cached_image *entry = image_cache_find(cache, key);
    if (entry || !(entry = calloc(1, sizeof *entry)))
        return entry;
    if (!(entry->key = strdup(key)) || !tsearch(entry, &cache->tree, compare_keys)) {
        free_entry(entry);
        return NULL;
    }
    TAILQ_INSERT_TAIL(&cache->by_use, entry, link);
    weigh(cache, entry);
    return entry;
}

static void keep_platforms(struct image_cache *cache, struct cached_image *entry, cJSON *platforms,
                           const char *digest) {
    cJSON_Delete(entry->platforms);
    entry->platforms = platforms;
    snprintf(entry->digest, sizeof entry->digest, "%s", digest);
    entry->facts = (struct image_facts){0};
    const cJSON *platform;
    cJSON_ArrayForEach (platform, platforms)
        if (entry->facts.platform_count < IMAGE_MAX_PLATFORMS)
            entry->facts.platforms[entry->facts.platform_count++] = platform_describe(platform);
    weigh(cache, entry);
}

/* Whether the failure says nothing of the image, nor of our right to it. */
static bool is_outage(enum lookup_outcome outcome) {
    return outcome == LOOKUP_UNREACHABLE || outcome == LOOKUP_TIMEOUT || outcome == LOOKUP_RATE_LIMITED ||
           outcome == LOOKUP_SERVER_ERROR;
}

void image_cache_record(struct image_cache *cache, struct cached_image *entry, const struct lookup_verdict *verdict,
                        cJSON *platforms, const char *digest, int64_t now) {
    bool is_success = verdict->outcome == LOOKUP_FOUND || verdict->outcome == LOOKUP_UNCHANGED;
    entry->ended = now;
    entry->verdict = *verdict;
    entry->failure.missing = is_success ? NULL : entry->verdict.sentence;
    if (is_success)
        entry->confirmed = now;
    if (verdict->outcome == LOOKUP_FOUND)
        keep_platforms(cache, entry, platforms, digest);
    else if (!is_success && !is_outage(verdict->outcome))
        keep_platforms(cache, entry, NULL, "");
}

const struct image_facts *cached_image_fallback(const struct cached_image *entry, enum image_naming naming,
                                                int64_t now) {
    bool will_do = entry && entry->platforms && naming != NAMED_BY_PULLED_TAG &&
                   now < entry->confirmed + OUTAGE_LIFE_SECONDS * SECOND;
    return will_do ? &entry->facts : NULL;
}

const struct image_facts *cached_image_answer(const struct cached_image *entry, enum image_naming naming, int64_t now) {
    static const int lives[] = {[NAMED_BY_DIGEST] = DIGEST_LIFE_SECONDS,
                                [NAMED_BY_TAG] = TAG_LIFE_SECONDS,
                                [NAMED_BY_PULLED_TAG] = PULLED_TAG_LIFE_SECONDS};
    if (entry && entry->platforms && now < entry->confirmed + lives[naming] * SECOND)
        return &entry->facts;
    if (entry && entry->failure.missing && now < entry->ended + FAILURE_LIFE_SECONDS * SECOND)
        return cached_image_fallback(entry, naming, now) ?: &entry->failure;
    return NULL;
}

void image_cache_trim(struct image_cache *cache) {
    struct cached_image *entry = TAILQ_FIRST(&cache->by_use), *next;
    for (; entry && cache->bytes > IMAGE_CACHE_MAX_BYTES; entry = next) {
        next = TAILQ_NEXT(entry, link);
        if (entry->lookup)
            continue;
        TAILQ_REMOVE(&cache->by_use, entry, link);
        tdelete(entry, &cache->tree, compare_keys);
        cache->bytes -= entry->bytes;
        free_entry(entry);
    }
}
