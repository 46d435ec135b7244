#include "agent/runtimes/node/cache.h"

#include <string.h>

#include "agent/core/agent.h"

enum { ENTRIES = 1 << 14, NAME_SLOTS = 1 << 16, NAME_PROBES = 32, PLACE_BITS = 22 };

/* An entry is whole when check is the key XOR the value, so a torn one is a miss. */
static struct { _Atomic uint64_t check, value; } entries[ENTRIES];

/* Each holds a text's hash above its place. */
static _Atomic uint64_t names[NAME_SLOTS];
static _Atomic uint32_t names_generation;

bool v8_cache_get(uint64_t key, uint64_t *value) {
    *value = atomic_load_explicit(&entries[key % ENTRIES].value, memory_order_relaxed);
    return key && atomic_load_explicit(&entries[key % ENTRIES].check, memory_order_relaxed) == (key ^ *value);
}

void v8_cache_put(uint64_t key, uint64_t value) {
    if (!key)
        return;
    atomic_store_explicit(&entries[key % ENTRIES].value, value, memory_order_relaxed);
    atomic_store_explicit(&entries[key % ENTRIES].check, key ^ value, memory_order_relaxed);
}

static uint64_t fold_text(uint64_t key, const char *text, size_t length) {
    for (size_t at = 0; at < length; at += sizeof key) {
        uint64_t word = 0;
        memcpy(&word, text + at, length - at < sizeof word ? length - at : sizeof word);
        key = v8_key(key, word);
    }
    return v8_key(key, length);
}

static void follow_segment(void) {
    uint32_t generation = agent_process.generation, before = names_generation;
    if (before != generation && atomic_compare_exchange_strong(&names_generation, &before, generation) && before)
        for (size_t i = 0; i < NAME_SLOTS; i++)
            atomic_store_explicit(&names[i], 0, memory_order_relaxed);
}

uint32_t v8_name_place(struct segment *segment, const char *name, size_t name_length, const char *file,
                       size_t file_length) {
    follow_segment();
    uint64_t key = v8_key((uintptr_t)segment, agent_process.generation);
    key = fold_text(fold_text(key, name, name_length), file, file_length);
    for (size_t probe = 0; probe < NAME_PROBES; probe++) {
        _Atomic uint64_t *slot = &names[(key + probe) % NAME_SLOTS];
        uint64_t present = *slot;
        if (present >> PLACE_BITS == key >> PLACE_BITS)
            return present % (1 << PLACE_BITS);
        if (present)
            continue;
        uint32_t place = segment_add_name(segment, name, name_length, file, file_length, 0);
        if (place)
            atomic_compare_exchange_strong(slot, &present, key >> PLACE_BITS << PLACE_BITS | place);
        return place;
    }
    return 0;
}
