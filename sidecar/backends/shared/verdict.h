/* verdict.h: decides what a back end's reply means: what to do next, and what to tell people. */
#pragma once

#include "sidecar/backends/shared/complaint.h"
#include "sidecar/backends/shared/origin.h"
#include "sidecar/health.h"

#define EGRESS_CURE "check that NetworkPolicies, the service mesh and HTTPS_PROXY let the pod reach it, and DNS"

enum action {
    ACTION_DONE,      /* accepted, now or by an earlier attempt */
    ACTION_RETRY,     /* later */
    ACTION_RETRY_NOW, /* with a fresh token, or without a stale name */
    ACTION_DROP,      /* this request will never be accepted */
};

struct verdict {
    enum action action;
    int64_t delay;          /* what the server asked for, or 0 */
    struct problem problem; /* no cause for a success, or for being told to wait one's turn */
};

/* A back end's own words. Each opens a sentence, and has no full stop. */
struct advice {
    const char *server; /* "The collector" */
    const char *quota_cure;
    /* For a 401 or 403: one cure, or a function that chooses among several causes. */
    const char *denial_cure;
    void (*explain_denial)(const struct origin *origin, const struct complaint *complaint, struct problem *problem);
    /* Optional. True for a refusal that is final, whatever its status says. */
    bool (*explain_refusal)(const struct complaint *complaint, struct problem *problem);
};

void verdict_of_reply(const struct origin *origin, const struct advice *advice, const struct http_reply *reply,
                      struct verdict *verdict);
/* For a 2xx reply that no back end would send. */
void verdict_of_garbage(const struct origin *origin, const char *detail, struct verdict *verdict);
