#include "common/statistics/yardstick.h"

#include <math.h>
#include <sys/param.h>

/* Standard deviations, relative to a level. */
#define USUAL_BETWEEN_PODS 0.05
#define USUAL_TRAFFIC_BETWEEN_PODS 0.10
#define USUAL_BETWEEN_RUNS 0.03
#define LEAST_BETWEEN_BUILDS 0.02 /* a rebuild moves code, and so its cost */
#define MOST_BETWEEN_BUILDS 0.20
#define WELL_MEASURED 0.15

enum {
    USUAL_WEIGHT = 4,     /* as degrees of freedom, of what is usual against what the profiles show */
    OUTLIER = 5,          /* times its own noise: one function counts for no more in a spread */
    FEWEST_TO_POOL = 8,   /* well-measured functions, to learn how builds differ */
    FEWEST_TO_SPREAD = 5, /* profiles, to show how much they differ */
    FEWEST_OF_LIKE_AGE = 5,
    FEWEST_FREEDOM = 3, /* of a function's own scatter, which counts only half */
};

static double square(double value) {
    return value * value;
}

/* ---- Measuring ---- */

/* A heap's steady rise is no noise. One that has levelled off is better known by its mean than by a line. */
static struct level find_level(const struct yardstick *yardstick, enum side side) {
    const struct panel *panel = &yardstick->panels[side];
    if (yardstick->evidence->are_snapshots && panel_rises(panel, yardstick->amounts))
        return panel_level_at(panel, yardstick->amounts, yardstick->by_age ? yardstick->age : panel->mean_place);
    return panel_mean(panel, yardstick->amounts);
}

/* Snapshots of one process hold the same sampled objects again and again, so only more pods bring more samples. */
static double sampling_variance(const struct yardstick *yardstick, const struct panel *panel, double level) {
    const struct evidence *evidence = yardstick->evidence;
    double sample = evidence->sample_size;
    if (evidence->are_snapshots)
        return sample * fabs(level) * panel->groups[BY_POD].concentration;
    if (!evidence->is_sampled_by_timer)
        return sample * fabs(level) / panel->exposure;
    double others = MAX(1 - fabs(level) / yardstick->whole, 0);
    return sample * fabs(level) * others / panel->exposure + square(sample / panel->exposure);
}

static double group_variance(const struct yardstick *yardstick, const struct panel *panel, enum grouping by,
                             double level) {
    return yardstick->spreads[by] * square(level) * panel->groups[by].concentration;
}

/* Adds one side's variance, and returns half of how much that may vary in turn. */
static double add_side(const struct yardstick *yardstick, const struct panel *panel, const struct level *level,
                       struct difference *out) {
    double sampling = sampling_variance(yardstick, panel, level->value);
    double of_pods = group_variance(yardstick, panel, BY_POD, level->value);
    if (panel->groups[BY_POD].count < 2) {
        out->doubt += of_pods;
        of_pods = 0;
    }
    double expected = MAX(level->variances[BY_PROFILE], sampling) + of_pods +
                      group_variance(yardstick, panel, BY_STRETCH, level->value);
    /* A function's own few groups may scatter by chance, so what they show beyond the others' counts half. */
    double own = MAX(level_variance(level) - expected, 0) / (yardstick->is_for_the_whole ? 1 : 2);
    out->variance += expected + own;
    out->pod_variance += of_pods + (yardstick->evidence->are_snapshots ? sampling : 0);
    if (panel->count < 2)
        return 0;
    enum grouping widest = level->variances[BY_POD] > level->variances[BY_STRETCH] ? BY_POD : BY_STRETCH;
    /* The whole has no other functions to learn from, so all that its groups add rests on those few. */
    double of_few = yardstick->is_for_the_whole ? expected + own - MAX(level->variances[BY_PROFILE], sampling) : own;
    /* What sampling gives is known. Half of it still counts, as the rest may have come out low by chance. */
    double of_profiles = expected + own - of_few - sampling / 2;
    return square(of_profiles) / (panel->count - 1 + USUAL_WEIGHT) +
           square(of_few) / MAX(panel->groups[widest].count - 1, yardstick->is_for_the_whole ? 1 : FEWEST_FREEDOM);
}

