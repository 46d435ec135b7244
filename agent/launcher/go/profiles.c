#include "agent/launcher/go/profiles.h"

#include <stdlib.h>
#include <sys/param.h>

#include "agent/core/writer.h"
#include "agent/launcher/go/batch.h"
#include "agent/launcher/go/heap.h"
#include "agent/launcher/go/labels.h"
#include "agent/launcher/go/roll_call.h"
#include "agent/launcher/go/stacks.h"
#include "agent/launcher/go/survey.h"
#include "agent/launcher/tracer.h"

#define SECOND INT64_C(1000000000)
#define LOOK_PERIOD (SECOND / 50)
#define FLUSH_PERIOD (SECOND / 10) /* what is held when the app ends is lost */
#define ROLL_CALL_PERIOD (SECOND / 4)
#define FIRST_WAIT_FOR_START (SECOND / 4000)
#define LONGEST_START (10 * SECOND)
enum { REST_PER_ROLL_CALL = 200 };

#define GOROUTINE_TYPES (SURVEY_TYPES | PROFILE_BIT(PROFILE_THREADS))
#define NO_GOROUTINE_TYPES "there are no `wall`, `threads` or `contention` profiles, and no labels, as "
#define UNKNOWN_RUNTIME "; it may be obfuscated, use plugins, or be of a Go release that podprof does not know"

static struct go_variables variables;
static struct go_layout layout;

static struct state {
    unsigned types;
    enum { UNEXAMINED, STARTING, RUNNING } phase;
    bool reads_heap;
    unsigned open; /* of GOROUTINE_TYPES */
    int64_t examined, last_look, last_flush, first_roll_call, next_roll_call;
} state;

/* A running goroutine's thread is stopped for its stack. */
static void set_open(unsigned open) {
    if (open && !state.open)
        tracer_begin();
    else if (!open && state.open)
        tracer_end();
    state.open = open;
}

void go_profiles_forget(void) {
    set_open(0);
    state = (struct state){0};
    labels_start(NULL);
    batch_forget();
}

void go_profiles_heed(const struct app *app, const struct control *control) {
    if (state.reads_heap)
        go_heap_allow(app, control->allowed & state.types);
}

unsigned go_profiles_examine(const struct app *app) {
    if (!app->go.bytes)
        return 0;
    go_variables_find(&app->go, &variables);
    if (variables.goroutines[0]) /* which also tell when the runtime has started */
        state.types = GOROUTINE_TYPES | (variables.sampling_rate && variables.buckets ? PROFILE_MEMORY_TYPES : 0);
    state.phase = STARTING;
    state.examined = clock_now(CLOCK_MONOTONIC);
    return state.types;
}

/* ---- The start ---- */

/* Says why any other of `wanted` is missing. */
static void offer(struct app *app, unsigned types, unsigned wanted) {
    app->segment->header.types = types | PROFILE_BIT(PROFILE_CPU);
    if (wanted & GOROUTINE_TYPES & ~types)
        segment_report(app->segment, NO_GOROUTINE_TYPES "its goroutines were not found" UNKNOWN_RUNTIME);
    if (wanted & PROFILE_MEMORY_TYPES & ~types)
        segment_report(app->segment, "there are no `heap` or `alloc` profiles, as its heap sampler was not "
                                     "found" UNKNOWN_RUNTIME);
}

static void start(struct app *app, unsigned wanted) {
    state.types &= PROFILE_MEMORY_TYPES | (layout.has_goroutines ? GOROUTINE_TYPES : 0);
    offer(app, state.types, wanted);
    if (state.types & wanted & PROFILE_BIT(PROFILE_CONTENTION) && !go_layout_has_reason(&layout, "sync.Mutex.Lock")) {
        state.types &= ~PROFILE_BIT(PROFILE_CONTENTION);
        offer(app, state.types, 0);
        segment_report(app->segment, "there is no `contention` profile, as its release of Go does not say which "
                                     "goroutines wait for a lock; build it with Go 1.20 or later");
    }
    state.reads_heap = state.types & wanted & PROFILE_MEMORY_TYPES;
    if (state.reads_heap)
        go_heap_start(app, &variables, &layout);
    if (layout.has_goroutines && !go_layout_is_tested(&layout))
        segment_report(app->segment, "its goroutine labels are not read, as podprof was not tested with its release of "
                                     "Go; use a Go from 1.20 on, and the latest podprof");
    labels_start(&layout);
    goroutines_start(&layout);
    stacks_start(&layout);
    state.phase = RUNNING;
}

