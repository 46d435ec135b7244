/* identity.h: the pod as Google knows it: one token, and the project, zone and account. Only the `google` back end has
 * one, so only it ever looks for a metadata server. */
#pragma once

#include "common/google/auth.h"
#include "sidecar/backends/origin.h"
#include "sidecar/status/health.h"

struct identity;

/* Fills in `origin` as it learns, and calls `settled` after each attempt to. */
MUST_USE struct identity *identity_new(struct http_client *client, struct origin *origin, struct health *health,
                                       void (*settled)(void *context), void *context, struct error *err);
void identity_free(struct identity *identity);

/* It has a live token, and knows the project and zone. */
bool identity_is_ready(const struct identity *identity);
/* Tries now for what is missing. */
void identity_hurry(struct identity *identity);
/* How many attempts have failed so far. */
unsigned identity_failures(const struct identity *identity);
struct google_auth *identity_auth(const struct identity *identity);
