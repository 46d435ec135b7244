#include "common/statistics/assessment.h"

#include <math.h>
#include <sys/param.h>

/* Percentages of the base's whole. */
#define LEAST_CHANGE 0.25       /* of a function; less is real at times, and never worth a verdict */
#define LEAST_WHOLE_CHANGE 10.0 /* two kinds of node differ by as much */

#define SUPPORTING_ERRORS 2.0
#define AIMED_ERRORS 2.5 /* that the threshold should lie above a change, for the next look to decide */
enum { NEAREST_FUNCTIONS = 5, MOST_NEEDED = 10000 };

const char *ruling_name(enum ruling ruling) {
    return (const char *const[]){"undecided", "unchanged", "improved", "regressed"}[ruling];
}

static const struct change *change_of(const struct judged_function *judged) {
    return &judged->function->of[judged->reach];
}

static bool is_finding(const struct change *change, enum outcome outcome) {
    return change->outcome == outcome && fabs(change->percent) >= LEAST_CHANGE;
}

static void list_function(struct assessment *out, const struct function_change *function, enum reach reach) {
    const struct change *change = &function->of[reach];
    bool is_changed = is_finding(change, OUTCOME_GREW) || is_finding(change, OUTCOME_SHRANK);
    if (out->count < ASSESSMENT_MOST_FUNCTIONS)
        out->functions[out->count++] = (struct judged_function){function, reach, is_changed};
}

static size_t list_findings(struct assessment *out, enum outcome outcome) {
    const struct comparison *comparison = &out->comparison;
    size_t found = 0;
    for (const struct function_change *each = comparison->functions; each < comparison->functions + comparison->count;
         each++) {
        if (is_finding(&each->of[REACH_SELF], outcome)) {
            list_function(out, each, REACH_SELF);
            found++;
        }
    }
    return found;
}

/* How far the change goes towards the end of its interval: above 1 it is a finding. */
static double clearness(const struct change *change) {
    double margin = change->percent > 0 ? change->percent - change->low : change->high - change->percent;
    return fabs(change->percent) / MAX(margin, 1e-9);
}

/* The whole's, less what its functions have an explanation for. */
static double unexplained_growth(const struct comparison *comparison) {
    double grown = comparison->whole.percent;
    for (size_t i = 0; i < comparison->count; i++)
        grown -= comparison->functions[i].of[REACH_SELF].explained;
    return grown;
}

/* Growth that is spread thinly over many functions shows in their caller's total. A total also grows when calls merely
 * take another way, so the whole must have grown with it. */
static bool list_spread_growth(struct assessment *out) {
    const struct comparison *comparison = &out->comparison;
    const struct change *whole = &comparison->whole;
    const struct function_change *clearest = NULL;
    double grown = unexplained_growth(comparison);
    for (size_t i = 0; i < comparison->count && grown > SUPPORTING_ERRORS * whole->error; i++) {
        const struct change *total = &comparison->functions[i].of[REACH_TOTAL];
        bool has_callees = total->amounts[SIDE_NEW] > comparison->functions[i].of[REACH_SELF].amounts[SIDE_NEW];
        if (has_callees && is_finding(total, OUTCOME_GREW) && total->percent <= 2 * grown &&
            (!clearest || clearness(total) > clearness(&clearest->of[REACH_TOTAL])))
            clearest = &comparison->functions[i];
    }
    if (clearest)
        list_function(out, clearest, REACH_TOTAL);
    return clearest;
}

static void list_nearest(struct assessment *out) {
    const struct comparison *comparison = &out->comparison;
    for (double limit = INFINITY; out->count < NEAREST_FUNCTIONS;) {
        const struct function_change *nearest = NULL;
        double best = 0;
        for (size_t i = 0; i < comparison->count; i++) {
            const struct change *self = &comparison->functions[i].of[REACH_SELF];
            double nearness = MIN(clearness(self), 1) * MIN(fabs(self->percent) / LEAST_CHANGE, 1);
            if (nearness > best && nearness < limit) {
                best = nearness;
                nearest = &comparison->functions[i];
            }
        }
        if (!nearest)
            return;
        list_function(out, nearest, REACH_SELF);
        limit = best;
    }
}

static int larger_growth_first(const void *left, const void *right) {
    double first = change_of(left)->percent, second = change_of(right)->percent;
    return (first < second) - (first > second);
}

/* ---- The whole ---- */

/* `by_time` has the whole as it is, whatever the traffic. */
static void judge_whole(struct assessment *out, const struct comparison *by_time, bool has_traffic) {
    const struct change *whole = &by_time->whole;
    double least = MAX(out->threshold, has_traffic ? LEAST_WHOLE_CHANGE : LEAST_CHANGE) / 100;
    double up = MAX(has_traffic ? by_time->leeway_up : 1, 1 + least);
    double down = MIN(has_traffic ? by_time->leeway_down : 1, 1 / (1 + least));
    double ratio = 1 + whole->percent / 100;
    out->whole = *whole;
    out->may_whole_have_grown = ratio > up;
    out->is_whole_changed = whole->outcome != OUTCOME_NOISE && (ratio > up || ratio < down);
    if (has_traffic && by_time->is_traffic_disputed)
        out->traffic = TRAFFIC_DISPUTED;
    else if (!has_traffic ||
             fabs(by_time->traffic - 1) * 100 <= MAX(SUPPORTING_ERRORS * whole->error, LEAST_WHOLE_CHANGE))
        out->traffic = TRAFFIC_SAME;
    else if (out->is_whole_changed && (by_time->traffic > up || by_time->traffic < down))
        out->traffic = TRAFFIC_OR_COST;
    else
        out->traffic = TRAFFIC_DIFFERS;
}

