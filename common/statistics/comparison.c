#include "common/statistics/comparison.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "common/statistics/moves.h"
#include "common/statistics/traffic.h"
#include "common/statistics/yardstick.h"

/* The chance of any false finding. The whole gets one part, and each function its share of another. */
#define RISK 0.01
#define LEAST_SHARE 1e-6
/* Profiles keep coming, and each new look is another chance. The looks overlap, so they count as this many. */
#define LOOKS 10
#define CEILING_ERRORS 1.645 /* 95%, on one side */
#define LOSER_ERRORS 2.0     /* a smaller loss may be chance, and excuses no gain */
#define LEAST_MOVE 0.02      /* percent */
/* What folding has left nameless is spread over many small stacks. One function is taken to lack no more of it. */
#define MOST_OF_THE_NAMELESS 0.05
#define ROUNDING 1e-9 /* percent */

static const char *const scale_names[SCALE_COUNT] = {"time", "share", "none", "work", "age"};

const char *scale_name(enum scale scale) {
    return scale_names[scale];
}

enum scale scale_find(const char *name) {
    enum scale scale = 0;
    while (scale < SCALE_COUNT && strcmp(name, scale_names[scale]) != 0)
        scale++;
    return scale;
}

const char *change_outcome_name(enum outcome outcome) {
    return (const char *const[]){"noise", "grew", "shrank", "moved"}[outcome];
}

double change_in_all(const struct change *change) {
    return change->percent + change->explained;
}

struct workshop {
    struct comparison *out;
    struct yardstick of_functions, of_whole;
    double to_percent; /* from a level */
    double risk;
    struct difference (*differences)[REACH_COUNT]; /* by function */
};

static void release_workshop(struct workshop *shop) {
    yardstick_release(&shop->of_functions);
    yardstick_release(&shop->of_whole);
    free(shop->differences);
}

/* ---- Exposures ---- */

static void summarize_sides(struct comparison *out, const struct panel *panels) {
    const struct evidence *evidence = out->evidence;
    for (enum side side = 0; side < SIDE_COUNT; side++)
        out->sides[side] = (struct side_summary){.youngest = INFINITY, .pods = panels[side].groups[BY_POD].count};
    for (const struct observation *each = evidence->observations; each < evidence->observations + evidence->count;
         each++) {
        struct side_summary *side = &out->sides[each->side];
        side->observations++;
        side->profiles += each->profiles;
        side->length += each->length;
        side->youngest = MIN(side->youngest, each->age);
        side->oldest = MAX(side->oldest, each->age);
        side->is_folded |= each->folded[REACH_TOTAL] > 0;
    }
    double common = MIN(out->sides[SIDE_BASE].oldest, out->sides[SIDE_NEW].oldest);
    out->have_like_ages = true;
    for (const struct panel *panel = panels; out->scale == SCALE_AGE && panel < panels + SIDE_COUNT; panel++)
        out->have_like_ages &= panel->members[panel->count - 1].place <= common;
}

struct side_sums {
    double length, whole, work, profiles;
    double part_read; /* of the profiles that the side stands for */
};

static double exposure_of(const struct observation *each, enum scale scale, double work, const struct side_sums *sums) {
    const struct side_sums *base = &sums[SIDE_BASE];
    switch (scale) {
    case SCALE_SHARE:
        return each->whole / base->whole * base->part_read;
    case SCALE_NONE:
        return each->length / sums[each->side].length * sums[each->side].part_read;
    case SCALE_WORK:
        return work;
    default:
        return each->length;
    }
}

