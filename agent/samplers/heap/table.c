#include "agent/samplers/heap/table.h"

#include "agent/core/room.h"
#include "agent/samplers/heap/filter.h"

enum {
    NO_ENTRY = 0,
    MAX_ENTRIES = UINT16_MAX, /* 32 GiB of small objects */
    BUCKET_SHIFT = 16,
};

/* A bucket, or an entry's `next`. */
typedef _Atomic uint16_t entry_link;

LARGE_TABLE(entry_link, buckets, 1 << (32 - BUCKET_SHIFT));

struct entry {
    _Atomic uintptr_t address;
    struct holding holding; /* a free entry has no bytes */
    entry_link next;
    struct birth birth;
};
LARGE_TABLE(struct entry, entries, MAX_ENTRIES + 1);

static uint16_t entries_used, first_free;
static _Atomic uint32_t live_count;

static void set_live_count(uint32_t count) {
    atomic_store_explicit(&live_count, count, memory_order_relaxed);
}

uint32_t table_count(void) {
    return atomic_load_explicit(&live_count, memory_order_relaxed);
}

static entry_link *bucket_of(uintptr_t address) {
    return &buckets[heap_hash(address) >> BUCKET_SHIFT];
}

/* The link that leads to the address's entry, or NULL. Its steps are counted, as an edit can lead it in a circle. */
static inline entry_link *find_link(uintptr_t address) {
    entry_link *link = bucket_of(address);
    for (unsigned steps = 0; steps < MAX_ENTRIES; steps++) {
        unsigned index = *link;
        if (index == NO_ENTRY)
            break;
        if (entries[index].address == address)
            return link;
        link = &entries[index].next;
    }
    return NULL;
}

bool table_has(uintptr_t address) {
    return find_link(address) != NULL;
}

/* Whether a live sample has the same bit in the filter. Those that may are in neighbouring buckets. */
static bool shares_filter_bit(uintptr_t address) {
    unsigned shift = heap_filter_shift(heap_filter);
    uint32_t bit = heap_hash(address) >> shift;
    uint32_t first_hash = bit << shift, last_hash = first_hash + ((1U << shift) - 1);
    const entry_link *last = &buckets[last_hash >> BUCKET_SHIFT];
    for (const entry_link *bucket = &buckets[first_hash >> BUCKET_SHIFT]; bucket <= last; bucket++)
        for (unsigned index = *bucket; index != NO_ENTRY; index = entries[index].next)
            if (heap_hash(entries[index].address) >> shift == bit)
                return true;
    return false;
}

static void grow_filter_if_crowded(void) {
    uint8_t *larger = heap_filter_larger(entries_used);
    if (!larger)
        return;
    for (unsigned index = 1; index <= entries_used; index++)
        if (entries[index].holding.bytes)
            heap_filter_set(larger, entries[index].address, true);
    heap_filter = larger;
}

/* Takes the address's entry out of its bucket, and returns it; or NO_ENTRY. */
static uint16_t unlink_entry(uintptr_t address) {
    entry_link *link = find_link(address);
    if (!link)
        return NO_ENTRY;
    uint16_t index = *link;
    atomic_store_explicit(link, entries[index].next, memory_order_relaxed);
    heap_filter_set(heap_filter, address, shares_filter_bit(address));
    return index;
}

static void link_entry(uint16_t index, uintptr_t address) {
    atomic_store_explicit(&entries[index].address, address, memory_order_relaxed);
    atomic_store_explicit(&entries[index].next, *bucket_of(address), memory_order_relaxed);
    atomic_store_explicit(bucket_of(address), index, memory_order_release);
    heap_filter_set(heap_filter, address, true);
}

struct birth table_remove(uintptr_t address) {
    uint16_t index = unlink_entry(address);
    if (index == NO_ENTRY)
        return (struct birth){0};
    blocks_release(&entries[index].holding);
    atomic_store_explicit(&entries[index].next, first_free, memory_order_relaxed);
    first_free = index;
    set_live_count(table_count() - 1);
    return entries[index].birth;
}

bool table_move(uintptr_t from, uintptr_t to) {
    uint16_t index = unlink_entry(from);
    if (index == NO_ENTRY)
        return false;
    table_remove(to);
    link_entry(index, to);
    return true;
}

static uint16_t take_entry(void) {
    uint16_t index = first_free;
    if (index != NO_ENTRY) {
        first_free = entries[index].next;
        return index;
    }
    return entries_used < MAX_ENTRIES ? ++entries_used : NO_ENTRY;
}

void table_add(uintptr_t address, const struct weighed_stack *sample) {
    if (table_has(address))
        table_remove(address); /* its free went by a way that we do not see */
    uint16_t index = take_entry();
    if (index == NO_ENTRY) {
        agent_report("the heap profile is short of the truth: more than 65535 sampled allocations were live at once");
        return;
    }
    entries[index].holding = blocks_hold(sample);
    entries[index].birth = sample->birth;
    set_live_count(table_count() + 1);
    link_entry(index, address);
    grow_filter_if_crowded();
}

void table_empty(void) {
    heap_filter_empty();
    for (unsigned index = 1; index <= entries_used; index++)
        *bucket_of(entries[index].address) = NO_ENTRY;
    entries_used = 0;
    set_live_count(0);
    first_free = NO_ENTRY;
}
