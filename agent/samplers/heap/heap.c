#include "agent/samplers/heap/heap.h"

#include <string.h>

#include "agent/core/link.h"
#include "agent/core/lock.h"
#include "agent/core/runtime.h"
#include "agent/samplers/heap/poisson.h"

enum {
    MAX_ENTRIES = UINT16_MAX, /* 32 GiB of small objects */
    MAX_MAPPINGS = 4096,
    MAX_IGNORED = 4,
    BUCKET_SHIFT = 16,
    BLOCK_STEP = 8, /* frames */
    BLOCK_HEADER_WORDS = sizeof(struct heap_block) / 8,
    NO_BLOCK = 0, /* a block is known by its place plus one */
};

__thread uint64_t heap_countdown;
static __thread bool has_drawn;
static _Atomic uint16_t buckets[1 << (32 - BUCKET_SHIFT)];

/* A share of a block: one allocation, or what is left of a mapping. */
struct holding {
    uint32_t block;
    uint64_t bytes;
};

/* The tables are private, and point into the segment that they were filled for. */
static struct {
    struct lock lock;
    _Atomic uint32_t edits; /* odd during one */
    uint32_t generation;
    struct segment *segment;
    bool frozen;
    uint16_t entries_used, free_entry;
    _Atomic unsigned mapping_count;
    uint32_t free_blocks[STACK_MAX_DEPTH / BLOCK_STEP + 1];
} live;

static struct entry {
    _Atomic uintptr_t address;
    struct holding holding;
    _Atomic uint16_t next;
} entries[MAX_ENTRIES + 1];

static struct mapping {
    uintptr_t start, end;
    struct holding holding;
} mappings[MAX_MAPPINGS];

static struct link_object ignored[MAX_IGNORED];
static _Atomic unsigned ignored_count;

/* ---- Blocks in the segment. All of these need the lock. ---- */

static struct heap_block *block_at(uint32_t block) {
    return (struct heap_block *)&live.segment->heap[block - 1];
}

static uint32_t take_block(unsigned depth) {
    unsigned size_class = depth ? (depth + BLOCK_STEP - 1) / BLOCK_STEP : 1;
    uint32_t block = live.free_blocks[size_class], used = live.segment->header.heap_used;
    if (block) {
        live.free_blocks[size_class] = (uint32_t)block_at(block)->checksum;
        return block;
    }
    uint32_t words = BLOCK_HEADER_WORDS + size_class * BLOCK_STEP;
    if (used > HEAP_WORDS - words)
        return NO_BLOCK;
    block_at(used + 1)->capacity = size_class * BLOCK_STEP;
    live.segment->header.heap_used = used + words;
    return used + 1;
}

static struct holding hold(uint64_t bytes, uint32_t objects, const uint64_t *frames, unsigned depth) {
    struct holding holding = {take_block(depth), bytes};
    if (holding.block == NO_BLOCK) {
        live.segment->header.heap_lost += bytes;
        return holding;
    }
    struct heap_block *block = block_at(holding.block);
    block->objects = objects;
    block->depth = depth;
    block->checksum = heap_checksum(frames, depth, objects);
    memcpy(block->frames, frames, depth * sizeof *frames);
    atomic_store_explicit(&block->bytes, bytes, memory_order_release);
    return holding;
}

static void release(struct holding *holding, uint64_t bytes) {
    holding->bytes -= bytes;
    if (holding->block == NO_BLOCK) {
        live.segment->header.heap_lost -= bytes;
        return;
    }
    struct heap_block *block = block_at(holding->block);
    uint64_t left = atomic_load_explicit(&block->bytes, memory_order_relaxed) - bytes;
    atomic_store_explicit(&block->bytes, left, memory_order_relaxed);
    if (bytes && !left) {
        uint32_t *list = &live.free_blocks[block->capacity / BLOCK_STEP % LENGTH_OF(live.free_blocks)];
        block->checksum = *list;
        *list = holding->block;
    }
}

/* ---- The tables ---- */

static _Atomic uint16_t *heap_bucket(uintptr_t address) {
    return &buckets[heap_hash(address) >> BUCKET_SHIFT];
}

/* Whether a live sample has the same bit in the filter. Those that may are in neighbouring buckets. */
static bool shares_filter_bit(uintptr_t address) {
    unsigned shift = heap_filter_shift(heap_filter);
    uint32_t first = heap_hash(address) >> shift << shift, last = first + ((1U << shift) - 1);
    for (uint32_t bucket = first >> BUCKET_SHIFT; bucket <= last >> BUCKET_SHIFT; bucket++)
        for (unsigned index = buckets[bucket]; index; index = entries[index].next)
            if (heap_hash(entries[index].address) >> shift == first >> shift)
                return true;
    return false;
}