static bool make_yardsticks(struct workshop *shop, struct error *err) {
    struct comparison *out = shop->out;
    const struct evidence *evidence = out->evidence;
    AUTO(release_memory) double *exposures = calloc(evidence->count + 1, sizeof *exposures);
    if (!exposures || (!evidence->are_snapshots && !traffic_find_work(evidence, exposures, &out->is_traffic_disputed)))
        return error_no_memory(err);
    struct side_sums sums[SIDE_COUNT] = {0};
    for (uint32_t i = 0; i < evidence->count; i++) {
        const struct observation *each = &evidence->observations[i];
        sums[each->side].length += each->length;
        sums[each->side].whole += each->whole;
        sums[each->side].profiles += (double)each->profiles;
        sums[each->side].work += exposures[i] = evidence->are_snapshots ? each->length : exposures[i];
    }
    if (!(sums[SIDE_BASE].whole > 0) || !(sums[SIDE_NEW].length > 0))
        return error_set(err, EINVAL, "the base has no samples");
    for (enum side side = 0; side < SIDE_COUNT; side++)
        sums[side].part_read = sums[side].profiles / (sums[side].profiles + (double)evidence->unread[side]);
    out->traffic = sums[SIDE_NEW].work / sums[SIDE_NEW].length;
    for (uint32_t i = 0; i < evidence->count; i++)
        exposures[i] = exposure_of(&evidence->observations[i], out->scale, exposures[i], sums);
    struct yardstick_choice choice = {exposures, .by_age = out->scale == SCALE_AGE};
    bool is_made = yardstick_make(&shop->of_functions, evidence, choice);
    choice.is_for_the_whole = true;
    choice.has_traffic = out->scale != SCALE_SHARE && out->scale != SCALE_WORK;
    return (is_made && yardstick_make(&shop->of_whole, evidence, choice)) || error_no_memory(err);
}

/* ---- One change ---- */

static struct change describe(const struct workshop *shop, const struct difference *difference, double explained,
                              double risk) {
    const double *levels = difference->levels, to_percent = shop->to_percent;
    double percent = (levels[SIDE_NEW] - levels[SIDE_BASE] - explained) * to_percent;
    double margin = difference_margin(difference, risk) * to_percent, error = sqrt(difference->variance) * to_percent;
    return (struct change){.amounts = {levels[SIDE_BASE], levels[SIDE_NEW]},
                           .explained = explained * to_percent,
                           .percent = percent,
                           .low = percent - margin,
                           .high = percent + margin,
                           .ceiling = percent + CEILING_ERRORS * error,
                           .error = error,
                           .pod_error = sqrt(difference->pod_variance) * to_percent};
}

/* Widens the interval towards 0, for something that may or may not explain the change. */
static void allow_for(struct change *change, double percent) {
    if (change->percent > 0 && percent > 0)
        change->low -= MIN(percent, change->percent);
    else if (change->percent < 0 && percent < 0)
        change->high -= MAX(percent, change->percent);
}

static void allow_for_folding(const struct workshop *shop, struct change *change, enum reach reach) {
    const struct panel *panels = shop->of_functions.panels;
    double part = shop->to_percent * (reach == REACH_SELF ? MOST_OF_THE_NAMELESS : 1);
    change->low -= part * panels[SIDE_BASE].folded[reach];
    change->high += part * panels[SIDE_NEW].folded[reach];
    change->ceiling += part * panels[SIDE_NEW].folded[reach];
}

/* What comes with time looks larger, for the same work, when there is less traffic. */
static void allow_for_fixed_part(const struct workshop *shop, struct change *change) {
    const struct yardstick *yardstick = &shop->of_functions;
    double if_all_fixed = change->amounts[SIDE_BASE] * shop->to_percent * (1 / shop->out->traffic - 1);
    if (!(if_all_fixed * change->percent > 0) || isinf(if_all_fixed))
        return;
    const struct fixed_part part = traffic_find_fixed_part(yardstick->evidence, yardstick->panels, yardstick->amounts);
    double known = copysign(MIN(fabs(part.least * if_all_fixed), fabs(change->percent)), if_all_fixed);
    change->explained += known;
    change->percent -= known;
    change->low -= known;
    change->high -= known;
    change->ceiling -= known;
    allow_for(change, (part.most - part.least) * if_all_fixed);
}

/* A cost that is fading, as a JIT's or a cold cache's does, is not the release's lasting one. */
static void allow_for_warming_up(const struct workshop *shop, struct change *change) {
    const struct yardstick *yardstick = &shop->of_functions;
    double late = panel_late_mean(&yardstick->panels[SIDE_NEW], yardstick->amounts);
    double faded = (change->amounts[SIDE_NEW] - late) * shop->to_percent;
    if (change->percent > 0 && faded > MAX(change->percent / 2, change->error)) {
        allow_for(change, change->percent);
        change->ceiling -= MIN(faded, change->percent);
    }
}

