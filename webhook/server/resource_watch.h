/* resource_watch.h: follows one kind of object in the cluster: lists it page by page, watches from there, and starts
 * over when the watch ends. It keeps no objects. */
#pragma once

#include "common/kube_api.h"

enum {
    WATCH_PAGE_ITEMS = 50,
    WATCH_PAGE_MAX_BYTES = 32 * 1024 * 1024,
    WATCH_EVENT_MAX_BYTES = 4 * 1024 * 1024,
    WATCH_SECONDS = 1800, /* so every object is seen again at least this often */
    WATCH_MAX_RETRY_SECONDS = 30,
    WATCH_ABSENT_SECONDS = 120, /* between looks for an optional resource */
};

enum watch_event { WATCH_LIST_BEGINS, WATCH_LISTED, WATCH_LIST_ENDS, WATCH_ADDED, WATCH_MODIFIED, WATCH_DELETED };

/* Set the first seven members, and leave the rest zero. */
struct resource_watch {
    const char *group_path; /* "/api/v1" */
    const char *resource;   /* "pods" */
    const char *selector;   /* of labels, or NULL */
    bool is_metadata_only;
    bool is_optional; /* a resource that is not installed counts as an empty list */
    /* `object` is NULL around a list. Returning false asks for a fresh list. */
    bool (*on_event)(void *context, enum watch_event event, const cJSON *object);
    void *context;

    bool has_tried;  /* the first list has ended, well or badly */
    bool is_current; /* a list has ended well, and nothing has failed since */

    struct kube_api *api;
    struct http_call *call;
    struct event *retry;
    struct buffer unfinished_line;
    unsigned failures;
};

MUST_USE bool resource_watch_start(struct resource_watch *watch, struct event_base *loop, struct kube_api *api,
                                   struct error *err);
/* The same in two steps. The second may be repeated, but not from `on_event`. */
MUST_USE bool resource_watch_prepare(struct resource_watch *watch, struct event_base *loop, struct kube_api *api,
                                     struct error *err);
void resource_watch_list_again(struct resource_watch *watch);
void resource_watch_stop(struct resource_watch *watch);
