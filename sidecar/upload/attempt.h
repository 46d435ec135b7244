/* attempt.h: one attempt to hand queued profiles to the back end, from reading them to the verdict. What follows from
 * the verdict is the uploader's business. */
#pragma once

#include "sidecar/backends/backend.h"
#include "sidecar/upload/queue.h"

enum { ATTEMPT_MAX_PROFILES = SIDECAR_MAX_CONTAINERS * PROFILE_TYPE_COUNT }; /* a whole round of a pod */

/* The caller starts from {0}, and fills what is not private. The entries stay in the queue until `ended` is called,
 * or until it is released. */
struct attempt {
    LIST_ENTRY(attempt) link;
    struct backend *backend;
    const struct queue *queue;
    /* `lost` says that the verdict is ACTION_DROP because a profile's file is gone, and not by the server's will. */
    void (*ended)(void *context, struct attempt *attempt, const struct verdict *verdict, bool lost);
    void *context;
    int64_t started;
    bool is_risky; /* it tests a way that has failed */
    size_t count;
    struct queued *entries[ATTEMPT_MAX_PROFILES];
    /* private */
    struct backend_call call;
    struct upload_request request;
    struct buffer reply_start;
    bool by_name, unreadable;
};

/* Unless it is released first, `ended` is called exactly once, perhaps from within this call, and may release it. */
void attempt_start(struct attempt *attempt);
/* Cancels it if it is under way. */
void attempt_release(struct attempt *attempt);