/* With no ages in common, what the older side has more of may have come with age. So may what the new one still gains.
 */
static void allow_for_age(const struct workshop *shop, struct change *change, double rise) {
    const struct side_summary *sides = shop->out->sides;
    double lead = sides[SIDE_BASE].oldest - sides[SIDE_NEW].oldest;
    if (shop->out->have_like_ages)
        return;
    allow_for(change, lead > 0 ? -INFINITY : INFINITY);
    change->ceiling += MAX(rise, 0) * MAX(lead, 0) * shop->to_percent;
}

static void conclude(struct change *change, double moved) {
    bool has_moved = fabs(moved) > MAX(fabs(change->percent), LOSER_ERRORS * change->error);
    if (change->low > ROUNDING)
        change->outcome = OUTCOME_GREW;
    else if (change->high < -ROUNDING)
        change->outcome = OUTCOME_SHRANK;
    else
        change->outcome = has_moved ? OUTCOME_MOVED : OUTCOME_NOISE;
}

/* ---- All functions ---- */

static double share_of(const struct workshop *shop, const struct difference *difference) {
    const double *wholes = shop->out->whole.amounts;
    return (difference->levels[SIDE_BASE] + difference->levels[SIDE_NEW]) / (wholes[SIDE_BASE] + wholes[SIDE_NEW]);
}

static int larger_party_first(const void *left, const void *right) {
    double first = fabs(((const struct party *)left)->change), second = fabs(((const struct party *)right)->change);
    return (first < second) - (first > second);
}

/* Returns how many there are. */
static size_t choose_parties(const struct workshop *shop, struct party *parties) {
    size_t count = 0;
    for (uint32_t function = 0; function < shop->out->count; function++) {
        const struct difference *self = &shop->differences[function][REACH_SELF];
        double change = self->levels[SIDE_NEW] - self->levels[SIDE_BASE], variance = self->variance + self->doubt;
        bool is_gone = !evidence_has(shop->out->evidence, function, SIDE_NEW);
        if (fabs(change) * shop->to_percent >= LEAST_MOVE &&
            (change > 0 || is_gone || -change > LOSER_ERRORS * sqrt(self->variance)))
            parties[count++] = (struct party){function, change, .variance = variance};
    }
    qsort(parties, count, sizeof *parties, larger_party_first);
    return MIN(count, MOVES_MAX_PARTIES);
}

/* Sets `moved`, by function, and adds the partners' noise to their differences. */
static bool find_moves(struct workshop *shop, double *moved) {
    const struct panel *panels = shop->of_functions.panels;
    AUTO(release_memory) struct party *parties = calloc(shop->out->count + 1, sizeof *parties);
    size_t count = parties ? choose_parties(shop, parties) : 0;
    if (!parties || !moves_find(shop->out->evidence, (double[]){panels[SIDE_BASE].exposure, panels[SIDE_NEW].exposure},
                                parties, count))
        return false;
    for (const struct party *party = parties; party < parties + count; party++) {
        struct difference *self = &shop->differences[party->function][REACH_SELF];
        moved[party->function] = self->levels[SIDE_NEW] - self->levels[SIDE_BASE] - party->change;
        self->doubt += party->added_variance;
        shop->out->functions[party->function].partner = party->partner;
    }
    return true;
}

static void finish_change(const struct workshop *shop, uint32_t function, enum reach reach, double moved, double risk) {
    const struct difference *difference = &shop->differences[function][reach];
    struct change *change = &shop->out->functions[function].of[reach];
    *change = describe(shop, difference, moved, risk);
    allow_for_folding(shop, change, reach);
    if (shop->out->scale == SCALE_WORK) {
        evidence_read(shop->out->evidence, function, reach, shop->of_functions.amounts);
        allow_for_fixed_part(shop, change);
        allow_for_warming_up(shop, change);
    }
    allow_for_age(shop, change, difference->rise);
    conclude(change, moved * shop->to_percent);
}

