/* kube_events.h: tells an object's owners something through an Event, which `kubectl describe` shows.
 * An Event's name follows from what it says. So replicas, and a program that has restarted, can each post it, and the
 * cluster keeps one until it expires, by default after an hour. The only right needed is `create` on `events`. */
#pragma once

#include "common/kube_api.h"

enum { KUBE_EVENT_MAX_MESSAGE_BYTES = 1024 };

/* An object in a namespace. `kubectl describe` shows only the Events that have its `uid`. */
struct kube_object {
    const char *api_version, *kind, *namespace, *name, *uid;
};

struct kube_event {
    struct kube_object about;
    const char *reporter; /* "podprof-webhook" */
    const char *reason;   /* in UpperCamelCase */
    const char *message;  /* cut to fit */
    const char *identity; /* NULL, or what stands for the message in the name, if its wording may vary */
    bool is_warning;
};

/* `now` is by clock_calendar. */
MUST_USE bool kube_event_append(struct buffer *out, const struct kube_event *event, int64_t now);
/* As kube_api_send. The event need last only for this call. Give the reply to kube_event_result. */
MUST_USE struct http_call *kube_event_post(struct kube_api *api, const struct kube_event *event, http_done *done,
                                           void *context, struct error *err);
/* True if the cluster has the Event, from this post or an earlier one. Otherwise `err` is as by kube_api_result. */
MUST_USE bool kube_event_result(const struct http_reply *reply, struct error *err);
