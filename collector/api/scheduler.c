#include "collector/api/scheduler.h"

#include <search.h>
#include <string.h>
#include <sys/param.h>

#include "collector/api/messages.h"
#include "collector/api/rota.h"
#include "common/metrics.h"
#include "common/timer.h"

/* Spread out, so that a restarted collector does not meet all of its agents at once. */
enum { LONGEST_RETURN_SECONDS = 10 };

struct scheduler {
    struct event_base *loop;
    struct schedule schedule;
    void *queues_by_key; /* for tsearch */
    LIST_HEAD(, queue) queues;
    bool is_closed;
    unsigned waiting;
    uint64_t turns;
};

/* One deployment's waiting calls. */
struct queue {
    struct deployment deployment; /* first, for compare_keys */
    LIST_ENTRY(queue) link;
    struct scheduler *scheduler;
    struct rota rota;
    struct event *timer;
    unsigned waiting, waiting_at_turn;
};

struct poll {
    struct rota_waiter waiter; /* first, so that one pointer names both */
    struct queue *queue;
    struct http_exchange *exchange;
};

static int compare_keys(const void *left, const void *right) {
    return strcmp(((const struct deployment *)left)->key, ((const struct deployment *)right)->key);
}

static struct poll *first_poll(const struct queue *queue) {
    return (struct poll *)TAILQ_FIRST(&queue->rota.waiters);
}

static struct http_exchange *end_poll(struct poll *poll) {
    struct http_exchange *exchange = poll->exchange;
    rota_leave(&poll->queue->rota, &poll->waiter);
    poll->queue->waiting--;
    poll->queue->scheduler->waiting--;
    free(poll);
    return exchange;
}

static void send_backoff(struct http_exchange *exchange, unsigned seconds) {
    AUTO(buffer_release) struct buffer reply = {0};
    int status = api_write_backoff(&reply, seconds);
    http_reply_buffer(exchange, status, "application/json", &reply);
}

static void send_away(struct http_exchange *exchange) {
    send_backoff(exchange, 1 + arc4random_uniform(LONGEST_RETURN_SECONDS));
}

static void send_turn(struct queue *queue, struct http_exchange *exchange, enum api_type type) {
    struct upload profile = {.deployment = queue->deployment,
                             .type = type,
                             .start = clock_calendar(),
                             .duration = api_type_is_snapshot(type) ? 0 : queue->scheduler->schedule.window};
    api_name_profile(&profile);
    AUTO(buffer_release) struct buffer reply = {0};
    api_write_profile(&(struct json_writer){.out = &reply}, &profile, false);
    http_reply_buffer(exchange, 200, "application/json", &reply);
    queue->scheduler->turns++;
}

static void set_timer(struct queue *queue) {
    const struct schedule *schedule = &queue->scheduler->schedule;
    /* An empty queue outlives its next turns, or agents would get new first turns by leaving and coming back. */
    int64_t now = clock_steady(), wake = now + 2 * schedule->interval;
    if (first_poll(queue)) {
        int64_t due = rota_next_due(&queue->rota), expiry = first_poll(queue)->waiter.since + schedule->longest_wait;
        wake = due < expiry ? due : expiry;
    }
    timer_set(queue->timer, wake - now);
}

static void free_queue(struct queue *queue) {
    tdelete(queue, &queue->scheduler->queues_by_key, compare_keys);
    LIST_REMOVE(queue, link);
    timer_free(queue->timer);
    buffer_release(&queue->deployment.labels);
    free(queue);
}

static void on_timer(UNUSED evutil_socket_t fd, UNUSED short what, void *context) {
    struct queue *queue = context;
    if (!first_poll(queue)) {
        free_queue(queue);
        return;
    }
    int64_t now = clock_steady();
    enum api_type type;
    queue->waiting_at_turn = queue->waiting;
    for (struct rota_waiter *picked; (picked = rota_pick(&queue->rota, now, &type));)
        send_turn(queue, end_poll((struct poll *)picked), type);
    while (first_poll(queue) && now - first_poll(queue)->waiter.since >= queue->scheduler->schedule.longest_wait)
        send_backoff(end_poll(first_poll(queue)), 1);
    set_timer(queue);
}

static void on_abandoned(void *context) {
    struct queue *queue = ((struct poll *)context)->queue;
    end_poll(context);
    set_timer(queue);
}

static struct queue *find_queue(struct scheduler *scheduler, const struct deployment *deployment) {
    struct queue **known = tfind(deployment, &scheduler->queues_by_key, compare_keys);
    if (known)
        return *known;
    struct queue *queue = calloc(1, sizeof *queue);
    if (!queue)
        return NULL;
    queue->scheduler = scheduler;
    queue->deployment = *deployment;
    queue->deployment.labels = (struct buffer){0};
    rota_init(&queue->rota, scheduler->schedule.interval, clock_steady());
    LIST_INSERT_HEAD(&scheduler->queues, queue, link);
    if (buffer_append_text(&queue->deployment.labels, buffer_text(&deployment->labels)) &&
        (queue->timer = evtimer_new(scheduler->loop, on_timer, queue)) &&
        tsearch(queue, &scheduler->queues_by_key, compare_keys))
        return queue;
    free_queue(queue);
    return NULL;
}

bool scheduler_wait(struct scheduler *scheduler, struct http_exchange *exchange, const struct deployment *deployment,
                    unsigned types) {
    if (scheduler->is_closed) {
        send_away(exchange);
        return true;
    }
    AUTO(release_memory) struct poll *poll = malloc(sizeof *poll);
    struct queue *queue = poll ? find_queue(scheduler, deployment) : NULL;
    if (!queue)
        return false;
    *poll = (struct poll){.waiter.types = types, .queue = queue, .exchange = exchange};
    rota_join(&queue->rota, &poll->waiter, clock_steady());
    queue->waiting++;
    scheduler->waiting++;
    http_defer(exchange, on_abandoned, TAKE(poll));
    set_timer(queue);
    return true;
}

/* An agent that has just had a turn may not be waiting again yet. */
unsigned scheduler_count_agents(const struct scheduler *scheduler, const struct deployment *deployment) {
    struct queue **known = tfind(deployment, &scheduler->queues_by_key, compare_keys);
    return known ? MAX((*known)->waiting, (*known)->waiting_at_turn) : 0;
}

struct scheduler *scheduler_new(struct event_base *loop, struct schedule schedule) {
    struct scheduler *scheduler = malloc(sizeof *scheduler);
    if (scheduler)
        *scheduler = (struct scheduler){.loop = loop, .schedule = schedule};
    return scheduler;
}

void scheduler_close(struct scheduler *scheduler) {
    scheduler->is_closed = true;
    while (!LIST_EMPTY(&scheduler->queues)) {
        struct queue *queue = LIST_FIRST(&scheduler->queues);
        while (first_poll(queue))
            send_away(end_poll(first_poll(queue)));
        free_queue(queue);
    }
}

void scheduler_free(struct scheduler *scheduler) {
    if (scheduler)
        scheduler_close(scheduler);
    free(scheduler);
}

void scheduler_metrics(const struct scheduler *scheduler, struct buffer *out) {
    metrics_single(out, "podprof_collector_waiting_agents", "gauge", "CreateProfile calls that wait for a turn.",
                   scheduler->waiting);
    metrics_single(out, "podprof_collector_turns_total", "counter", "Profiles that agents were asked for.",
                   (double)scheduler->turns);
}
