/* waiting_room.h: holds the reviews that wait for an image lookup, each until that ends or its deadline comes. */
#pragma once

#include <sys/queue.h>

#include "common/http/server.h"

/* A review counts as its body, and as no less than the least. So a namespace has 512 places of 768, which leaves the
 * server connections for everything else. */
enum {
    WAITING_MAX_BYTES = 12 << 20,
    WAITING_MAX_BYTES_FOR_NAMESPACE = 8 << 20,
    WAITING_LEAST_BYTES = 16 << 10,
};

/* Times are by clock_steady. */
struct pending_review {
    struct http_exchange *exchange;
    bool is_namespace_enabled;
    int64_t began, deadline;
};

/* Start from the first three members. */
struct waiting_room {
    struct event_base *loop;
    /* The review has left the room. This must answer it, or put it back. */
    void (*resume)(void *context, const struct pending_review *review);
    void *context;
    LIST_HEAD(, waiter) waiters;
    uint64_t waits; /* so far */
    int64_t closes; /* 0, or when the server stops */
};

/* Defers the exchange. False if there is no room. */
MUST_USE bool waiting_room_enter(struct waiting_room *room, const struct pending_review *review, const char *namespace,
                                 uint64_t lookup);
/* A lookup_ended; its context is the room. */
void waiting_room_wake(void *room, uint64_t lookup);
/* Brings every deadline forward to `when`, also of those who come later. */
void waiting_room_close(struct waiting_room *room, int64_t when);