static void grow_filter_if_crowded(void) {
    uint8_t *larger = heap_filter_larger(live.entries_used);
    if (!larger)
        return;
    for (unsigned index = 1; index <= live.entries_used; index++)
        if (entries[index].holding.bytes)
            heap_filter_set(larger, entries[index].address, true);
    heap_filter = larger;
}

static void empty_tables(void) {
    if (live.entries_used)
        heap_filter_empty();
    for (unsigned index = 1; index <= live.entries_used; index++)
        *heap_bucket(entries[index].address) = 0;
    memset(live.free_blocks, 0, sizeof live.free_blocks);
    live.entries_used = live.free_entry = 0;
    live.mapping_count = 0;
}

static void count_edit(void) {
    atomic_store_explicit(&live.edits, atomic_load_explicit(&live.edits, memory_order_relaxed) + 1,
                          memory_order_release);
    atomic_thread_fence(memory_order_release);
}

static bool begin_edit(void) {
    struct segment *segment = agent_process.segment;
    bool frozen = live.frozen || (runtime_now->is_ending && runtime_now->is_ending());
    if (!segment || frozen || !agent_is_on())
        return false;
    if (!lock_take(&live.lock)) {
        if (live.lock.abandoned) {
            heap_freeze();
            agent_set_types(0, PROFILE_BIT(PROFILE_HEAP));
            agent_report(
                "there is no heap profile, because the app stopped a thread inside the agent; restart it for one");
        }
        return false;
    }
    count_edit();
    if (live.generation != agent_process.generation || live.segment != segment) {
        empty_tables();
        live.generation = agent_process.generation;
        live.segment = segment;
    }
    return true;
}

static void end_edit(void) {
    count_edit();
    lock_release(&live.lock);
}

/* The link that leads to the address's entry, or NULL. Without the lock, only a hint. */
static _Atomic uint16_t *find_link(uintptr_t address) {
    _Atomic uint16_t *link = heap_bucket(address);
    for (unsigned steps = 0, index; (index = *link) && steps < MAX_ENTRIES; steps++) {
        if (entries[index].address == address)
            return link;
        link = &entries[index].next;
    }
    return NULL;
}

static void remove_entry(uintptr_t address) {
    _Atomic uint16_t *link = find_link(address);
    if (!link)
        return;
    uint16_t index = *link;
    release(&entries[index].holding, entries[index].holding.bytes);
    atomic_store_explicit(link, entries[index].next, memory_order_relaxed);
    atomic_store_explicit(&entries[index].next, live.free_entry, memory_order_relaxed);
    live.free_entry = index;
    heap_filter_set(heap_filter, address, shares_filter_bit(address));
}

static void add_entry(uintptr_t address, uint64_t bytes, uint32_t objects, const uint64_t *frames, unsigned depth) {
    remove_entry(address); /* its free went by a way that we do not see */
    uint16_t index = live.free_entry;
    if (index)
        live.free_entry = entries[index].next;
    else if (live.entries_used < MAX_ENTRIES)
        index = ++live.entries_used;
    if (!index) {
        agent_report("the heap profile is short of the truth: more than 65535 sampled allocations were live at once");
        return;
    }
    entries[index].holding = hold(bytes, objects, frames, depth);
    atomic_store_explicit(&entries[index].address, address, memory_order_relaxed);
    atomic_store_explicit(&entries[index].next, *heap_bucket(address), memory_order_relaxed);
    atomic_store_explicit(heap_bucket(address), index, memory_order_release);
    heap_filter_set(heap_filter, address, true);
    grow_filter_if_crowded();
}

void heap_forget(const void *address) {
    /* Most callers only share a bit with a sample, and must not queue for the lock. */
    uint32_t edits = live.edits;
    if (!find_link((uintptr_t)address) && edits % 2 == 0 && edits == live.edits)
        return;
    if (begin_edit()) {
        remove_entry((uintptr_t)address);
        end_edit();
    }
}

static bool keeps_live_heap(void) {
    return agent_control->allowed & PROFILE_BIT(PROFILE_HEAP);
}

void heap_keep(const void *key, uint64_t bytes, uint32_t objects, const uint64_t *frames, unsigned depth) {
    if (bytes && keeps_live_heap() && begin_edit()) {
        add_entry((uintptr_t)key, bytes, objects, frames, depth);
        end_edit();
    }
}

void heap_record(const void *key, uint64_t bytes, uint32_t objects, const uint64_t *frames, unsigned depth) {
    struct segment *segment = agent_process.segment;
    if (segment && agent_open_types() & PROFILE_BIT(PROFILE_ALLOC))
        segment_push(segment, (struct record){bytes, objects, 0, depth, RECORD_ALLOC, 0}, frames);
    if (key)
        heap_keep(key, bytes, objects, frames, depth);
}

/* ---- Sampling ---- */

uint64_t heap_estimate(uint64_t size) {
    return poisson_weight(size, HEAP_PERIOD_BYTES);
}

