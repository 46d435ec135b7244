/* usage.h: what all replicas of a service use together over time, from the totals of its profiles. No I/O.
 *
 * A profile is of one replica of one deployment, so it counts as many times as that deployment has replicas, and
 * deployments that run at the same time add up. Time is cut into slots. A deployment keeps its level through the
 * slots between two of its profiles, unless they are much further apart than usual: then it was not running. */
#pragma once

#include "collector/store/points.h"

enum { USAGE_MAX_SLOTS = 1440 };

struct usage_slot {
    double level, replicas;
    uint32_t count;
};

struct service_usage {
    int64_t from, slot_length;
    size_t slot_count;
    bool is_snapshot;
    /* private */
    int64_t deployment;
    struct usage_slot own[USAGE_MAX_SLOTS], all[USAGE_MAX_SLOTS];
};

/* The service's profiles start from `first` to `last`. */
void usage_begin(struct service_usage *usage, int64_t first, int64_t last, bool is_snapshot);
/* A point_visitor. */
void usage_add(void *context, int64_t deployment, const struct point *point);
void usage_end(struct service_usage *usage);
/* The means over the slots of that time in which the service ran; `count` is 0 if there are none. */
struct usage_slot usage_mean(const struct service_usage *usage, int64_t from, int64_t to);

/* One replica's amount: for each second, unless it is a snapshot's. */
double usage_level(const struct point *point, bool is_snapshot);
int64_t usage_round(double level);
/* In whole milliseconds, and such that `count` steps cover the span. */
int64_t usage_step(int64_t span, int64_t count);
