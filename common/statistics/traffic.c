#include "common/statistics/traffic.h"

#include <math.h>
#include <sys/param.h>

/* Standard deviations, relative to a level. */
#define LEAST_NOISE 0.04      /* so that the largest functions do not outvote all others */
#define MOST_NOISE 0.15       /* the functions with more vote together */
#define MOST_NOISE_OF_FEW 0.5 /* if that leaves too few */
#define LEAST_SWING 0.10      /* of traffic, to show which functions follow it */

#define IN_STEP 2.5 /* standard errors */
/* That steady traffic stayed the same is so much likelier than that it changed by just what some functions did. */
#define ODDS_OF_STEADY_TRAFFIC 3.0
#define MOST_BY_BURSTS 1.75 /* they even out, so that only a slow swing can excuse twice the cost */
#define MOST_DISPUTED 4.0   /* a factor; beside functions that kept their rate, more is not traffic */

enum { ENOUGH_VOTERS = 5 };

/* ---- Work ---- */

struct voter {
    uint32_t function; /* TABLE_NONE for those that vote together */
    double sums[SIDE_COUNT];
    double scatter; /* the variance of those sums together */
    double ratio;   /* the logarithm of its new rate over its base rate */
    double noise;   /* the variance of that */
};

struct ballot {
    struct voter *voters;
    size_t count;
    bool *votes_alone; /* by function */
    double wholes[SIDE_COUNT], lengths[SIDE_COUNT];
    double most_noise;
    bool is_steady, is_disputed;
    double *amounts;
};

static void release_ballot(struct ballot *ballot) {
    free(ballot->voters);
    free(ballot->votes_alone);
    free(ballot->amounts);
}

/* Its noise comes from both sides together, or the side that chance has favoured would weigh more. */
static bool admit(struct ballot *ballot, struct voter voter) {
    const double *wholes = ballot->wholes;
    double sum = voter.sums[SIDE_BASE] + voter.sums[SIDE_NEW], whole = wholes[SIDE_BASE] + wholes[SIDE_NEW];
    voter.noise = voter.scatter / (sum * sum) * whole * whole / (wholes[SIDE_BASE] * wholes[SIDE_NEW]);
    double fewer = MIN(voter.sums[SIDE_BASE], voter.sums[SIDE_NEW]);
    voter.noise = MAX(voter.noise, voter.scatter / sum / fewer / 2); /* unless one side has next to nothing */
    if (fewer <= 0 || !(voter.noise < ballot->most_noise * ballot->most_noise))
        return false;
    voter.noise += LEAST_NOISE * LEAST_NOISE;
    voter.ratio =
        log(voter.sums[SIDE_NEW] / ballot->lengths[SIDE_NEW]) - log(voter.sums[SIDE_BASE] / ballot->lengths[SIDE_BASE]);
    ballot->voters[ballot->count++] = voter;
    return true;
}

/* The panels' exposures are the wholes. */
static void gather_voters(struct ballot *ballot, const struct evidence *evidence, const struct panel *panels,
                          double most_noise) {
    ballot->count = 0;
    ballot->most_noise = most_noise;
    struct voter rest = {.function = TABLE_NONE};
    for (uint32_t function = 0; function < evidence_count_functions(evidence); function++) {
        struct voter voter = {.function = function};
        evidence_read(evidence, function, REACH_SELF, ballot->amounts);
        for (enum side side = 0; side < SIDE_COUNT; side++) {
            const struct level share = panel_mean(&panels[side], ballot->amounts);
            double whole = panels[side].exposure;
            voter.sums[side] = share.value * whole;
            voter.scatter += MAX(level_variance(&share) * whole * whole, evidence->sample_size * voter.sums[side]);
        }
        if ((ballot->votes_alone[function] = admit(ballot, voter)))
            continue;
        rest.scatter += voter.scatter;
        for (enum side side = 0; side < SIDE_COUNT; side++)
            rest.sums[side] += voter.sums[side];
    }
    if (!panels[SIDE_BASE].folded[REACH_SELF] && !panels[SIDE_NEW].folded[REACH_SELF])
        admit(ballot, rest);
}