uint64_t heap_next_distance(struct thread *thread) {
    uint64_t random = thread ? thread_random(thread) : (uint64_t)agent_clock(CLOCK_MONOTONIC) * 0x9e3779b97f4a7c15U;
    return poisson_distance(random, HEAP_PERIOD_BYTES);
}

void heap_draw_countdown(struct thread *thread) {
    heap_countdown = heap_next_distance(thread);
    has_drawn = true;
}

static uint32_t objects_for(uint64_t bytes, size_t size) {
    return size ? (uint32_t)((bytes + size / 2) / size) : 1;
}

static bool is_wanted(const void *address) {
    bool is_sample = has_drawn; /* a thread that we did not see start has a countdown of 0 */
    heap_draw_countdown(thread_self);
    if (!address || !is_sample || !(keeps_live_heap() || agent_open_types() & PROFILE_BIT(PROFILE_ALLOC)))
        return false;
    agent_keep_in_touch();
    if (!agent_process.segment)
        agent_report("the heap profile lacks what was allocated before the sidecar answered");
    return true;
}

void heap_sample(const void *address, size_t size, struct registers caller) {
    if (!is_wanted(address))
        return;
    const struct stack *stack = stack_of_hook(RECORD_ALLOC, caller, 0);
    uint64_t bytes = heap_estimate(size), unknown = frame_marker(MARKER_TRUNCATED);
    heap_record(address, bytes, objects_for(bytes, size), stack ? stack->frames : &unknown, stack ? stack->depth : 1);
    if (stack)
        stack_done();
}

__attribute__((noinline)) void heap_sample_here(const void *address, size_t size) {
    heap_sample(address, size, REGISTERS_OF_CALLER());
}

/* ---- Mappings ---- */

void heap_sample_mapping(const void *address, size_t size, struct registers caller) {
    const struct stack *stack =
        is_wanted(address) ? stack_of_hook(RECORD_ALLOC, caller, frame_marker(MARKER_MMAP)) : NULL;
    if (!stack)
        return;
    uint64_t bytes = heap_estimate(size);
    heap_record(NULL, bytes, objects_for(bytes, size), stack->frames, stack->depth);
    if (keeps_live_heap() && begin_edit()) {
        if (live.mapping_count < MAX_MAPPINGS)
            mappings[live.mapping_count++] =
                (struct mapping){(uintptr_t)address, (uintptr_t)address + size,
                                 hold(bytes, objects_for(bytes, size), stack->frames, stack->depth)};
        else
            agent_report("the heap profile is short of the truth: more than 4096 sampled mappings were live at once");
        end_edit();
    }
    stack_done();
}

/* Splits off the part from `at` on, with its share of the bytes. */
static struct mapping split(struct mapping *mapping, uintptr_t at) {
    uint64_t pages = (mapping->end - mapping->start + PROBE_PAGE - 1) / PROBE_PAGE;
    uint64_t kept = at >= mapping->end ? mapping->holding.bytes
                                       : mapping->holding.bytes / pages * ((at - mapping->start) / PROBE_PAGE);
    struct mapping rest = {at, mapping->end, {mapping->holding.block, mapping->holding.bytes - kept}};
    mapping->end = at;
    mapping->holding.bytes = kept;
    return rest;
}

bool heap_forget_mappings(const void *address, size_t size) {
    if (!live.mapping_count || !begin_edit())
        return false;
    uintptr_t start = (uintptr_t)address, end = (start + size + PROBE_PAGE - 1) / PROBE_PAGE * PROBE_PAGE;
    bool found = false;
    for (unsigned index = live.mapping_count; index-- > 0;) {
        struct mapping *before = &mappings[index];
        if (before->start >= end || before->end <= start)
            continue;
        found = true;
        struct mapping gone = split(before, start > before->start ? start : before->start);
        struct mapping after = split(&gone, end < gone.end ? end : gone.end);
        release(&gone.holding, gone.holding.bytes);
        if (!before->holding.bytes)
            *before = mappings[--live.mapping_count];
        if (after.holding.bytes && live.mapping_count < MAX_MAPPINGS)
            mappings[live.mapping_count++] = after;
        else
            release(&after.holding, after.holding.bytes);
    }
    end_edit();
    return found;
}

void heap_ignore_mappings_from(const void *code) {
    if (ignored_count < MAX_IGNORED && link_object_at(code, &ignored[ignored_count]))
        ignored_count++;
}

bool heap_ignores_mappings_from(const void *code) {
    for (unsigned i = 0; i < ignored_count; i++)
        if ((uintptr_t)code >= ignored[i].low && (uintptr_t)code < ignored[i].high)
            return true;
    return false;
}

void heap_freeze(void) {
    live.frozen = true;
}

/* What the parent allocated is in the parent's profile. The tables empty at the first edit for the new segment. */
void heap_forked(void) {
    live.lock = (struct lock){0};
    live.edits = 0;
    live.frozen = false;
}
