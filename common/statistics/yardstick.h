/* yardstick.h: measures how some amounts differ between the two sides, and how much of that chance could explain.
 * A few pods say little about how pods differ, so it first learns that from all functions together. */
#pragma once

#include "common/statistics/panel.h"

struct yardstick {
    const struct evidence *evidence;
    struct panel panels[SIDE_COUNT];
    double *amounts; /* by observation: what the next yardstick_measure looks at */
    /* Variances, relative to the square of a level. */
    double spreads[GROUPING_COUNT]; /* of one pod, and of one stretch of time */
    double between_builds;
    /* private */
    bool by_age, is_for_the_whole, takes_as_exact;
    double age, whole;
};

struct yardstick_choice {
    const double *exposures; /* by observation */
    bool by_age;             /* compares at an age that both sides have reached */
    bool is_for_the_whole;
    bool has_traffic; /* the exposures leave it in */
};
/* Start from {0}, and release it whatever the outcome. False if memory runs out. */
MUST_USE bool yardstick_make(struct yardstick *yardstick, const struct evidence *evidence,
                             struct yardstick_choice choice);
void yardstick_release(struct yardstick *yardstick);

struct difference {
    double levels[SIDE_COUNT];
    double variance;     /* of the change, as far as the profiles show it */
    double pod_variance; /* the part of it that only more pods would lessen */
    double doubt;        /* a further variance, for what they cannot show */
    double freedom;      /* degrees of it in the variance; infinite if that is known */
    double rise;         /* by age: how much faster the new side grows, for each second */
};

struct difference yardstick_measure(const struct yardstick *yardstick);
/* Chance alone moves the difference further than this, up or down, with that probability. */
double difference_margin(const struct difference *difference, double risk);
