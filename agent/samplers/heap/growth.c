/* Keeps the count of each mapping's pages up to date, within a small share of the CPU, and finds the stacks that fill
 * an arena. A process that is killed leaves the last count behind, so the counting cannot be left to the sidecar. */
#include <sys/param.h>
#include <sys/resource.h>

#include "agent/core/capture.h"
#include "agent/core/sampler.h"
#include "agent/core/signals.h"
#include "agent/samplers/heap/live.h"

enum { MIB = 1 << 20 };
enum { CPU_TIME_PER_WORK = 4000, WORK_PER_MIB_GROWN_NS = 40000, MOST_CREDIT_NS = 2 * MILLISECOND };
enum { QUIET_NS = 1000 * MILLISECOND };
/* Growth of less than this, in about that much CPU time, has little to do with what the thread happens to be doing. */
enum { FAST_GROWTH = 4 * MIB, LATELY_NS = 100 * MILLISECOND };

/* A way round the ranges, which goes on where it could last afford to. */
struct lap {
    unsigned next;
    int64_t credit;
};

static struct pace {
    atomic_flag is_taken;
    struct lap quick, thorough;
    int64_t last;         /* the process's CPU time when credit was last given */
    int64_t thorough_due; /* by the monotonic clock */
    uint64_t growth_lately;
} pace = {.quick.credit = MOST_CREDIT_NS, .thorough.credit = MOST_CREDIT_NS};

static bool has_had_faults(struct thread *thread) {
    struct rusage usage = {0};
    system_call(SYS_getrusage, RUSAGE_THREAD, &usage);
    uint32_t before = thread->page_faults;
    thread->page_faults = (uint32_t)usage.ru_minflt;
    return thread->page_faults != before;
}

static void hand_over(uintptr_t start, const struct sample *interrupted) {
    struct sample sample = *interrupted;
    sample.leaf = frame_marker(MARKER_MMAP);
    struct stack *stack = &sample.thread->handler_stack;
    stack_capture(stack, &sample);
    heap_hand_mapping_over(start, stack->frames, stack->depth);
}

/* `filler` may be NULL. */
static void follow_growth(unsigned index, const struct sample *filler) {
    struct recounted found = heap_recount_mapping(index, RECOUNT_WHERE_IT_GROWS);
    pace.quick.credit += (int64_t)(found.growth * WORK_PER_MIB_GROWN_NS / MIB);
    pace.growth_lately += found.growth;
    if (!found.newly_filled || pace.growth_lately < FAST_GROWTH)
        return;
    TELL_SAMPLERS(hurry_ticks);
    if (filler)
        hand_over(found.newly_filled, filler);
}

static void recount(unsigned index, const struct sample *filler __attribute__((unused))) {
    heap_recount_mapping(index, RECOUNT_ALL);
}

static void go_round(struct lap *lap, void (*step)(unsigned, const struct sample *), const struct sample *filler) {
    if (lap->credit <= 0)
        return;
    int64_t cpu_time = agent_clock(CLOCK_THREAD_CPUTIME_ID), began = agent_clock(CLOCK_MONOTONIC);
    do
        step(lap->next++, filler);
    while (lap->next < range_count && agent_clock(CLOCK_MONOTONIC) - began < MIN(lap->credit, MOST_CREDIT_NS));
    lap->next = lap->next < range_count ? lap->next : 0;
    lap->credit -= agent_clock(CLOCK_THREAD_CPUTIME_ID) - cpu_time;
}

static void let_time_pass(void) {
    int64_t now = agent_clock(CLOCK_PROCESS_CPUTIME_ID), elapsed = MAX(now - pace.last, 0);
    pace.last = now;
    pace.quick.credit = MIN(pace.quick.credit + elapsed / CPU_TIME_PER_WORK, MOST_CREDIT_NS);
    pace.thorough.credit = MIN(pace.thorough.credit + elapsed / CPU_TIME_PER_WORK, MOST_CREDIT_NS);
    pace.growth_lately =
        pace.growth_lately * (LATELY_NS / MILLISECOND) / (uint64_t)((LATELY_NS + elapsed) / MILLISECOND);
}

/* Where it grows, if the thread has had page faults; and all of it, at most once a second. */
static void count_if_due(const struct sample *interrupted) {
    if (!heap_is_at_rest() || atomic_flag_test_and_set(&pace.is_taken))
        return;
    int64_t now = agent_clock(CLOCK_MONOTONIC_COARSE);
    bool is_growing = has_had_faults(thread_self);
    if (is_growing || now >= pace.thorough_due)
        let_time_pass();
    if (is_growing)
        go_round(&pace.quick, follow_growth, interrupted);
    if (now >= pace.thorough_due) {
        go_round(&pace.thorough, recount, NULL);
        pace.thorough_due = pace.thorough.next ? now : now + QUIET_NS;
    }
    atomic_flag_clear(&pace.is_taken);
}

/* A handler that jumps out of a wait must not find the heap's lock taken. */
static void do_chores(const struct sample *interrupted) {
    if (LIKELY(!ranges_exist()) || !thread_self)
        return;
    uint64_t mask = interrupted ? 0 : signals_set_mask(BLOCKABLE_SIGNALS);
    count_if_due(interrupted);
    if (!interrupted)
        signals_set_mask(mask);
}

static bool is_window_open(void) {
    return agent_open_types() & PROFILE_BIT(PROFILE_HEAP);
}

static void recount_all(void) {
    for (unsigned index = 0; index < range_count; index++)
        heap_recount_mapping(index, RECOUNT_ALL);
}

/* A process that has a helper has its count made anew for each snapshot. */
static int64_t look(struct segment *segment __attribute__((unused))) {
    static bool was_open;
    if (is_window_open() && !was_open)
        recount_all();
    was_open = is_window_open();
    return LOOK_NEVER;
}

static void exiting(void) {
    if (is_window_open())
        recount_all();
}

static void forked(void) {
    pace = (struct pace){.quick.credit = MOST_CREDIT_NS, .thorough.credit = MOST_CREDIT_NS};
}

static const struct sampler growth = {.forked = forked, .exiting = exiting, .chores = do_chores, .look = look};
REGISTER_SAMPLER(growth);
