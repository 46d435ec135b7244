#include "agent/samplers/heap/live.h"

#include "agent/core/lock.h"
#include "agent/core/runtime.h"
#include "agent/core/sampler.h"
#include "agent/samplers/heap/filter.h"
#include "agent/samplers/heap/table.h"

static struct {
    struct lock lock;
    _Atomic uint32_t edits; /* odd during one */
    bool frozen;
    /* The tables are private, and point into the segment that they were filled for. */
    uint32_t generation;
    struct segment *segment;
} live;

void heap_freeze(void) {
    live.frozen = true;
}

static bool is_frozen(void) {
    return live.frozen || (runtime_now->is_ending && runtime_now->is_ending());
}

__attribute__((cold)) static void give_up(void) {
    heap_freeze();
    agent_set_types(0, PROFILE_BIT(PROFILE_HEAP));
    agent_report("there is no heap profile, because the app stopped a thread inside the agent; restart it for one");
}

__attribute__((cold)) static void start_afresh(struct segment *segment) {
    table_empty();
    ranges_empty();
    blocks_start(segment, HEAP_WORDS);
    live.generation = agent_process.generation;
    live.segment = segment;
}

static void count_edit(void) {
    atomic_store_explicit(&live.edits, atomic_load_explicit(&live.edits, memory_order_relaxed) + 1,
                          memory_order_release);
    atomic_thread_fence(memory_order_release);
}

static bool begin_edit_even_if_frozen(void) {
    struct segment *segment = agent_segment();
    if (!segment || !agent_is_on())
        return false;
    if (!lock_take(&live.lock)) {
        if (live.lock.abandoned)
            give_up();
        return false;
    }
    count_edit();
    if (live.generation != agent_process.generation || live.segment != segment)
        start_afresh(segment);
    return true;
}

static bool begin_edit(void) {
    return !is_frozen() && begin_edit_even_if_frozen();
}

static inline void end_edit(void) {
    count_edit();
    lock_release(&live.lock);
}

static bool is_kept(void) {
    return agent_control->allowed & PROFILE_BIT(PROFILE_HEAP);
}

uint32_t heap_live_count(void) {
    return table_count();
}

void heap_keep(const void *key, const struct weighed_stack *sample) {
    if (sample->bytes && is_kept() && begin_edit()) {
        table_add((uintptr_t)key, sample);
        end_edit();
    }
}

/* Most callers only share a bit of the filter with a sample, and must not queue for the lock. */
static bool is_surely_absent(uintptr_t address) {
    if (!agent_is_on())
        return true; /* and the table may be gone */
    uint32_t edits = live.edits;
    return !table_has(address) && edits % 2 == 0 && edits == live.edits;
}

void heap_forget(const void *key) {
    if (!is_surely_absent((uintptr_t)key) && begin_edit()) {
        thinning_note_death(table_remove((uintptr_t)key));
        end_edit();
    }
}

bool heap_change_key(const void *from, const void *to) {
    if (is_surely_absent((uintptr_t)from) || !begin_edit())
        return false;
    bool was_there = table_move((uintptr_t)from, (uintptr_t)to);
    end_edit();
    return was_there;
}

void heap_keep_mapping(const void *address, size_t size, enum mapping_kind kind, const struct weighed_stack *sample) {
    if (is_kept() && begin_edit()) {
        ranges_add((uintptr_t)address, size, kind, sample);
        end_edit();
    }
}

enum mapping_kind heap_forget_mappings(const void *address, size_t size) {
    if (!ranges_exist() || !begin_edit())
        return MAPPING_NONE;
    enum mapping_kind found = ranges_remove((uintptr_t)address, size);
    end_edit();
    return found;
}

struct recounted heap_recount_mapping(unsigned index, enum recount_manner manner) {
    if (!begin_edit_even_if_frozen())
        return (struct recounted){0};
    struct recounted found = ranges_recount(index, is_frozen() ? RECOUNT_UPWARDS : manner);
    end_edit();
    return found;
}

void heap_hand_mapping_over(uintptr_t start, const uint64_t *frames, unsigned depth) {
    if (begin_edit()) {
        ranges_hand_over(start, frames, depth);
        end_edit();
    }
}

bool heap_is_at_rest(void) {
    return live.lock.state == LOCK_FREE;
}

/* What the parent allocated is in the parent's profile. The tables empty at the first edit for the new segment. */
static void forked(void) {
    live.lock = (struct lock){0};
    live.edits = 0;
    live.frozen = false;
}

static const struct sampler live_heap = {.forked = forked, .stop = heap_filter_turn_off, .exiting = heap_freeze};
REGISTER_SAMPLER(live_heap);
