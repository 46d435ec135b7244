/* verdict.h: decides what a back end's reply means: what to do next, and what to tell people. */
#pragma once

#include "common/http/client.h"
#include "sidecar/backends/origin.h"
#include "sidecar/status/health.h"

enum action {
    ACTION_DONE,      /* accepted, now or by an earlier attempt */
    ACTION_RETRY,     /* later */
    ACTION_RETRY_NOW, /* with a fresh token */
    ACTION_DROP,      /* this request will never be accepted */
};

struct verdict {
    enum action action;
    int64_t delay;          /* what the server asked for, or 0 */
    struct problem problem; /* no cause for a success, or for being told to wait one's turn */
};

void verdict_of_reply(const struct origin *origin, const struct http_reply *reply, struct verdict *verdict);
/* For a 2xx reply that no back end would send. */
void verdict_of_garbage(const struct origin *origin, const char *detail, struct verdict *verdict);
/* `err` comes from google_auth_problem or google_metadata_check. */
void problem_of_credentials(const struct origin *origin, const struct error *err, struct problem *problem);
