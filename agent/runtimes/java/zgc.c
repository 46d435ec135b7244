#include "agent/runtimes/java/zgc.h"

#include "agent/arch/java_frames.h"
#include "agent/core/thread.h"

enum { GRANULE_SHIFT = 21, MAX_HEAP_RECORD_BYTES = 64 * 1024, MAX_COLLISIONS = 1024 };
enum generation { YOUNG, OLD, GENERATIONS };

/* Java 21 to 23 also have the older ZGC, with one generation. */
static bool is_generational;
static const struct java_z_layout *z;
static uintptr_t tables[GENERATIONS];

static uintptr_t global(uintptr_t field) {
    return word_at(word_at(word_at(z->globals) + field));
}

bool java_z_learn(void) {
    is_generational = java_layout.version >= 24 || java_flag_is_set("ZGenerational");
    z = is_generational ? &java_layout.z : &java_layout.old_z;
    return z->globals != ABSENT && z->stale_colours != ABSENT;
}

uintptr_t java_z_address(uintptr_t reference) {
    return is_generational ? java_without_colour(reference) : reference;
}

bool java_z_is_stale(uintptr_t reference) {
    return reference & global(z->stale_colours);
}

uint64_t java_z_phase(void) {
    return scramble(global(z->stale_colours)) >> 32;
}

/* ---- Finding the tables ---- */

struct granule_map {
    uintptr_t length, entries;
};

/* The generations are not exported. They lie in the heap's record, and each begins like this. */
struct generation_record {
    uint8_t id;
    uintptr_t page_allocator, page_table;
    struct granule_map forwarding;
};

static bool find_generations(struct prober *prober, uintptr_t heap) {
    struct generation_record record;
    for (uintptr_t at = heap; at < heap + MAX_HEAP_RECORD_BYTES && memory_read(prober, at, &record, sizeof record);
         at += WORD) {
        if (record.page_allocator == heap + z->page_allocator && record.page_table == heap + z->page_table &&
            record.forwarding.length && record.id < GENERATIONS)
            tables[record.id] = record.forwarding.entries;
        if (tables[YOUNG] && tables[OLD])
            return true;
    }
    return false;
}

bool java_z_find_forwarding(void) {
    const uintptr_t needed[] = {z->heap,       z->offset_mask, z->moved_colours, z->page_start,
                                z->page_shift, z->page_moves,  z->page_bytes};
    for (size_t i = 0; i < LENGTH_OF(needed); i++)
        if (needed[i] == ABSENT)
            return false;
    struct prober prober = {0};
    uintptr_t heap = word_at(java_layout.collected_heap) + z->heap;
    if (is_generational)
        return z->page_allocator != ABSENT && z->page_table != ABSENT && find_generations(&prober, heap);
    if (z->forwarding_table != ABSENT)
        tables[OLD] = peek_word(&prober, heap + z->forwarding_table + offsetof(struct granule_map, entries));
    return tables[OLD];
}

/* ---- Looking an object up ---- */

static uintptr_t forwarding_in(struct prober *prober, enum generation generation, uintptr_t offset) {
    return peek_word(prober, tables[generation] + (offset >> GRANULE_SHIFT) * WORD);
}

/* One of four bits is the good colour. A young collection swaps it within its pair, and an old one swaps the pairs. */
static uintptr_t forwarding_for(struct prober *prober, uintptr_t reference, uintptr_t offset) {
    enum { COLOURS = 0xf000, LOW_PAIR = 0x3000, FIRST_OF_PAIRS = 0x5000, ONLY_IN_OLD_FIELDS = 0x30 };
    if (!is_generational)
        return forwarding_in(prober, OLD, offset);
    uintptr_t good = COLOURS & ~global(z->stale_colours);
    bool missed_old = !(reference & LOW_PAIR) != !(good & LOW_PAIR);
    bool missed_young = !(reference & FIRST_OF_PAIRS) != !(good & FIRST_OF_PAIRS);
    if (!missed_old)
        return forwarding_in(prober, YOUNG, offset);
    bool may_be_young = missed_young && (reference & ONLY_IN_OLD_FIELDS) != ONLY_IN_OLD_FIELDS;
    uintptr_t young = may_be_young ? forwarding_in(prober, YOUNG, offset) : 0;
    return young ? young : forwarding_in(prober, OLD, offset);
}

/* Thomas Wang's, which is the one that ZGC fills its tables by. */
static uint32_t hash_of(uint32_t key) {
    key = ~key + (key << 15);
    key ^= key >> 12;
    key *= 5;
    key ^= key >> 4;
    key *= 2057;
    return key ^ key >> 16;
}

/* An object that has no entry has not been moved yet. */
static uintptr_t new_offset(struct prober *prober, uintptr_t forwarding, uintptr_t offset) {
    union {
        struct {
            uint64_t is_used : 1, new_offset : 45, old_index : 18;
        };
        uint64_t word;
    } move;
    uintptr_t index =
        (offset - peek_word(prober, forwarding + z->page_start)) >> peek_word(prober, forwarding + z->page_shift) % 64;
    uintptr_t mask = peek_word(prober, forwarding + z->page_moves) - 1, slot = hash_of((uint32_t)index);
    for (unsigned tries = 0; tries < MAX_COLLISIONS; tries++, slot++) {
        move.word = peek_word(prober, forwarding + z->page_bytes + (slot & mask) * WORD);
        if (!move.is_used)
            break;
        if (move.old_index == index)
            return move.new_offset;
    }
    return offset;
}

uintptr_t java_z_follow(struct prober *prober, uintptr_t reference) {
    uintptr_t address = java_z_address(reference);
    if (!address || !(reference & global(z->moved_colours)))
        return address;
    uintptr_t offset = address & global(z->offset_mask), forwarding = forwarding_for(prober, reference, offset);
    return forwarding ? address - offset + new_offset(prober, forwarding, offset) : address;
}