/* ---- What is missing ---- */

static int64_t fewer_profiles(const struct comparison *comparison) {
    return MIN(comparison->sides[SIDE_BASE].profiles, comparison->sides[SIDE_NEW].profiles);
}

/* An error falls with the square root of the profiles. It must fall until the change is either a finding or clear of
 * the threshold. */
static void find_needs(struct assessment *out, const struct change *change) {
    const struct comparison *comparison = &out->comparison;
    uint32_t fewer_pods = MIN(comparison->sides[SIDE_BASE].pods, comparison->sides[SIDE_NEW].pods);
    double to_pass = (out->threshold - change->percent) / (AIMED_ERRORS * change->error);
    double to_fail = change->percent > 0 ? clearness(change) * 0.8 : 0;
    double shrink = MIN(MAX(to_pass, to_fail), 0.95), profiles = (double)fewer_profiles(comparison);
    out->doubted_growth = change->ceiling;
    out->needs_age = !comparison->have_like_ages;
    out->needs_pods = change->pod_error > shrink * change->error || (change == &out->whole && fewer_pods < 2) ||
                      comparison->sides[SIDE_NEW].observations >= ASSESSMENT_MOST_OBSERVATIONS;
    out->needed_profiles = (int64_t)ceil(MIN(profiles / MAX(shrink * shrink, 1e-6) - profiles, MOST_NEEDED));
}

/* False if growth of the threshold could be hiding in some function, or seems to be there in the whole. */
static bool is_clear(struct assessment *out) {
    const struct comparison *comparison = &out->comparison;
    const struct change *worst = NULL;
    for (size_t i = 0; i < comparison->count; i++) {
        const struct change *self = &comparison->functions[i].of[REACH_SELF];
        if (self->ceiling >= out->threshold && (!worst || self->ceiling > worst->ceiling)) {
            worst = self;
            out->doubtful = &comparison->functions[i];
        }
    }
    if (!worst && out->may_whole_have_grown)
        worst = &out->whole;
    if (!worst && comparison->have_like_ages && unexplained_growth(comparison) >= out->threshold)
        worst = &comparison->whole;
    if (worst)
        find_needs(out, worst);
    out->needed_profiles = MAX(out->needed_profiles, ASSESSMENT_FEWEST_TO_PASS - fewer_profiles(comparison));
    return out->needed_profiles <= 0;
}

/* ---- The verdict ---- */

/* False if a side is too thin for any comparison. */
static bool has_enough(struct assessment *out, const struct evidence *evidence) {
    struct side_summary *sides = out->comparison.sides;
    for (uint32_t i = 0; i < evidence->count; i++)
        sides[evidence->observations[i].side].profiles += evidence->observations[i].profiles;
    int64_t fewer = fewer_profiles(&out->comparison);
    if (fewer >= ASSESSMENT_FEWEST_TO_FAIL && evidence_whole(evidence, SIDE_BASE) > 0 &&
        evidence_whole(evidence, SIDE_NEW) > 0)
        return true;
    out->needed_profiles = ASSESSMENT_FEWEST_TO_PASS - (fewer < ASSESSMENT_FEWEST_TO_FAIL ? fewer : 0);
    return false;
}

static void rule(struct assessment *out, struct comparison *by_time) {
    bool has_grown = list_findings(out, OUTCOME_GREW) || list_spread_growth(out);
    bool is_whole_up = out->is_whole_changed && out->whole.percent > 0;
    if (is_whole_up && !has_grown && by_time->functions) { /* so the traffic is in doubt, and cannot be taken out */
        comparison_release(&out->comparison);
        out->comparison = *by_time;
        by_time->functions = NULL;
        list_findings(out, OUTCOME_GREW);
    }
    bool has_shrunk = list_findings(out, OUTCOME_SHRANK) || out->is_whole_changed;
    if (has_grown || is_whole_up)
        out->ruling = RULING_REGRESSED;
    else if (is_clear(out))
        out->ruling = has_shrunk ? RULING_IMPROVED : RULING_UNCHANGED;
    if (!out->count)
        list_nearest(out);
    qsort(out->functions, out->count, sizeof *out->functions, larger_growth_first);
}

bool assessment_make(struct assessment *out, const struct evidence *evidence, enum scale scale, double threshold,
                     struct error *err) {
    *out = (struct assessment){.threshold = threshold, .comparison = {.evidence = evidence, .scale = scale}};
    if (evidence->failed)
        return error_no_memory(err);
    if (!has_enough(out, evidence))
        return true;
    AUTO(comparison_release) struct comparison by_time = {0};
    bool has_traffic = scale == SCALE_WORK;
    if (!comparison_make(&out->comparison, evidence, scale, err) ||
        (has_traffic && !comparison_make(&by_time, evidence, SCALE_TIME, err)))
        return false;
    judge_whole(out, has_traffic ? &by_time : &out->comparison, has_traffic);
    rule(out, &by_time);
    return true;
}

void assessment_release(struct assessment *assessment) {
    comparison_release(&assessment->comparison);
}
