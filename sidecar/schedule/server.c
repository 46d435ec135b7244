/* Each container has a poller, which goes round: poll, take the turn that the poll ends with, wait, poll again. */
#include <errno.h>
#include <string.h>

#include "sidecar/schedule/schedule.h"
#include "sidecar/upload/backoff.h"

enum {
    POLL_TIMEOUT_SECONDS = 3600 + 60, /* the server's deadline is an hour */
    POLL_REPLY_MAX_BYTES = 64 * 1024,
    CONNECT_SECONDS = 10,
    MOST_POLLS_PER_RETRY_DELAY = 240,
};

struct poller {
    struct schedule_context *context;
    size_t container;
    struct event *timer; /* ends a wait; during a poll, it marks that the server is holding it */
    struct backoff backoff;
    enum cause cause;

    struct backend_call call;
    unsigned offered_types;
    char offered_language[32];
    int64_t started;
};

struct pollers {
    size_t count;
    struct poller each[];
};

static bool is_polling(const struct poller *poller) {
    return poller->call.http != NULL;
}

/* ---- The end of a poll ---- */

static void wait_after(struct poller *poller, const struct verdict *verdict) {
    if (verdict->action == ACTION_RETRY_NOW) {
        timer_set(poller->timer, 0);
        return;
    }
    health_report(poller->context->health, &poller->cause, &verdict->problem);
    bool only_told_to_wait = verdict->delay && !verdict->problem.cause;
    if (only_told_to_wait)
        backoff_reset(&poller->backoff);
    timer_set(poller->timer, verdict->delay ?: backoff_next(&poller->backoff));
}

static void take_turn(struct poller *poller, const struct turn *turn) {
    const struct schedule_context *context = poller->context;
    health_report(context->health, &poller->cause, NULL);
    backoff_reset(&poller->backoff);
    recorder_open(context->recorder, poller->container, turn, PROFILE_IS_EXPECTED);
    /* A server that hands out turns without pause must not keep the pod busy. */
    int64_t next_poll = poller->started + context->config->retry_delay / MOST_POLLS_PER_RETRY_DELAY;
    timer_set(poller->timer, next_poll - clock_steady());
}

/* A proxy that cuts a long wait short is no fault of the server's. */
static bool was_cut_for_idling(const struct poller *poller, const struct http_reply *reply) {
    bool was_cut = reply->status == 504 || reply->status == 408 || reply->error.code == ECONNRESET ||
                   reply->error.code == ETIMEDOUT;
    return was_cut && clock_steady() - poller->started >= poller->context->config->retry_delay;
}

static void on_reply(void *state, struct http_reply *reply) {
    struct poller *poller = state;
    const struct sidecar_config *config = poller->context->config;
    struct backend *backend = poller->context->backend;
    struct verdict verdict;
    backend_judge(backend, &poller->call, reply, &verdict);
    if (verdict.action == ACTION_DONE) {
        struct turn turn;
        struct error err;
        if (backend->operations->turns.read_turn(&reply->body, poller->offered_types, config->schedule.window, &turn,
                                                 &err)) {
            take_turn(poller, &turn);
            return;
        }
        verdict_of_garbage(&backend->origin, err.text, &verdict);
    }
    if (was_cut_for_idling(poller, reply)) {
        backoff_reset(&poller->backoff);
        timer_set(poller->timer, backoff_jitter(config->retry_delay / 4));
    } else {
        wait_after(poller, &verdict);
    }
}

/* ---- The start of a poll ---- */

static void start_poll(struct poller *poller, const struct offer *offer) {
    struct backend *backend = poller->context->backend;
    AUTO(buffer_release) struct buffer url = {0}, body = {0};
    backend->operations->turns.write_poll(&backend->origin, offer, &url, &body);
    const struct http_request request = {.url = url.data,
                                         .body = body.data,
                                         .body_size = body.length,
                                         .timeout = POLL_TIMEOUT_SECONDS * SECOND,
                                         .reply_limit = POLL_REPLY_MAX_BYTES};
    struct verdict verdict = {.action = ACTION_RETRY};
    if (url.failed || body.failed || !backend_send(backend, &request, on_reply, poller, &poller->call, &verdict)) {
        wait_after(poller, &verdict);
        return;
    }
    poller->offered_types = offer->types;
    snprintf(poller->offered_language, sizeof poller->offered_language, "%s", offer->language);
    poller->started = clock_steady();
    if (poller->cause)
        timer_set(poller->timer, CONNECT_SECONDS * SECOND + poller->context->config->retry_delay / 4);
}

static bool has_offered(const struct poller *poller, const struct offer *offer) {
    return offer->types == poller->offered_types && strcmp(offer->language, poller->offered_language) == 0;
}

static bool is_free_to_poll(const struct poller *poller) {
    bool is_waiting = evtimer_pending(poller->timer, NULL);
    return !is_polling(poller) && !is_waiting && !schedule_is_busy(poller->context, poller->container) &&
           backend_is_ready(poller->context->backend);
}

static void review_poller(struct poller *poller) {
    const struct schedule_context *context = poller->context;
    const struct offer offer = {.container = poller->container,
                                .language = profiler_language(context->profiler, poller->container),
                                .types = context->paused ? 0 : schedule_available_types(context, poller->container)};
    if (!profiler_is_settled(context->profiler, poller->container))
        return; /* a poll in the wrong language would make a deployment of its own, and use up quota */
    if (is_polling(poller) && !has_offered(poller, &offer)) {
        http_call_cancel(TAKE(poller->call.http));
        evtimer_del(poller->timer);
    }
    if (offer.types && is_free_to_poll(poller))
        start_poll(poller, &offer);
}

static void on_timer(evutil_socket_t fd UNUSED, short what UNUSED, void *state) {
    struct poller *poller = state;
    /* A turn may be an hour away. That the poll has not been refused is all the good news there is. */
    if (is_polling(poller))
        health_report(poller->context->health, &poller->cause, NULL);
    else
        schedule_review_soon(poller->context);
}

/* ---- The schedule ---- */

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

static void *start(struct schedule_context *context) {
    size_t count = context->config->container_count;
    struct pollers *pollers = calloc(1, sizeof *pollers + count * sizeof *pollers->each);
    if (!pollers)
        return NULL;
    pollers->count = count;
    for (size_t i = 0; i < count; i++) {
        struct poller *poller = &pollers->each[i];
        *poller = (struct poller){.context = context,
                                  .container = i,
                                  .timer = evtimer_new(context->loop, on_timer, poller),
                                  .backoff = backoff_for_polls(context->config->retry_delay)};
        if (!poller->timer) {
            stop(pollers);
            return NULL;
        }
    }
    return pollers;
}

const struct schedule schedule_server = {start, review, stop};
