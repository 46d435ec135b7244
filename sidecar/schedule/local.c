#include <sys/param.h>

#include "common/timer.h"
#include "sidecar/schedule/schedule.h"
#include "sidecar/upload/backoff.h"

struct rounds {
    struct delivery *delivery;
    struct event *timer;
    int64_t next_interval; /* when it begins */
    bool due;
    bool members[CONFIG_MAX_CONTAINERS]; /* those with a window of this round still open */
};

/* The offset is random each time, so that work with a period of its own is not always seen, or always missed. */
static void plan(struct rounds *rounds) {
    const struct schedule_config *schedule = &rounds->delivery->config->schedule;
    int64_t now = clock_steady(), slack = schedule->interval - schedule->window;
    int64_t begins = MAX(rounds->next_interval, now - slack); /* intervals that were missed are not made up */
    rounds->next_interval = begins + schedule->interval;
    timer_set(rounds->timer, begins + backoff_jitter(slack) - now);
}

static void on_due(evutil_socket_t fd UNUSED, short what UNUSED, void *context) {
    struct rounds *rounds = context;
    rounds->due = true;
    delivery_review_soon(rounds->delivery);
}

static void review(void *state) {
    struct rounds *rounds = state;
    struct delivery *delivery = rounds->delivery;
    bool recording = false;
    for (size_t i = 0; i < delivery->config->container_count; i++)
        recording |= rounds->members[i] &= recorder_is_busy(delivery->recorder, i);
    delivery->round_open = recording;
    if (recording)
        return;
    uploader_release(delivery->uploader);
    if (!rounds->due)
        return;
    rounds->due = false;
    for (size_t i = 0; i < delivery->config->container_count && !delivery->paused; i++) {
        if (recorder_is_busy(delivery->recorder, i))
            continue; /* with a Job's first window */
        recorder_open_all(delivery->recorder, i, delivery_types(delivery, i), delivery->config->schedule.window, true);
        delivery->round_open |= rounds->members[i] = recorder_is_busy(delivery->recorder, i);
    }
    plan(rounds);
}

static void stop(void *state) {
    struct rounds *rounds = state;
    timer_free(rounds->timer);
    free(rounds);
}

static void *start(struct delivery *delivery) {
    struct rounds *rounds = calloc(1, sizeof *rounds);
    if (!rounds || !(rounds->timer = evtimer_new(delivery->loop, on_due, rounds))) {
        free(rounds);
        return NULL;
    }
    rounds->delivery = delivery;
    rounds->next_interval = clock_steady();
    plan(rounds);
    return rounds;
}

const struct schedule schedule_local = {start, review, stop};
