/* An app can be killed at any moment, and its memory goes with it. So its samples are also read unasked: soon again
 * while a window is open or the heap grows, and seldom otherwise. */
#include "agent/launcher/go/heap.h"

#include <sys/param.h>
#include <time.h>

#include "agent/core/writer.h"
#include "agent/launcher/go/buckets.h"
#include "agent/launcher/go/heap_switch.h"

#define SHORTEST_PAUSE_NS INT64_C(100000000)
#define LONGEST_PAUSE_NS INT64_C(2000000000)
enum { REST_PER_WORK = 1000, REST_PER_URGENT_WORK = 200 };
enum { IDLE_SHARE = 8 }; /* rest is the app's CPU time, and one part in this many of all time */
enum { GROWTH_SHARE = 8, LEAST_GROWTH = 4 << 20 };

static struct heap {
    struct heap_switch heap_switch;
    struct buckets_pass pass;
    clockid_t app_clock;
    bool is_readable;
    unsigned allowed, open;
    uint64_t most_live;
    int64_t pause, next_look, cost, rest_began; /* the last two are those of the last pass */
} heap;

void go_heap_start(struct app *app, const struct go_variables *variables, const struct go_layout *layout) {
    heap = (struct heap){
        .pass.list_at = variables->buckets + layout->bias, .pause = SHORTEST_PAUSE_NS, .allowed = UINT32_MAX};
    heap.is_readable = clock_getcpuclockid(app->pid, &heap.app_clock) == 0;
    heap_switch_examine(&heap.heap_switch, app, variables, layout);
    buckets_start(app->segment);
}

static void withdraw(struct app *app, const char *why) {
    app->segment->header.types &= ~PROFILE_MEMORY_TYPES;
    segment_report(app->segment, why);
}

/* False if there is none. While paused, the samples that there are keep the rate at which they were taken. */
static bool read_rate(struct app *app) {
    int64_t rate = HEAP_PERIOD_BYTES;
    if (!heap.heap_switch.is_ours && !app_read(app, heap.heap_switch.rate_at, &rate, sizeof rate))
        return false;
    if (rate <= 0) {
        withdraw(app, heap.heap_switch.why_off);
        return false;
    }
    heap.pass.rate = (uint64_t)rate;
    app->segment->header.types |= PROFILE_MEMORY_TYPES;
    return true;
}

static int64_t rest_clock(void) {
    return clock_now(heap.app_clock) + clock_now(CLOCK_MONOTONIC) / IDLE_SHARE;
}

static void read_samples(struct app *app) {
    int64_t before = clock_now(CLOCK_THREAD_CPUTIME_ID);
    struct buckets_result result = buckets_read(app, &heap.pass);
    heap.cost = clock_now(CLOCK_THREAD_CPUTIME_ID) - before;
    heap.rest_began = rest_clock();
    if (result.live_bytes > heap.most_live + MAX(heap.most_live / GROWTH_SHARE, LEAST_GROWTH)) {
        heap.most_live = result.live_bytes;
        heap.pause = SHORTEST_PAUSE_NS;
    }
    if (result.is_understood)
        return;
    heap.is_readable = false;
    heap_switch_set(&heap.heap_switch, app, false);
    withdraw(app, "there are no `heap` or `alloc` profiles, as this Go release keeps its samples in a form that "
                  "podprof does not know; upgrade podprof, or use podprof.dev/pprof-port");
}

static bool is_affordable(void) {
    bool is_urgent = heap.open || heap.pause < LONGEST_PAUSE_NS;
    return rest_clock() - heap.rest_began > heap.cost * (is_urgent ? REST_PER_URGENT_WORK : REST_PER_WORK);
}

void go_heap_allow(const struct app *app, unsigned allowed) {
    if (heap.is_readable && allowed != heap.allowed)
        heap_switch_set(&heap.heap_switch, app, allowed & PROFILE_MEMORY_TYPES);
    heap.allowed = allowed;
}

int64_t go_heap_attend(struct app *app, unsigned allowed, unsigned open, bool is_asked) {
    if (!heap.is_readable)
        return INT64_MAX;
    int64_t now = clock_now(CLOCK_MONOTONIC);
    if (!is_asked && now < heap.next_look)
        return heap.next_look - now;
    go_heap_allow(app, allowed);
    heap.pass.keeps_heap = allowed & PROFILE_BIT(PROFILE_HEAP);
    heap.pass.records_allocations = heap.open & PROFILE_BIT(PROFILE_ALLOC);
    bool has_changed = (open & PROFILE_MEMORY_TYPES) != heap.open;
    heap.open = open & PROFILE_MEMORY_TYPES;
    heap.pause = MIN(heap.pause * 5 / 4, LONGEST_PAUSE_NS);
    bool has_use = heap.pass.keeps_heap || heap.open;
    if (read_rate(app) && (has_changed || (has_use && is_affordable())))
        read_samples(app);
    int64_t pause = heap.open ? SHORTEST_PAUSE_NS : heap.pause;
    heap.next_look = now + pause;
    return pause;
}