static int by_ratio(const void *left, const void *right) {
    const struct voter *first = left, *second = right;
    return (first->ratio > second->ratio) - (first->ratio < second->ratio);
}

static double weighted_median(struct ballot *ballot) {
    qsort(ballot->voters, ballot->count, sizeof *ballot->voters, by_ratio);
    double weight = 0;
    for (size_t i = 0; i < ballot->count; i++)
        weight += 1 / ballot->voters[i].noise;
    size_t middle = 0;
    for (double below = 0; (below += 1 / ballot->voters[middle].noise) < weight / 2;)
        middle++;
    return ballot->voters[middle].ratio;
}

static bool is_in_step(const struct voter *voter, double ratio) {
    return fabs(voter->ratio - ratio) <= IN_STEP * sqrt(voter->noise);
}

static double elect_ratio(struct ballot *ballot) {
    double median = weighted_median(ballot), for_median = 0, for_steady = 0;
    for (const struct voter *voter = ballot->voters; voter < ballot->voters + ballot->count; voter++) {
        for_median += is_in_step(voter, median) && !is_in_step(voter, 0) ? 1 / voter->noise : 0;
        for_steady += is_in_step(voter, 0) && !is_in_step(voter, median) ? 1 / voter->noise : 0;
    }
    /* And traffic seldom more than doubles or halves with a release. */
    double odds = (ballot->is_steady ? ODDS_OF_STEADY_TRAFFIC : 1) * MAX(exp(fabs(median)) / 2, 1);
    bool is_overruled = odds * for_steady > for_median;
    ballot->is_disputed =
        is_overruled && for_median > for_steady && fabs(median) > LEAST_SWING && fabs(median) < log(MOST_DISPUTED);
    return is_overruled ? 0 : median;
}

static void add_work(struct ballot *ballot, const struct evidence *evidence, uint32_t function, double weight,
                     double *work) {
    evidence_read(evidence, function, REACH_SELF, ballot->amounts);
    for (uint32_t i = 0; i < evidence->count; i++)
        work[i] += weight * ballot->amounts[i];
}

/* Each voter that is in step adds its amounts, scaled so that it counts by how well it is measured. */
static void count_work(struct ballot *ballot, const struct evidence *evidence, double *work) {
    double ratio = elect_ratio(ballot);
    for (const struct voter *voter = ballot->voters; voter < ballot->voters + ballot->count; voter++) {
        if (!is_in_step(voter, ratio))
            continue;
        double weight = 1 / (voter->noise * (voter->sums[SIDE_BASE] + voter->sums[SIDE_NEW]));
        if (voter->function != TABLE_NONE) {
            add_work(ballot, evidence, voter->function, weight, work);
            continue;
        }
        for (uint32_t function = 0; function < evidence_count_functions(evidence); function++)
            if (!ballot->votes_alone[function])
                add_work(ballot, evidence, function, weight, work);
    }
}

static bool is_steady(const struct ballot *ballot, const struct evidence *evidence) {
    double squares = 0;
    for (const struct observation *each = evidence->observations; each < evidence->observations + evidence->count;
         each++)
        squares += pow(each->whole / each->length / (ballot->wholes[each->side] / ballot->lengths[each->side]) - 1, 2);
    return squares / evidence->count < LEAST_SWING * LEAST_SWING;
}

static bool hold_ballot(struct ballot *ballot, const struct evidence *evidence) {
    AUTO(panel_release) struct panel base = {0}, new = {0};
    evidence_read_wholes(evidence, ballot->amounts);
    if (!panel_make(&base, evidence, (struct panel_choice){SIDE_BASE, .exposures = ballot->amounts}) ||
        !panel_make(&new, evidence, (struct panel_choice){SIDE_NEW, .exposures = ballot->amounts}))
        return false;
    gather_voters(ballot, evidence, (struct panel[]){base, new}, MOST_NOISE);
    if (ballot->count < ENOUGH_VOTERS)
        gather_voters(ballot, evidence, (struct panel[]){base, new}, MOST_NOISE_OF_FEW);
    return true;
}

