#include "common/statistics/wording.h"

#include <inttypes.h>
#include <math.h>

#define NAME "%.200s"
#define NOTE(out, ...) (buffer_printf(out, __VA_ARGS__), buffer_append(out, "", 1))
#define NOTABLE_TRAFFIC 0.1
#define NOTABLE_MOVE 1.0 /* percent */

enum { MOST_NOTED_MOVES = 3 };

static const char *name_of(const struct assessment *assessment, uint32_t function) {
    return evidence_name(assessment->comparison.evidence, function);
}

/* ---- The summary ---- */

static void tell_change(struct buffer *out, const struct assessment *assessment, int direction) {
    const struct judged_function *most = NULL;
    size_t count = 0;
    for (const struct judged_function *each = assessment->functions; each < assessment->functions + assessment->count;
         each++) {
        if (each->is_changed && each->function->of[each->reach].percent * direction > 0) {
            most = direction > 0 && most ? most : each;
            count++;
        }
    }
    if (most && assessment->comparison.scale == SCALE_TIME && assessment->traffic == TRAFFIC_OR_COST &&
        most->function->of[most->reach].percent < assessment->whole.percent / 2)
        most = NULL; /* it only grew with the whole */
    const char *verb = direction > 0 ? "grew" : "shrank";
    const struct change *change = most ? &most->function->of[most->reach] : &assessment->whole;
    if (most)
        buffer_printf(out, NAME "%s %s by %.1f%% of the whole", name_of(assessment, most->function->function),
                      most->reach == REACH_TOTAL ? ", with what it calls," : "", verb, fabs(change->percent));
    else
        buffer_printf(out, "The whole %s by %.1f%%", verb, fabs(change->percent));
    buffer_printf(out, " (%.1f to %.1f)", fmin(fabs(change->low), fabs(change->high)),
                  fmax(fabs(change->low), fabs(change->high)));
    const struct judged_function *largest = assessment->count ? &assessment->functions[0] : NULL;
    if (!most && direction > 0 && largest && largest->function->of[largest->reach].percent > change->percent / 2)
        buffer_printf(out, ", most of it in " NAME, name_of(assessment, largest->function->function));
    if (most && count > 1)
        buffer_printf(out, ", and so did %s", count == 2 ? "one other function" : "other functions");
    buffer_append_text(out, ".");
}

static void tell_needs(struct buffer *out, const struct assessment *assessment) {
    const struct function_change *doubtful = assessment->doubtful;
    if (assessment->doubted_growth > 0)
        buffer_printf(out, NAME " may have grown by up to %.1f%%%s. ",
                      doubtful ? name_of(assessment, doubtful->function) : "The whole", assessment->doubted_growth,
                      doubtful ? " of the whole" : "");
    buffer_printf(out, "It needs about %" PRId64 " more profile%s%s.", assessment->needed_profiles,
                  assessment->needed_profiles == 1 ? "" : "s",
                  assessment->needs_age    ? ", from processes of like age"
                  : assessment->needs_pods ? ", from more pods, or a higher threshold"
                                           : "");
}

void wording_sum_up(struct buffer *out, const struct assessment *assessment) {
    if (assessment->ruling == RULING_UNDECIDED)
        tell_needs(out, assessment);
    else if (assessment->ruling == RULING_UNCHANGED)
        buffer_printf(out, "No function changed beyond the noise, and none grew by %g%% of the whole.",
                      assessment->threshold);
    else
        tell_change(out, assessment, assessment->ruling == RULING_REGRESSED ? 1 : -1);
}

/* ---- Notes ---- */

static void note_folding(struct buffer *out, const struct comparison *comparison, const char *const *names) {
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (comparison->sides[side].is_folded)
            NOTE(out,
                 NAME ": some stacks are folded into [smaller stacks], so small functions may look smaller than "
                      "they are, and their intervals are wider.",
                 names[side]);
}

static void note_traffic(struct buffer *out, const struct assessment *assessment) {
    double ratio = assessment->comparison.traffic;
    if (assessment->traffic == TRAFFIC_OR_COST)
        NOTE(out,
             "Most functions are at %.2f times the base, further than its traffic had moved. That is %s traffic, or a "
             "%s cost everywhere: profiles cannot tell which.",
             ratio, ratio > 1 ? "more" : "less", ratio > 1 ? "higher" : "lower");
    else if (assessment->traffic == TRAFFIC_DISPUTED)
        NOTE(out, "Traffic is taken to be the same, as some functions kept their rate. If those do not follow traffic, "
                  "as timers do not, the change may be traffic: profiles cannot tell.");
    else if (assessment->traffic == TRAFFIC_DIFFERS)
        NOTE(out,
             "Most functions are at %.2f times the base. That is taken for %s traffic, and changes are for the same "
             "traffic. A cost that moved everywhere alike would look the same.",
             ratio, ratio > 1 ? "more" : "less");
}

static void note_moves(struct buffer *out, const struct assessment *assessment) {
    const struct comparison *comparison = &assessment->comparison;
    for (size_t i = 0, noted = 0; i < comparison->count && noted < MOST_NOTED_MOVES; i++) {
        const struct function_change *each = &comparison->functions[i];
        if (each->partner == TABLE_NONE ||
            each->of[REACH_SELF].explained < fmax(NOTABLE_MOVE, 2 * each->of[REACH_SELF].error))
            continue;
        NOTE(out, "%.1f%% of the whole only moved, from " NAME " to " NAME ".", each->of[REACH_SELF].explained,
             name_of(assessment, each->partner), name_of(assessment, each->function));
        noted++;
    }
}

void wording_note_assessment(struct buffer *out, const struct assessment *assessment,
                             const char *const names[SIDE_COUNT]) {
    const struct comparison *comparison = &assessment->comparison;
    const struct side_summary *sides = comparison->sides;
    if (!comparison->functions)
        return;
    note_traffic(out, assessment);
    note_moves(out, assessment);
    if (!comparison->have_like_ages) {
        enum side older = sides[SIDE_BASE].oldest > sides[SIDE_NEW].oldest ? SIDE_BASE : SIDE_NEW;
        NOTE(out, "The processes of " NAME " are older, so what they hold more of is put down to age.", names[older]);
    }
    if (sides[SIDE_BASE].pods < 2 && sides[SIDE_NEW].pods < 2)
        NOTE(out, "Neither side has two known pods, so how much pods differ is assumed.");
    note_folding(out, comparison, names);
}

void wording_note_comparison(struct buffer *out, const struct comparison *comparison,
                             const char *const names[SIDE_COUNT]) {
    const struct side_summary *sides = comparison->sides;
    if (comparison->scale == SCALE_TIME && comparison->whole.outcome != OUTCOME_NOISE &&
        fabs(comparison->traffic - 1) > NOTABLE_TRAFFIC)
        NOTE(out, "Most functions are at %.2f times the base, which may be traffic. Comparing shares leaves that out.",
             comparison->traffic);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (sides[side].oldest > 0 && sides[!side].youngest > sides[side].oldest)
            NOTE(out, "The processes of " NAME " are all younger, which may make them look leaner.", names[side]);
    note_folding(out, comparison, names);
}