struct difference yardstick_measure(const struct yardstick *yardstick) {
    const struct panel *panels = yardstick->panels;
    const struct level levels[SIDE_COUNT] = {find_level(yardstick, SIDE_BASE), find_level(yardstick, SIDE_NEW)};
    struct difference out = {.levels = {levels[SIDE_BASE].value, levels[SIDE_NEW].value},
                             .freedom = INFINITY,
                             .rise = levels[SIDE_NEW].slope - levels[SIDE_BASE].slope};
    if (yardstick->takes_as_exact)
        return out;
    double typical =
        (levels[SIDE_BASE].value * panels[SIDE_BASE].exposure + levels[SIDE_NEW].value * panels[SIDE_NEW].exposure) /
        (panels[SIDE_BASE].exposure + panels[SIDE_NEW].exposure);
    double unsureness = 0, sampling_if_equal = 0;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        unsureness += add_side(yardstick, &panels[side], &levels[side], &out);
        sampling_if_equal += sampling_variance(yardstick, &panels[side], typical);
    }
    out.variance = MAX(out.variance, sampling_if_equal); /* a short side may lack a rare function by chance */
    out.doubt += yardstick->between_builds * square(typical);
    if (unsureness > 0)
        out.freedom = square(out.variance + out.doubt) / unsureness; /* Welch and Satterthwaite */
    return out;
}

static double normal_quantile(double both_tails) {
    double z = sqrt(-2 * log(both_tails));
    for (int step = 0; step < 4; step++) { /* Newton's, on the tail's logarithm */
        double tail = erfc(z / M_SQRT2);
        z += log(tail / both_tails) * tail / (sqrt(M_2_PI) * exp(-z * z / 2));
    }
    return z;
}

double difference_margin(const struct difference *difference, double risk) {
    double z = normal_quantile(risk), freedom = difference->freedom;
    /* Student's t, by Peizer and Pratt's approximation. */
    double t = isinf(freedom) ? z : sqrt(freedom * expm1(z * z * (freedom - 5.0 / 6) / square(freedom - 2.0 / 3)));
    return t * sqrt(difference->variance + difference->doubt);
}

/* ---- Learning from all functions ---- */

struct weighted_sum {
    double sum, weight;
};

/* What the groups' variance has beyond that of the profiles, as a spread of one group. */
static void learn_spreads_of(const struct yardstick *yardstick, const struct panel *panel, struct weighted_sum *sums) {
    const struct level level = yardstick->evidence->are_snapshots
                                   ? panel_level_at(panel, yardstick->amounts, panel->mean_place)
                                   : panel_mean(panel, yardstick->amounts);
    for (enum grouping by = BY_POD; by < GROUPING_COUNT && level.value > 0; by++) {
        const struct panel_groups *groups = &panel->groups[by];
        double scale = square(level.value) * (groups->concentration - panel->groups[BY_PROFILE].concentration);
        if (groups->count < 2 || scale <= 0)
            continue;
        double explained = level.variances[BY_PROFILE];
        if (by == BY_POD && yardstick->evidence->are_snapshots)
            explained = MAX(explained, sampling_variance(yardstick, panel, level.value));
        double noise = explained / scale + square(USUAL_BETWEEN_PODS);
        double weight = (groups->count - 1) * square(square(USUAL_BETWEEN_PODS) / noise);
        sums[by].sum += weight * MIN((level.variances[by] - explained) / scale, OUTLIER * noise);
        sums[by].weight += weight;
    }
}

/* Two lone profiles are two runs, and not two pods with their own traffic. */
static double usual_between_pods(const struct evidence *evidence, struct yardstick_choice choice) {
    if (!choice.is_for_the_whole)
        return USUAL_BETWEEN_PODS;
    if (!choice.has_traffic)
        return 0;
    if (evidence->count == SIDE_COUNT)
        return USUAL_BETWEEN_RUNS;
    return evidence->are_snapshots ? USUAL_BETWEEN_PODS : USUAL_TRAFFIC_BETWEEN_PODS;
}

static void learn_spreads(struct yardstick *yardstick, double usual) {
    bool is_for_the_whole = yardstick->is_for_the_whole;
    const struct evidence *evidence = yardstick->evidence;
    struct weighted_sum sums[GROUPING_COUNT] = {[BY_POD] = {USUAL_WEIGHT * usual, USUAL_WEIGHT}};
    for (uint32_t i = 0; i < (is_for_the_whole ? 1 : evidence_count_functions(evidence)); i++) {
        if (is_for_the_whole)
            evidence_read_wholes(evidence, yardstick->amounts);
        else
            evidence_read(evidence, i, REACH_SELF, yardstick->amounts);
        for (enum side side = 0; side < SIDE_COUNT; side++)
            learn_spreads_of(yardstick, &yardstick->panels[side], sums);
    }
    for (enum grouping by = BY_POD; by < GROUPING_COUNT; by++)
        yardstick->spreads[by] = sums[by].sum > 0 ? sums[by].sum / sums[by].weight : 0;
}

/* A well-measured function's change and its variance, relative to its level. */
struct witness {
    double change, noise;
};