static bool compare_functions(struct workshop *shop) {
    struct comparison *out = shop->out;
    out->count = evidence_count_functions(out->evidence);
    out->functions = calloc(out->count + 1, sizeof *out->functions);
    shop->differences = calloc(out->count + 1, sizeof *shop->differences);
    AUTO(release_memory) double *moved = calloc(out->count + 1, sizeof *moved);
    if (!out->functions || !shop->differences || !moved)
        return false;
    double all_shares[REACH_COUNT] = {0};
    for (uint32_t function = 0; function < out->count; function++) {
        out->functions[function] = (struct function_change){.function = function, .partner = TABLE_NONE};
        for (enum reach reach = 0; reach < REACH_COUNT; reach++) {
            evidence_read(out->evidence, function, reach, shop->of_functions.amounts);
            shop->differences[function][reach] = yardstick_measure(&shop->of_functions);
            all_shares[reach] += share_of(shop, &shop->differences[function][reach]);
        }
    }
    if (!find_moves(shop, moved))
        return false;
    for (uint32_t function = 0; function < out->count; function++) {
        for (enum reach reach = 0; reach < REACH_COUNT; reach++) {
            double share = share_of(shop, &shop->differences[function][reach]) / MAX(all_shares[reach], 1);
            finish_change(shop, function, reach, reach == REACH_SELF ? moved[function] : 0,
                          shop->risk * MIN(MAX(share, LEAST_SHARE), 1));
        }
    }
    return true;
}

static int larger_change_first(const struct change *left, const struct change *right) {
    double first = left->amounts[SIDE_NEW] - left->amounts[SIDE_BASE];
    double second = right->amounts[SIDE_NEW] - right->amounts[SIDE_BASE];
    return fabs(first) != fabs(second) ? (fabs(first) > fabs(second) ? -1 : 1) : (first < second) - (first > second);
}

static int larger_function_first(const void *left, const void *right, void *evidence) {
    const struct function_change *first = left, *second = right;
    for (enum reach reach = 0; reach < REACH_COUNT; reach++)
        if (larger_change_first(&first->of[reach], &second->of[reach]))
            return larger_change_first(&first->of[reach], &second->of[reach]);
    return strcmp(evidence_name(evidence, first->function), evidence_name(evidence, second->function))
               ?: strcmp(evidence_file(evidence, first->function), evidence_file(evidence, second->function));
}

/* ---- The whole ---- */

static bool compare_wholes(struct workshop *shop, struct error *err) {
    struct comparison *out = shop->out;
    const struct yardstick *yardstick = &shop->of_whole;
    evidence_read_wholes(out->evidence, yardstick->amounts);
    const struct difference difference = yardstick_measure(yardstick);
    /* A line may put a young heap at nothing, which is no measure for its functions. */
    double base =
        MAX(difference.levels[SIDE_BASE], panel_mean(&yardstick->panels[SIDE_BASE], yardstick->amounts).value);
    if (!(base > 0))
        return error_set(err, EINVAL, "the base has no samples");
    shop->to_percent = 100 / base;
    out->whole = describe(shop, &difference, 0, shop->risk);
    allow_for_age(shop, &out->whole, difference.rise);
    conclude(&out->whole, 0);
    out->leeway_up = exp(traffic_find_leeway(yardstick->panels, yardstick->amounts, 1));
    out->leeway_down = exp(-traffic_find_leeway(yardstick->panels, yardstick->amounts, -1));
    return true;
}

bool comparison_make(struct comparison *out, const struct evidence *evidence, enum scale scale, struct error *err) {
    *out = (struct comparison){.evidence = evidence, .scale = scale};
    AUTO(release_workshop) struct workshop shop = {out, .risk = evidence->count > SIDE_COUNT ? RISK / LOOKS : RISK};
    if (evidence->failed)
        return error_no_memory(err);
    if (!make_yardsticks(&shop, err))
        return false;
    summarize_sides(out, shop.of_whole.panels);
    if (!compare_wholes(&shop, err))
        return false;
    if (!compare_functions(&shop))
        return error_no_memory(err);
    qsort_r(out->functions, out->count, sizeof *out->functions, larger_function_first, (void *)evidence);
    return true;
}

void comparison_release(struct comparison *comparison) {
    free(TAKE(comparison->functions));
}
