/* comparison.h: how each function differs between two sides, with an interval. docs/verdicts.md has the method. No I/O.
 */
#pragma once

#include "common/statistics/evidence.h"

enum scale {
    SCALE_TIME,  /* for each second or snapshot */
    SCALE_SHARE, /* both sides at the base's whole */
    SCALE_NONE,  /* plain sums */
    SCALE_WORK,  /* for the same traffic */
    SCALE_AGE,   /* at the same age of the process */
    SCALE_COUNT,
};
const char *scale_name(enum scale scale);
/* SCALE_COUNT if there is none of that name. */
enum scale scale_find(const char *name);

enum outcome { OUTCOME_NOISE, OUTCOME_GREW, OUTCOME_SHRANK, OUTCOME_MOVED };
const char *change_outcome_name(enum outcome outcome);

/* All but the amounts are percentages of the base's whole. */
struct change {
    double amounts[SIDE_COUNT];
    double explained; /* the part of their difference that only moved, or that comes with time and not with traffic */
    double percent, low, high; /* the rest. All of a comparison's intervals hold together, however often it is made */
    double ceiling;            /* it is unlikely to have grown by more. This holds for each one alone */
    double error, pod_error;   /* the standard error, and the part that only more pods would lessen */
    enum outcome outcome;
};

struct function_change {
    uint32_t function;
    uint32_t partner; /* the function to or from which cost moved, or TABLE_NONE */
    struct change of[REACH_COUNT];
};

struct side_summary {
    int64_t profiles;
    uint32_t observations, pods;
    double length, youngest, oldest;
    bool is_folded;
};

struct comparison {
    const struct evidence *evidence;
    enum scale scale;
    struct side_summary sides[SIDE_COUNT];
    struct change whole;
    struct function_change *functions; /* the largest difference of self first, then that of total */
    size_t count;
    double traffic; /* the new side's, as a multiple of the base's; 1 for snapshots */
    bool is_traffic_disputed;
    bool have_like_ages; /* false if one side's processes are all younger than the other's */
    /* The factors by which traffic alone could have moved the whole, going by how that swung within the sides. */
    double leeway_up, leeway_down;
};

/* Each side needs an observation. EINVAL if the base has no amounts. Start from {0}; it borrows the evidence. */
MUST_USE bool comparison_make(struct comparison *out, const struct evidence *evidence, enum scale scale,
                              struct error *err);
void comparison_release(struct comparison *comparison);
/* The difference of the amounts, with what is explained. */
double change_in_all(const struct change *change);
