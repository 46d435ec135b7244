/* A round is one window for every container and type, opened together and uploaded together. */
#include <sys/param.h>

#include "sidecar/schedule/schedule.h"
#include "sidecar/upload/backoff.h"

struct rounds {
    struct schedule_context *context;
    struct event *timer;
    int64_t next_interval; /* when it begins */
    bool due;
    bool members[SIDECAR_MAX_CONTAINERS]; /* those with a window of this round still open */
};

/* The offset is random each time, so that work with a period of its own is not always seen, or always missed. */
static void plan(struct rounds *rounds) {
    const struct schedule_config *schedule = &rounds->context->config->schedule;
    int64_t now = clock_steady(), slack = schedule->interval - schedule->window;
    int64_t begins = MAX(rounds->next_interval, now - slack); /* intervals that were missed are not made up */
    rounds->next_interval = begins + schedule->interval;
    timer_set(rounds->timer, begins + backoff_jitter(slack) - now);
}

static void on_due(evutil_socket_t fd UNUSED, short what UNUSED, void *state) {
    struct rounds *rounds = state;
    rounds->due = true;
    schedule_review_soon(rounds->context);
}

/* Lets go of the members whose windows have closed. True while any is left. */
static bool round_goes_on(struct rounds *rounds) {
    bool any = false;
    for (size_t i = 0; i < rounds->context->config->container_count; i++) {
        if (!schedule_is_busy(rounds->context, i))
            rounds->members[i] = false;
        any |= rounds->members[i];
    }
    return any;
}

static void open_round(struct rounds *rounds) {
    const struct schedule_context *context = rounds->context;
    const struct schedule_config *schedule = &context->config->schedule;
    double scale = (double)schedule->interval / (double)schedule->window;
    for (size_t i = 0; i < context->config->container_count; i++) {
        if (schedule_is_busy(context, i))
            continue; /* with a Job's first window */
        recorder_open_all(context->recorder, i, schedule_available_types(context, i), schedule->window, scale,
                          PROFILE_IS_EXPECTED);
        rounds->members[i] = true;
    }
}

static void review(void *state) {
    struct rounds *rounds = state;
    struct schedule_context *context = rounds->context;
    if (round_goes_on(rounds))
        return;
    uploader_release(context->uploader); /* now, because the next round may hold the uploads at once */
    if (rounds->due) {
        rounds->due = false;
        if (!context->paused)
            open_round(rounds);
        plan(rounds);
    }
    context->holds_uploads = round_goes_on(rounds);
}

static void stop(void *state) {
    struct rounds *rounds = state;
    timer_free(rounds->timer);
    free(rounds);
}

static void *start(struct schedule_context *context) {
    struct rounds *rounds = malloc(sizeof *rounds);
    if (!rounds)
        return NULL;
    *rounds = (struct rounds){
        .context = context, .timer = evtimer_new(context->loop, on_due, rounds), .next_interval = clock_steady()};
    if (!rounds->timer) {
        free(rounds);
        return NULL;
    }
    plan(rounds);
    return rounds;
}

const struct schedule schedule_local = {start, review, stop};
