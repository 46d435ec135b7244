/* service.h: asks the collector about one service's two versions. */
#pragma once

#include "cli/profiles/link.h"
#include "common/json.h"

/* Starts a path of the API, up to the service. With no `namespace`, it takes the only one that has such a service. */
MUST_USE bool service_begin_path(struct link *link, const char *route, const char *namespace, const char *service,
                                 struct buffer *path, struct error *err);
/* The reply, which the caller deletes, or NULL. It waits while the collector is still getting names, since a side that
 * lacks them would differ from the other in every function. */
MUST_USE cJSON *service_ask(struct link *link, const char *path, struct error *err);
/* Warns of what the reply's sides lack. */
void service_warn_of_sides(const cJSON *reply, const char *base, const char *new);
/* Warns of a side's comment, if that is about missing names. */
void service_warn_of_names(const char *side, const char *comment);
void service_warn_of_left_out(const char *side, size_t untimed, size_t unusable);
