#include "webhook/server/images/cache.h"

#include <search.h>
#include <string.h>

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
    cache->count++;
    weigh(cache, entry);
    return entry;
}

void image_cache_record(struct image_cache *cache, struct cached_image *entry, const struct lookup_verdict *verdict,
                        cJSON *platforms, const char *digest, int64_t now) {
    if (platforms) {
        cJSON_Delete(entry->platforms);
        entry->platforms = platforms;
        snprintf(entry->digest, sizeof entry->digest, "%s", digest);
        weigh(cache, entry);
    }
    entry->learned = now;
    entry->verdict = *verdict;
    struct image_facts *facts = &entry->facts;
    *facts = (struct image_facts){.missing = *verdict->sentence ? entry->verdict.sentence : NULL};
    const cJSON *platform;
    cJSON_ArrayForEach (platform, entry->platforms)
        if (!facts->missing && facts->platform_count < IMAGE_MAX_PLATFORMS)
            facts->platforms[facts->platform_count++] = platform_describe(platform);
}

void image_cache_trim(struct image_cache *cache) {
    struct cached_image *entry = TAILQ_FIRST(&cache->by_use), *next;
    for (; entry && cache->bytes > IMAGE_CACHE_MAX_BYTES; entry = next) {
        next = TAILQ_NEXT(entry, link);
        if (entry->lookup)
            continue;
        TAILQ_REMOVE(&cache->by_use, entry, link);
        tdelete(entry, &cache->tree, compare_keys);
        cache->count--;
        cache->bytes -= entry->bytes;
        free_entry(entry);
    }
}
