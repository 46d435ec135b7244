/* operations.h: what a back end is. The back end NAME is a row in contract/backends.h, and the file NAME.c in this
 * folder, which fills this table as NAME_backend. The queue, the retries and the connections are not its business.
 *
 * It fills either `store` or `upload`. Whatever else it has no use for, it leaves out. */
#pragma once

#include "sidecar/backends/shared/body.h"
#include "sidecar/backends/shared/headers.h"
#include "sidecar/backends/shared/turn.h"
#include "sidecar/backends/shared/verdict.h"

/* Sends profiles over HTTP. The first three append to the request; the caller checks it for `failed`. */
struct upload_operations {
    void (*begin_request)(const struct origin *origin, struct upload_request *request);
    void (*add_profile)(const struct origin *origin, const struct parcel *parcel, struct upload_request *request);
    void (*end_request)(struct upload_request *request);
    /* For every request, polls too. `login` is the one that `login.start` made, or NULL. */
    bool (*add_headers)(const struct origin *origin, void *login, struct headers *headers, struct error *err);
    bool trusts_given_ca_alone;
    bool receipt_may_be_empty;  /* otherwise only a JSON object counts as one */
    bool one_request_at_a_time; /* not counting one that seems to hang */
    struct advice advice;
};

/* For a back end that has a form or a size limit of its own, or takes several profiles in one request. Both get a
 * gzipped profile before it is queued. */
struct size_operations {
    /* Fills `out` with the profile to send. If it fails, the profile is dropped. */
    bool (*fit)(const struct backend_config *settings, const struct draft *draft, struct buffer *out,
                struct error *err);
    size_t (*weigh)(const void *bytes, size_t size);
    size_t batch_weight; /* the most that the profiles of one request may weigh; 0 sends each alone */
};

/* For a back end whose row says that it hands out turns. */
struct turn_operations {
    /* Appends the request that waits until the container has a turn. */
    void (*write_poll)(const struct origin *origin, const struct offer *offer, struct buffer *url, struct buffer *body);
    /* A window with no duration gets `usual_duration`. */
    bool (*read_turn)(const struct buffer *reply, unsigned offered_types, int64_t usual_duration, struct turn *turn,
                      struct error *err);
};

struct login_options {
    struct http_client *client;
    struct origin *origin; /* the login fills in what it learns */
    struct health *health;
    void (*attempted)(void *context); /* to call after each attempt, good or bad */
    void *context;
};

/* For a back end whose credentials must be fetched before anything is sent. Fill all or none. */
struct login_operations {
    void *(*start)(const struct login_options *options, struct error *err); /* NULL on failure */
    void (*stop)(void *login);
    bool (*is_ready)(const void *login);
    /* Tries now for what is missing. */
    void (*hurry)(void *login);
    /* How many attempts have failed so far. */
    unsigned (*failures)(const void *login);
    /* That token got a 401. True if another is worth trying at once. */
    bool (*replace_token)(void *login, unsigned token_serial);
};

struct backend_operations {
    /* Takes a profile at once, with no network. `verdict` starts as ACTION_DONE. */
    void (*store)(const struct origin *origin, const struct parcel *parcel, struct verdict *verdict);
    struct upload_operations upload;
    struct size_operations size;
    struct turn_operations turns;
    struct login_operations login;
    bool omits_namespace; /* from the labels */
};

#define DECLARE_BACKEND(name, ...) extern const struct backend_operations name##_backend;
BACKEND_TABLE(DECLARE_BACKEND)