static int smaller_change_first(const void *left, const void *right) {
    const struct witness *first = left, *second = right;
    return (first->change > second->change) - (first->change < second->change);
}

/* The variance beyond their noise, about their median: what moves them all alike is not the build. */
static double find_excess(struct witness *witnesses, size_t count) {
    const double median_square = 0.455; /* of a standard normal value */
    qsort(witnesses, count, sizeof *witnesses, smaller_change_first);
    double median = witnesses[count / 2].change;
    for (size_t i = 0; i < count; i++)
        witnesses[i].change = square(witnesses[i].change - median) / median_square - witnesses[i].noise;
    qsort(witnesses, count, sizeof *witnesses, smaller_change_first);
    /* A standard error below the middle, so that chance does not blunt every test. */
    return witnesses[(size_t)((double)count - sqrt((double)count)) / 2].change;
}

/* Most functions are untouched by a release. If half of them still differ by more than their noise, then that is what
 * two builds or two runs differ by. */
static bool learn_how_builds_differ(struct yardstick *yardstick) {
    const struct evidence *evidence = yardstick->evidence;
    AUTO(release_memory) struct witness *witnesses = calloc(evidence_count_functions(evidence) + 1, sizeof *witnesses);
    if (!witnesses)
        return false;
    size_t count = 0;
    for (uint32_t function = 0; function < evidence_count_functions(evidence); function++) {
        evidence_read(evidence, function, REACH_SELF, yardstick->amounts);
        const struct difference each = yardstick_measure(yardstick);
        double base = each.levels[SIDE_BASE], new = each.levels[SIDE_NEW], mean = (base + new) / 2;
        if (base > 0 && new > 0 && each.variance + each.doubt < square(WELL_MEASURED * mean))
            witnesses[count++] = (struct witness){(new - base) / mean, (each.variance + each.doubt) / square(mean)};
    }
    double excess = count < FEWEST_TO_POOL ? 0 : find_excess(witnesses, count);
    yardstick->between_builds = MIN(MAX(excess, square(LEAST_BETWEEN_BUILDS)), square(MOST_BETWEEN_BUILDS));
    return true;
}

/* ---- Making ---- */

static double oldest_of(const struct evidence *evidence, enum side side) {
    double oldest = 0;
    for (uint32_t i = 0; i < evidence->count; i++)
        if (evidence->observations[i].side == side)
            oldest = MAX(oldest, evidence->observations[i].age);
    return oldest;
}

/* A side keeps to the ages that both have reached, unless it has too few snapshots there. */
static bool make_panel(struct yardstick *yardstick, enum side side, struct yardstick_choice choice, double oldest) {
    struct panel *panel = &yardstick->panels[side];
    struct panel_choice members = {side, choice.exposures, choice.by_age, oldest};
    if (!panel_make(panel, yardstick->evidence, members))
        return false;
    if (!choice.by_age || panel->count >= FEWEST_OF_LIKE_AGE)
        return true;
    panel_release(panel);
    members.oldest = INFINITY;
    return panel_make(panel, yardstick->evidence, members);
}

bool yardstick_make(struct yardstick *yardstick, const struct evidence *evidence, struct yardstick_choice choice) {
    double oldest = MIN(oldest_of(evidence, SIDE_BASE), oldest_of(evidence, SIDE_NEW));
    *yardstick =
        (struct yardstick){.evidence = evidence, .by_age = choice.by_age, .is_for_the_whole = choice.is_for_the_whole};
    if (!(yardstick->amounts = calloc(evidence->count + 1, sizeof *yardstick->amounts)) ||
        !make_panel(yardstick, SIDE_BASE, choice, oldest) || !make_panel(yardstick, SIDE_NEW, choice, oldest))
        return false;
    const struct panel *base = &yardstick->panels[SIDE_BASE], *new = &yardstick->panels[SIDE_NEW];
    yardstick->takes_as_exact = !evidence->sample_size && MAX(base->profiles, new->profiles) < FEWEST_TO_SPREAD;
    /* A leak shows most at the end, but a line is surest in the middle. */
    yardstick->age = MIN(oldest, (MAX(base->mean_place, new->mean_place) + oldest) / 2);
    yardstick->whole = (base->whole + new->whole) / (base->exposure + new->exposure);
    learn_spreads(yardstick, square(usual_between_pods(evidence, choice)));
    return choice.is_for_the_whole || learn_how_builds_differ(yardstick);
}

void yardstick_release(struct yardstick *yardstick) {
    for (enum side side = 0; side < SIDE_COUNT; side++)
        panel_release(&yardstick->panels[side]);
    free(TAKE(yardstick->amounts));
}