bool traffic_find_work(const struct evidence *evidence, double *work, bool *is_disputed) {
    size_t functions = evidence_count_functions(evidence) + 1;
    AUTO(release_ballot)
    struct ballot ballot = {.voters = calloc(functions, sizeof *ballot.voters),
                            .votes_alone = calloc(functions, sizeof *ballot.votes_alone),
                            .amounts = calloc(evidence->count + 1, sizeof *ballot.amounts)};
    for (uint32_t i = 0; i < evidence->count; i++) {
        ballot.wholes[evidence->observations[i].side] += evidence->observations[i].whole;
        ballot.lengths[evidence->observations[i].side] += evidence->observations[i].length;
        work[i] = 0;
    }
    if (!ballot.voters || !ballot.votes_alone || !ballot.amounts || !hold_ballot(&ballot, evidence))
        return false;
    ballot.is_steady = is_steady(&ballot, evidence);
    if (ballot.count)
        count_work(&ballot, evidence, work);
    *is_disputed = ballot.is_disputed;
    double base_work = 0;
    for (uint32_t i = 0; i < evidence->count; i++)
        base_work += evidence->observations[i].side == SIDE_BASE ? work[i] : 0;
    for (uint32_t i = 0; i < evidence->count; i++) /* with no function to go by, time is all there is */
        work[i] = base_work > 0 ? work[i] * ballot.lengths[SIDE_BASE] / base_work : evidence->observations[i].length;
    return true;
}

/* ---- Following it ---- */

static double length_of(const struct evidence *evidence, const struct panel *panel) {
    double length = 0;
    for (uint32_t i = 0; i < panel->count; i++)
        length += evidence->observations[panel->members[i].observation].length;
    return length;
}

/* A line through the function's rate against that of the work, each relative to its side's mean. */
struct fixed_part traffic_find_fixed_part(const struct evidence *evidence, const struct panel panels[SIDE_COUNT],
                                          const double *amounts) {
    double work_squares = 0, products = 0, own_squares = 0, count = 0;
    for (const struct panel *panel = panels; panel < panels + SIDE_COUNT; panel++) {
        double length = length_of(evidence, panel), level = panel_mean(panel, amounts).value;
        for (uint32_t i = 0; level > 0 && i < panel->count; i++) {
            const struct panel_member *member = &panel->members[i];
            double usual = panel->exposure * evidence->observations[member->observation].length / length;
            double work = member->exposure / usual - 1, own = amounts[member->observation] / (level * usual) - 1;
            work_squares += work * work;
            products += work * own;
            own_squares += own * own;
            count++;
        }
    }
    if (count <= 2 * SIDE_COUNT || work_squares / count < LEAST_SWING * LEAST_SWING)
        return (struct fixed_part){0, 1};
    double slope = products / work_squares;
    double error = sqrt(MAX(own_squares - slope * products, 0) / (count - SIDE_COUNT - 1) / work_squares);
    return (struct fixed_part){MIN(MAX(1 - slope - 2 * error, 0), 1), MIN(MAX(1 - slope + error, 0), 1)};
}

double traffic_find_leeway(const struct panel panels[SIDE_COUNT], const double *wholes, int direction) {
    double spreads[GROUPING_COUNT] = {0}, drift = 0;
    for (const struct panel *panel = panels; panel < panels + SIDE_COUNT; panel++) {
        const struct level mean = panel_mean(panel, wholes), line = panel_level_at(panel, wholes, panel->mean_place);
        if (mean.value <= 0)
            continue;
        for (enum grouping by = 0; by < GROUPING_COUNT; by++)
            spreads[by] += mean.variances[by] * panel->groups[by].count / (mean.value * mean.value) / SIDE_COUNT;
        if (panel == &panels[SIDE_BASE]) /* a drift that began with the release may be its doing */
            drift = line.slope / mean.value * (panels[SIDE_NEW].mean_place - panel->mean_place);
    }
    double swing = MAX(MIN(2 * sqrt(spreads[BY_PROFILE]), log(MOST_BY_BURSTS)), 2 * sqrt(spreads[BY_STRETCH]));
    return swing + MIN(MAX(direction * drift, 0), M_LN2);
}
