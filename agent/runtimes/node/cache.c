#include "agent/runtimes/node/cache.h"

#include "agent/core/room.h"
#include "agent/runtimes/shared/memo.h"

enum { CACHE_ENTRIES = 1 << 14 };

LARGE_TABLE(struct memo, cache, CACHE_ENTRIES);

bool v8_cache_get(uint64_t key, uint64_t *value) {
    return memo_get(&cache[key % CACHE_ENTRIES], key, value) && key;
}

void v8_cache_put(uint64_t key, uint64_t value) {
    if (key)
        memo_put(&cache[key % CACHE_ENTRIES], key, value);
}
