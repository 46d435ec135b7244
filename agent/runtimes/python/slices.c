#include "agent/runtimes/python/slices.h"

#include <sys/param.h>

#include "contract/protocol.h"

#define MIB (UINT64_C(1) << 20)
#define HEAVIEST_LIVE_SLICE (2 * MIB)
#define HEAVIEST_SLICE_IN_WINDOW (3 * MIB)
#define CALM_FOR_EACH_HALVING (16 * MIB)
#define GROWTH_BYTES (2 * MIB) /* two arenas */
#define HEAP_LIMIT_NS (60 * INT64_C(1000000000))
/* Putting the hooks in makes the interpreter run cold code, so a slice should not be too short either. */
enum { MALLOCS_IN_SLICE = 8, MALLOCS_AFTER_ARENA = 2 };
enum { FEWEST_MALLOCS_BETWEEN_TIMERS = 8 * MALLOCS_IN_SLICE, MOST_HALVINGS_IN_WINDOW = 4, MOST_SURVIVORS = 16 };

static unsigned halvings_that_fit(uint64_t bytes, uint64_t heaviest) {
    unsigned halvings = 0;
    while (halvings < SLICES_MOST_HALVINGS && bytes <= heaviest >> (halvings + 1))
        halvings++;
    return halvings;
}

static uint32_t survivors(const struct slices *slices, uint32_t live) {
    return live > slices->live_at_start ? MIN(live - slices->live_at_start, slices->samples) : 0;
}

bool slices_are_overweight(const struct slices *slices, uint32_t live) {
    return slices->halvings && survivors(slices, live) >= MOST_SURVIVORS;
}

/* One survivor may be any temporary object. Whatever fills a new arena is taken to stay. */
static void judge_for_heap(struct slices *slices, const struct slice_facts *facts) {
    uint64_t sampled = (MAX(survivors(slices, facts->live), 1) - 1) * (uint64_t)HEAP_PERIOD_BYTES >> slices->halvings;
    uint64_t kept = slices->began_with_arena ? slices->bytes : MIN(slices->bytes, sampled);
    unsigned fitting = halvings_that_fit(kept, HEAVIEST_LIVE_SLICE);
    if (fitting < SLICES_MOST_HALVINGS && fitting <= slices->heap_limit) {
        slices->heap_limit = fitting;
        /* What a young process keeps is mostly its imports, which say little of what is to come. */
        slices->heap_limit_until = facts->now + MIN(facts->now - slices->born, HEAP_LIMIT_NS);
    }
}

static void limit_window(struct slices *slices, unsigned halvings) {
    slices->window_limit = halvings;
    slices->calm_bytes = 0;
}

static void judge_for_window(struct slices *slices) {
    unsigned fitting = MIN(halvings_that_fit(slices->bytes, HEAVIEST_SLICE_IN_WINDOW), MOST_HALVINGS_IN_WINDOW);
    slices->calm_bytes += slices->bytes << slices->halvings;
    if (fitting <= slices->window_limit)
        limit_window(slices, fitting);
    else if (slices->calm_bytes >= CALM_FOR_EACH_HALVING)
        limit_window(slices, slices->window_limit + 1);
}

static void learn(struct slices *slices, enum cut cut, const struct slice_facts *facts) {
    slices->born = slices->born ?: facts->now;
    if (facts->now >= slices->heap_limit_until)
        slices->heap_limit = SLICES_MOST_HALVINGS;
    if (slices->weight) {
        judge_for_heap(slices, facts);
        judge_for_window(slices);
        slices->growth_left -= MIN(slices->growth_left, slices->bytes);
    }
    if (cut == CUT_BY_ARENA || cut == CUT_BY_SURVIVORS)
        slices->growth_left = GROWTH_BYTES;
    int64_t mallocs = slices->mallocs_since_timer + slices->mallocs_planned - 1 - (int64_t)slices->mallocs_left;
    bool are_cuts_rare = cut == CUT_BY_TIMER && mallocs < FEWEST_MALLOCS_BETWEEN_TIMERS;
    if (are_cuts_rare || facts->is_in_window != slices->was_in_window)
        limit_window(slices, 0);
    slices->mallocs_since_timer = cut == CUT_BY_TIMER ? 0 : MIN(mallocs, FEWEST_MALLOCS_BETWEEN_TIMERS);
    slices->has_timer |= cut == CUT_BY_TIMER;
    slices->was_in_window = facts->is_in_window;
}

static unsigned halvings_allowed(const struct slices *slices) {
    if (slices->growth_left || !slices->has_timer)
        return 0;
    return slices->was_in_window ? MIN(slices->heap_limit, slices->window_limit) : slices->heap_limit;
}

/* Tosses the coins of the coming slices until one says on. */
static int64_t slices_to_skip(unsigned halvings, uint64_t random) {
    int64_t skipped = 0;
    for (; halvings && random >> (64 - halvings); skipped++)
        random = random * 6364136223846793005U + 1442695040888963407U;
    return skipped;
}

void slices_cut(struct slices *slices, enum cut cut, const struct slice_facts *facts) {
    if (cut == CUT_BY_MALLOC && !slices_are_out_of_mallocs(slices))
        return; /* another cut has come first */
    bool was_tossed_for = !slices->weight && cut == CUT_BY_MALLOC && slices->mallocs_planned;
    learn(slices, cut, facts);
    int64_t skipped = 0;
    if (!was_tossed_for) {
        slices->halvings = halvings_allowed(slices);
        skipped = slices_to_skip(slices->halvings, facts->random);
    }
    slices->weight = skipped ? 0 : 1U << slices->halvings;
    slices->mallocs_planned = cut == CUT_BY_ARENA ? MALLOCS_AFTER_ARENA : MAX(skipped, 1) * MALLOCS_IN_SLICE;
    slices->mallocs_left = (uint64_t)slices->mallocs_planned - 1;
    slices->began_with_arena = cut == CUT_BY_ARENA;
    slices->live_at_start = facts->live;
    slices->samples = 0;
    slices->bytes = 0;
}
