/* panel.h: one side's observations, and the level that some amounts have in them, with its variance.
 *
 * A level is the amounts' sum over the sum of their exposures: the seconds, snapshots or work that they came from. Its
 * variance is taken three ways: as if the profiles were independent, as if only the pods were, and as if only stretches
 * of time were. Where pods or times really differ, that way gives the most. */
#pragma once

#include "common/statistics/evidence.h"

enum grouping { BY_PROFILE, BY_POD, BY_STRETCH, GROUPING_COUNT };

struct panel_member {
    uint32_t observation;
    uint32_t groups[GROUPING_COUNT];
    double exposure;
    double place; /* its time or its age */
};

struct panel {
    struct panel_member *members; /* by place */
    uint32_t count;
    double exposure, whole, mean_place;
    int64_t profiles;
    double folded[REACH_COUNT]; /* as levels */
    struct panel_groups {
        uint32_t count;
        double concentration; /* the sum of their squared shares of the exposure: 1/count if they are equal */
        double *shares;
    } groups[GROUPING_COUNT];
    /* private */
    double place_squares, *scratch;
};

struct panel_choice {
    enum side side;
    const double *exposures; /* by observation */
    bool by_age;
    double oldest; /* with by_age, older observations are left out */
};
/* Start from {0}, and release it whatever the outcome. False if memory runs out. */
MUST_USE bool panel_make(struct panel *panel, const struct evidence *evidence, struct panel_choice choice);
void panel_release(struct panel *panel);

struct level {
    double value;
    double variances[GROUPING_COUNT]; /* 0 where there is only one group */
    double slope;                     /* for each second of place; 0 for a plain mean */
};

/* `amounts` is by observation. */
struct level panel_mean(const struct panel *panel, const double *amounts);
/* By a straight line through the amounts. */
struct level panel_level_at(const struct panel *panel, const double *amounts, double place);
/* Whether that line rises by more than chance explains. */
bool panel_rises(const struct panel *panel, const double *amounts);
/* The level in the last third of the members. */
double panel_late_mean(const struct panel *panel, const double *amounts);
double level_variance(const struct level *level);
