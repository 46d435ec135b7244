#include "webhook/server/waiting_room.h"

#include <string.h>
#include <sys/param.h>

#include "common/timer.h"

struct waiter {
    LIST_ENTRY(waiter) link;
    struct waiting_room *room;
    struct pending_review review;
    char namespace[64];
    uint64_t lookup;
    struct event *timer;
    bool is_woken;
};

static size_t weight_of(const struct pending_review *review) {
    return MAX(review->exchange->body_length, WAITING_LEAST_BYTES);
}

static bool has_room(const struct waiting_room *room, const struct pending_review *review, const char *namespace) {
    size_t total = weight_of(review), own = total;
    const struct waiter *other;
    LIST_FOREACH (other, &room->waiters, link) {
        total += weight_of(&other->review);
        own += strcmp(other->namespace, namespace) == 0 ? weight_of(&other->review) : 0;
    }
    return total <= WAITING_MAX_BYTES && own <= WAITING_MAX_BYTES_FOR_NAMESPACE;
}

static void leave(void *context) {
    struct waiter *waiter = context;
    LIST_REMOVE(waiter, link);
    timer_free(waiter->timer);
    free(waiter);
}

static void on_timer(UNUSED evutil_socket_t fd, UNUSED short what, void *context) {
    struct waiter *waiter = context;
    struct waiting_room *room = waiter->room;
    struct pending_review review = waiter->review;
    if (!waiter->is_woken)
        review.deadline = 0; /* libevent's clock is coarser than ours, and may be a little ahead */
    leave(waiter);
    room->resume(room->context, &review);
}

static void set_timer(struct waiter *waiter) {
    if (waiter->room->closes)
        waiter->review.deadline = MIN(waiter->review.deadline, waiter->room->closes);
    timer_set(waiter->timer, waiter->is_woken ? 0 : waiter->review.deadline - clock_steady());
}

bool waiting_room_enter(struct waiting_room *room, const struct pending_review *review, const char *namespace,
                        uint64_t lookup) {
    AUTO(release_memory) struct waiter *waiter = has_room(room, review, namespace) ? malloc(sizeof *waiter) : NULL;
    if (!waiter)
        return false;
    *waiter = (struct waiter){
        .room = room, .review = *review, .lookup = lookup, .timer = evtimer_new(room->loop, on_timer, waiter)};
    if (!waiter->timer)
        return false;
    snprintf(waiter->namespace, sizeof waiter->namespace, "%s", namespace);
    room->waits++;
    LIST_INSERT_HEAD(&room->waiters, waiter, link);
    set_timer(waiter);
    http_defer(review->exchange, leave, TAKE(waiter));
    return true;
}

void waiting_room_wake(void *room, uint64_t lookup) {
    struct waiter *waiter;
    LIST_FOREACH (waiter, &((struct waiting_room *)room)->waiters, link) {
        if (waiter->lookup != lookup)
            continue;
        waiter->is_woken = true;
        set_timer(waiter);
    }
}

void waiting_room_close(struct waiting_room *room, int64_t when) {
    room->closes = when;
    struct waiter *waiter;
    LIST_FOREACH (waiter, &room->waiters, link)
        set_timer(waiter);
}
