#include <string.h>

#include "common/timer.h"
#include "sidecar/schedule/schedule.h"
#include "sidecar/upload/backoff.h"

enum { POLL_TIMEOUT_SECONDS = 3600 + 60, POLL_REPLY_MAX_BYTES = 64 * 1024 }; /* the server's deadline is an hour */

struct poller {
    struct delivery *delivery;
    size_t container;
    struct event *timer; /* ends a wait; during a poll, it marks that the server is holding it */
    struct backoff backoff;
    enum cause cause;

    struct backend_call call;
    unsigned offered_types;
    char language[32];
    int64_t started;
};

struct pollers {
    size_t count;
    struct poller each[];
};

static void wait_after(struct poller *poller, const struct verdict *verdict) {
    if (verdict->action == ACTION_RETRY_NOW) {
        timer_set(poller->timer, 0);
        return;
    }
    health_report(&poller->delivery->health, &poller->cause, &verdict->problem);
    if (verdict->delay && !verdict->problem.cause)
        poller->backoff.ceiling = 0;
    timer_set(poller->timer, verdict->delay ?: backoff_next(&poller->backoff));
}

static void take_turn(struct poller *poller, const struct turn *turn) {
    struct delivery *delivery = poller->delivery;
    health_report(&delivery->health, &poller->cause, NULL);
    poller->backoff.ceiling = 0;
    recorder_open(delivery->recorder, poller->container, turn, true);
    /* A server that hands out turns without pause must not keep the pod busy. */
    timer_set(poller->timer, poller->started + delivery->config->retry_delay / 240 - clock_steady());
}

static void on_reply(void *context, struct http_reply *reply) {
    struct poller *poller = context;
    struct delivery *delivery = poller->delivery;
    struct verdict verdict;
    backend_judge(&delivery->backend, &poller->call, reply, &verdict);
    if (verdict.action == ACTION_DONE) {
        struct turn turn;
        struct error err;
        if (cloud_api_read_turn(&reply->body, poller->offered_types, delivery->config->schedule.window, &turn, &err)) {
            take_turn(poller, &turn);
            return;
        }
        verdict_of_garbage(&delivery->backend.origin, err.text, &verdict);
    }
    /* A proxy that cuts a long wait short is no fault of the server's. */
    bool cut = reply->status == 504 || reply->status == 408 || reply->error.code == ECONNRESET ||
               reply->error.code == ETIMEDOUT;
    if (cut && clock_steady() - poller->started >= delivery->config->retry_delay) {
        poller->backoff.ceiling = 0;
        timer_set(poller->timer, backoff_jitter(delivery->config->retry_delay / 4));
    } else {
        wait_after(poller, &verdict);
    }
}

static void start_poll(struct poller *poller, unsigned types, const char *language) {
    struct delivery *delivery = poller->delivery;
    AUTO(buffer_release) struct buffer url = {0}, body = {0};
    cloud_api_create(&delivery->backend.origin, poller->container, language, types, &url, &body);
    const struct http_request request = {.url = url.data,
                                         .body = body.data,
                                         .body_size = body.length,
                                         .timeout = POLL_TIMEOUT_SECONDS * SECOND,
                                         .reply_limit = POLL_REPLY_MAX_BYTES};
    struct verdict verdict = {.action = ACTION_RETRY};
    if (url.failed || body.failed ||
        !backend_send(&delivery->backend, &request, on_reply, poller, &poller->call, &verdict)) {
        wait_after(poller, &verdict);
        return;
    }
    poller->offered_types = types;
    snprintf(poller->language, sizeof poller->language, "%s", language);
    poller->started = clock_steady();
    if (poller->cause)
        timer_set(poller->timer, delivery->config->retry_delay / 4 + 10 * SECOND); /* past the time to connect */
}

static void review_poller(struct poller *poller) {
    struct delivery *delivery = poller->delivery;
    unsigned types = delivery->paused ? 0 : delivery_types(delivery, poller->container);
    const char *language = profiler_language(delivery->profiler, poller->container);
    if (!profiler_is_settled(delivery->profiler, poller->container))
        return; /* a poll in the wrong language would make a deployment of its own, and use up quota */
    if (poller->call.http && (types != poller->offered_types || strcmp(language, poller->language) != 0)) {
        http_call_cancel(TAKE(poller->call.http));
        evtimer_del(poller->timer);
    }
    if (types && !poller->call.http && !evtimer_pending(poller->timer, NULL) &&
        !recorder_is_busy(delivery->recorder, poller->container) && backend_is_ready(&delivery->backend))
        start_poll(poller, types, language);
}

static void on_timer(evutil_socket_t fd UNUSED, short what UNUSED, void *context) {
    struct poller *poller = context;
    /* A turn may be an hour away. That the poll has not been refused is all the good news there is. */
    if (poller->call.http)
        health_report(&poller->delivery->health, &poller->cause, NULL);
    else
        delivery_review_soon(poller->delivery);
}

static void review(void *state) {
    struct pollers *pollers = state;
    for (size_t i = 0; i < pollers->count; i++)
        review_poller(&pollers->each[i]);
}

static void stop(void *state) {
    struct pollers *pollers = state;
    for (size_t i = 0; i < pollers->count; i++) {
        http_call_cancel(pollers->each[i].call.http);
        timer_free(pollers->each[i].timer);
    }
    free(pollers);
}

static void *start(struct delivery *delivery) {
    size_t count = delivery->config->container_count;
    struct pollers *pollers = calloc(1, sizeof *pollers + count * sizeof *pollers->each);
    while (pollers && pollers->count < count) {
        struct poller *poller = &pollers->each[pollers->count];
        *poller = (struct poller){.delivery = delivery,
                                  .container = pollers->count++,
                                  .timer = evtimer_new(delivery->loop, on_timer, poller),
                                  .backoff = backoff_for_polls(delivery->config->retry_delay)};
        if (!poller->timer)
            stop(TAKE(pollers));
    }
    return pollers;
}

const struct schedule schedule_server = {start, review, stop};
