#include "agent/runtimes/shared/places.h"

#include <sys/mman.h>

#include "agent/core/agent.h"
#include "agent/core/room.h"
#include "agent/core/writer.h"
#include "agent/runtimes/shared/text.h"

enum { FEW = 4 * 1024, MANY = 124 * 1024, TRIES = 8 };
#define PLACE_MASK ((UINT64_C(1) << PLACE_BITS) - 1)
_Static_assert(NAMES_WORDS <= PLACE_MASK + 1, "a place fits its bits");

/* Two hash tables, end to end, so that most processes never touch the pages of the larger. An entry is a place under
 * the top bits of its key. */
LARGE_TABLE(_Atomic uint64_t, entries, FEW + MANY);
static _Atomic uint32_t entries_generation;

static bool has_key(uint64_t entry, uint64_t key) {
    return (entry ^ key) >> PLACE_BITS == 0;
}

/* A key's entry, or the free one where it belongs, or else one to overwrite. */
static _Atomic uint64_t *entry_for(uint64_t key) {
    _Atomic uint64_t *entry = NULL;
    for (unsigned try = 0; try < 2 * TRIES; try++) {
        entry = &entries[try < TRIES ? (key + try) % FEW : FEW + (key + try) % MANY];
        uint64_t found = atomic_load_explicit(entry, memory_order_relaxed);
        if (!found || has_key(found, key))
            break;
    }
    return entry;
}

/* A thread may still be working on the last segment, and the next may get an earlier one's address. */
static uint64_t key_in(const struct segment *segment, uint64_t key) {
    return hash_mix(hash_mix(key ^ (uintptr_t)segment) + agent_process.generation);
}

void places_forget(void) {
    const size_t bytes = (FEW + MANY) * sizeof *entries;
    if (system_call(SYS_madvise, entries, bytes, MADV_DONTNEED) != 0) /* locked by an mlockall past the hook */
        memset((void *)entries, 0, bytes);
    entries_generation = 0;
}

uint32_t place_recall(const struct segment *segment, uint64_t key) {
    key = key_in(segment, key);
    uint64_t found = atomic_load_explicit(entry_for(key), memory_order_acquire);
    return has_key(found, key) ? found & PLACE_MASK : 0;
}

uint32_t place_add(struct segment *segment, uint64_t key, const char *name, size_t name_length, const char *file,
                   size_t file_length) {
    uint32_t generation = agent_process.generation;
    if (entries_generation && entries_generation != generation)
        places_forget();
    entries_generation = generation;
    uint32_t place = segment_add_name(segment, name, name_length, file, file_length, 0);
    key = key_in(segment, key);
    if (place)
        atomic_store_explicit(entry_for(key), (key & ~PLACE_MASK) | place, memory_order_release);
    return place;
}

uint32_t place_of_name(struct segment *segment, const char *name, size_t name_length, const char *file,
                       size_t file_length) {
    uint64_t key = hash_bytes(name, name_length, hash_bytes(file, file_length, 0));
    uint32_t place = place_recall(segment, key);
    return place ? place : place_add(segment, key, name, name_length, file, file_length);
}
