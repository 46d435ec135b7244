/* assessment.h: a release's verdict, from the evidence of it and of its base. docs/verdicts.md has the method. No I/O.
 */
#pragma once

#include "common/statistics/comparison.h"

enum {
    ASSESSMENT_FEWEST_TO_FAIL = 5, /* profiles on each side */
    ASSESSMENT_FEWEST_TO_PASS = 10,
    ASSESSMENT_MOST_OBSERVATIONS = 250, /* that a side is given */
    ASSESSMENT_MOST_FUNCTIONS = 20,
    ASSESSMENT_DEFAULT_THRESHOLD = 5, /* percent */
    ASSESSMENT_MOST_THRESHOLD = 1000,
};

enum ruling { RULING_UNDECIDED, RULING_UNCHANGED, RULING_IMPROVED, RULING_REGRESSED, RULING_COUNT };
const char *ruling_name(enum ruling ruling);

enum traffic_finding {
    TRAFFIC_SAME,     /* or it does not bear on this type */
    TRAFFIC_DIFFERS,  /* all functions moved alike, and no further than traffic had swung */
    TRAFFIC_OR_COST,  /* they moved further, and profiles cannot tell why */
    TRAFFIC_DISPUTED, /* taken to be the same, as it was steady and some functions agree; but most moved together */
};

struct judged_function {
    const struct function_change *function;
    enum reach reach;
    bool is_changed;
};

struct assessment {
    enum ruling ruling;
    double threshold;
    /* Those that changed or, if none did, that came nearest to it; the largest growth first. */
    struct judged_function functions[ASSESSMENT_MOST_FUNCTIONS];
    size_t count;
    struct change whole; /* for each second or snapshot */
    bool is_whole_changed, may_whole_have_grown;
    enum traffic_finding traffic;
    /* While it is undecided: about how many more a side needs, and the growth that is in doubt, if any. */
    int64_t needed_profiles;
    bool needs_pods, needs_age;
    double doubted_growth;
    const struct function_change *doubtful; /* NULL for the whole */
    struct comparison comparison;           /* has no functions if a side has too few profiles */
};

/* `scale` is SCALE_WORK, SCALE_AGE or SCALE_TIME. Start from {0}; it borrows the evidence. */
MUST_USE bool assessment_make(struct assessment *out, const struct evidence *evidence, enum scale scale,
                              double threshold, struct error *err);
void assessment_release(struct assessment *assessment);
