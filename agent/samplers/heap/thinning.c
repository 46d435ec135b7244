#include "agent/samplers/heap/thinning.h"

#include <sys/param.h>

#include "agent/core/link.h"
#include "agent/core/room.h"
#include "agent/core/runtime.h"
#include "agent/core/sampler.h"

enum {
    MOST_HALVINGS = 5,
    HEAVIEST_BYTES = HEAP_PERIOD_BYTES << MOST_HALVINGS, /* that thinning makes a sample */
    REST_PER_WORK = 1000,
    REST_PER_WORK_IN_WINDOW = 250,
    UNTHINNED_IN_WINDOW = 512, /* its first samples */
    LEAST_SHARE_OF_CORE = 64,  /* an app that uses less than one part in this many is allowed as much as that */

    UNSEEN_WORK_NS = 1000,       /* for each sample: its end, and the caches that it disturbs */
    LONGEST_WORK_NS = 50 * 1000, /* any longer, and it has met new code or lost the CPU */
    WORKS_AVERAGED = 16,

    SITE_BITS = 13,
    TIME_SHIFT = 28, /* a birth's time counts quarters of a second, or nearly */
    YOUNG_AGE = 8,
};

/* Threads share these with no lock. An update that is lost favours no sample over another. */
struct site {
    volatile uint8_t born, died_young; /* lately */
    /* Its samples come in groups, of which one each is kept. */
    volatile uint8_t group_size, left, chosen;
};
LARGE_TABLE(struct site, sites, 1 << SITE_BITS);

static struct link_object program;

static struct pace {
    _Atomic uint32_t samples, halvings, unthinned_left;
    bool was_in_window;
    volatile int64_t usual_work, between_samples;
    int64_t cpu_time, time; /* of the last review */
} pace;

/* ---- How much thinning is needed ---- */

static void review_pace(bool is_in_window) {
    int64_t cpu_time = agent_clock(CLOCK_PROCESS_CPUTIME_ID), time = agent_clock(CLOCK_MONOTONIC_COARSE);
    int64_t passed = MAX(cpu_time - pace.cpu_time, pace.time ? (time - pace.time) / LEAST_SHARE_OF_CORE : 0);
    pace.between_samples = passed / THINNING_REVIEW_SAMPLES;
    int64_t affordable = pace.between_samples / (is_in_window ? REST_PER_WORK_IN_WINDOW : REST_PER_WORK);
    int64_t work = pace.usual_work + UNSEEN_WORK_NS + runtime_now->heap_sample_ns;
    unsigned halvings = 0;
    while (halvings < MOST_HALVINGS && work >> halvings > affordable)
        halvings++;
    pace.halvings = halvings;
    pace.cpu_time = cpu_time;
    pace.time = time;
}

int64_t thinning_time_between_samples(void) {
    return pace.between_samples;
}

void thinning_note_work(int64_t work) {
    pace.usual_work += (MIN(work, LONGEST_WORK_NS) - pace.usual_work) / WORKS_AVERAGED;
}

static unsigned halvings_needed(void) {
    bool is_in_window = agent_open_types() & PROFILE_BIT(PROFILE_ALLOC);
    if (is_in_window != pace.was_in_window) {
        pace.was_in_window = is_in_window;
        pace.unthinned_left = is_in_window ? UNTHINNED_IN_WINDOW : 0;
    }
    if (++pace.samples % THINNING_REVIEW_SAMPLES == 0)
        review_pace(is_in_window);
    uint32_t unthinned = atomic_load_explicit(&pace.unthinned_left, memory_order_relaxed);
    if (!unthinned)
        return pace.halvings;
    pace.unthinned_left = unthinned - 1;
    return 0;
}

/* ---- Sites ---- */

/* A program's own wrapper of malloc has its callers among these words, whichever of them they are. */
__attribute__((no_sanitize("address"))) static uint64_t hash_near_callers(const struct registers *caller) {
    enum { WORDS = 12 };
    const struct stack_bounds *stack = &thread_self->bounds;
    if (!stack->proven || caller->sp < stack->proven || caller->sp + WORDS * sizeof(uintptr_t) > stack->top)
        return 0;
    uint64_t hash = 0;
    for (const any_word *word = (const any_word *)caller->sp; word < (const any_word *)caller->sp + WORDS; word++)
        if (link_holds(&program, (const void *)*word))
            hash = scramble(hash) + *word;
    return hash;
}

/* By the place of the call, the depth of the stack and the size. Sizes within a quarter or so count as one. */
static uint16_t site_of(const struct registers *caller, size_t size) {
    enum { KEPT_BITS = 3 };
    unsigned dropped_bits = 64 - KEPT_BITS - (unsigned)__builtin_clzll(size | 1U << KEPT_BITS);
    uint64_t hash = runtime_now->fingerprint ? runtime_now->fingerprint() : hash_near_callers(caller);
    hash = scramble(scramble(hash) + caller->pc);
    hash = scramble(hash + (thread_self->bounds.top - caller->sp));
    hash = scramble(hash ^ size >> dropped_bits << dropped_bits);
    return hash >> (64 - SITE_BITS) ?: 1;
}

static uint16_t time_now(void) {
    return (uint16_t)(agent_clock(CLOCK_MONOTONIC_COARSE) >> TIME_SHIFT);
}

static bool makes_garbage(const struct site *site) {
    bool are_deaths_seen = agent_control->allowed & PROFILE_BIT(PROFILE_HEAP);
    return site->born && (!are_deaths_seen || site->died_young * 2 >= site->born);
}

static void note_birth(struct site *site) {
    if (site->born == UINT8_MAX) {
        site->born /= 2;
        site->died_young /= 2;
    }
    site->born++;
}

void thinning_note_death(struct birth birth) {
    if (!birth.site || !agent_is_on() || (uint16_t)(time_now() - birth.time) > YOUNG_AGE)
        return;
    struct site *site = &sites[birth.site];
    if (site->died_young < site->born)
        site->died_young++;
}

static void begin_group(struct site *site, unsigned halvings, uint64_t bytes) {
    uint64_t most = (HEAVIEST_BYTES + bytes / 2) / bytes;
    uint64_t size = makes_garbage(site) ? MAX(MIN(most, 1U << halvings), 1) : 1;
    site->group_size = size;
    site->chosen = thread_random(thread_self) % size;
    site->left = size;
}

unsigned thinning_choose(const struct registers *caller, size_t size, uint64_t bytes, struct birth *birth) {
    *birth = (struct birth){0};
    unsigned halvings = halvings_needed();
    if (!halvings || !thread_self)
        return 1;
    uint16_t index = site_of(caller, size);
    struct site *site = &sites[index];
    if (!site->left)
        begin_group(site, halvings, bytes);
    bool is_far_larger = bytes * site->group_size > 2 * HEAVIEST_BYTES;
    if (is_far_larger && site->group_size > 1) /* the group was made for another site that shares its place */
        return 1;
    uint8_t left = MAX(site->left, 1) - 1;
    site->left = left;
    if (left != site->chosen)
        return 0;
    note_birth(site);
    *birth = (struct birth){index, time_now()};
    return site->group_size;
}

static void start(void) {
    link_program(&program);
}

static void forked(void) {
    pace = (struct pace){0};
}

static const struct sampler thinning = {.start = start, .forked = forked};
REGISTER_SAMPLER(thinning);
