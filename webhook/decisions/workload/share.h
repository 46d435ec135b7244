/* share.h: how much of one resource a container or a pod declares, added up as the API server does it. */
#pragma once

#include <stdint.h>

#include "common/json.h"

/* Not the same as 0: a LimitRange fills in what is undeclared, and a quota refuses it. */
enum { UNDECLARED = -1 };

/* In thousandths. */
struct share {
    int64_t request, limit;
};

#define NO_SHARE ((struct share){UNDECLARED, UNDECLARED})

/* The member `resource` of a mapping of quantities. */
int64_t amount_in(const cJSON *amounts, const char *resource);
/* Just what the member `resources` of a container or of a pod's spec says. */
struct share share_as_written(const cJSON *holder, const char *resource);
/* As the container will have it, once the API server and a LimitRange's `defaults` have filled the gaps. */
struct share share_of_container(const cJSON *container, const char *resource, struct share defaults);
/* `share`, with its gaps filled from `fallback`. */
struct share share_or(struct share share, struct share fallback);
struct share share_sum(struct share one, struct share other);

/* A native sidecar to be counted in. */
struct newcomer {
    struct share share;
    int position; /* among the init containers; any position that they lack is the end */
};

/* The most that the containers hold at any one time, without any sidecar of podprof's that the pod has already.
 * `newcomer` may be NULL. */
struct share share_of_containers(const cJSON *spec, const char *resource, struct share defaults,
                                 const struct newcomer *newcomer);