/* The sooner it is seen, the less of the heap is missed. */
int64_t go_profiles_await_start(struct app *app, unsigned wanted) {
    if (state.phase != STARTING)
        return INT64_MAX;
    int64_t waited = clock_now(CLOCK_MONOTONIC) - state.examined;
    if (state.types && go_layout_read(app, &variables, &layout)) {
        start(app, wanted);
        return INT64_MAX;
    }
    if (!state.types || waited > LONGEST_START) /* it may only have been stopped, so the tries go on */
        offer(app, 0, wanted);
    return MAX(waited / 2, FIRST_WAIT_FOR_START);
}

/* ---- Goroutines ---- */

static void take_roll_call(struct app *app) {
    int64_t before = clock_now(CLOCK_THREAD_CPUTIME_ID);
    roll_call_take(app, &layout);
    int64_t rest = (clock_now(CLOCK_THREAD_CPUTIME_ID) - before) * REST_PER_ROLL_CALL;
    state.next_roll_call = clock_now(CLOCK_MONOTONIC) + MAX(rest, ROLL_CALL_PERIOD);
}

/* A snapshot's window stays open only under `podprof run`, which wants the last one before its own end or the app's. */
static bool is_roll_call_due(unsigned open, int64_t now) {
    bool was_open = state.open & PROFILE_BIT(PROFILE_THREADS), is_open = open & PROFILE_BIT(PROFILE_THREADS);
    if (!was_open)
        state.first_roll_call = now;
    if (is_open)
        return !was_open || now >= state.next_roll_call;
    return now - state.first_roll_call > 2 * ROLL_CALL_PERIOD;
}

static int64_t attend_to_goroutines(struct app *app, unsigned open) {
    int64_t now = clock_now(CLOCK_MONOTONIC), elapsed = now - state.last_look;
    unsigned before = state.open, changed = before ^ open;
    /* In a `cpu` window the looks go with its ticks, which keep their own time. */
    if (changed & SURVEY_TYPES || elapsed >= LOOK_PERIOD / 2) {
        if (before & SURVEY_TYPES)
            survey_look(app, &layout, before & SURVEY_TYPES, elapsed);
        state.last_look = now;
    }
    if (changed || now - state.last_flush >= FLUSH_PERIOD) {
        batch_flush(app->segment);
        state.last_flush = now;
    }
    bool wants_roll_call = is_roll_call_due(open, now);
    set_open(before | open);
    if (wants_roll_call)
        take_roll_call(app);
    set_open(open);
    if (changed & open & SURVEY_TYPES)
        survey_begin(app, &layout);
    if (open & SURVEY_TYPES) /* uneven steps cannot keep time with the app's own timers */
        return LOOK_PERIOD * 3 / 4 + random() % (LOOK_PERIOD / 2);
    return open ? state.next_roll_call - now : INT64_MAX;
}

int64_t go_profiles_attend(struct app *app, const struct control *control, bool is_asked) {
    int64_t to_next_try = go_profiles_await_start(app, control->wanted);
    if (state.phase != RUNNING)
        return to_next_try;
    unsigned allowed = control->allowed & state.types, open = control->open & allowed;
    int64_t to_next_heap = state.reads_heap ? go_heap_attend(app, allowed, open, is_asked) : INT64_MAX;
    int64_t to_next_look = attend_to_goroutines(app, open & GOROUTINE_TYPES);
    return MIN(to_next_heap, to_next_look);
}
