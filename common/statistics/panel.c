#include "common/statistics/panel.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum { MOST_STRETCHES = 6, FEWEST_FOR_A_LINE = 5 };
#define CLEAR_RISE 3.0 /* standard errors */

static int by_place(const void *left, const void *right) {
    const struct panel_member *first = left, *second = right;
    return (first->place > second->place) - (first->place < second->place)
               ?: (first->observation > second->observation) - (first->observation < second->observation);
}

static void choose_members(struct panel *panel, const struct evidence *evidence, struct panel_choice choice) {
    for (uint32_t i = 0; i < evidence->count; i++) {
        const struct observation *each = &evidence->observations[i];
        if (each->side != choice.side || (choice.by_age && each->age > choice.oldest))
            continue;
        double place = choice.by_age ? each->age : each->time, exposure = MAX(choice.exposures[i], 0);
        panel->members[panel->count++] = (struct panel_member){.observation = i, .exposure = exposure, .place = place};
        panel->exposure += exposure;
        panel->mean_place += exposure * place;
        panel->whole += each->whole;
        panel->profiles += each->profiles;
        for (enum reach reach = 0; reach < REACH_COUNT; reach++)
            panel->folded[reach] += MAX(each->folded[reach], 0);
    }
    qsort(panel->members, panel->count, sizeof *panel->members, by_place);
    /* With no exposure there are no amounts either, and every level is 0. */
    panel->exposure = panel->exposure ?: 1;
    panel->mean_place /= panel->exposure;
    for (enum reach reach = 0; reach < REACH_COUNT; reach++)
        panel->folded[reach] /= panel->exposure;
}

static bool form_groups(struct panel *panel, const struct evidence *evidence) {
    AUTO(table_release) struct table pods = {0};
    uint32_t stretches = MAX(MIN(MOST_STRETCHES, panel->count / 2), 1);
    for (uint32_t i = 0; i < panel->count; i++) {
        struct panel_member *member = &panel->members[i];
        const uint32_t *pod = &evidence->observations[member->observation].pod_id;
        member->groups[BY_PROFILE] = i;
        member->groups[BY_STRETCH] = i * stretches / panel->count;
        if ((member->groups[BY_POD] = table_add(&pods, pod, sizeof *pod, NULL)) == TABLE_NONE)
            return false;
        panel->place_squares += member->exposure * pow(member->place - panel->mean_place, 2);
    }
    for (enum grouping by = 0; by < GROUPING_COUNT; by++) {
        struct panel_groups *groups = &panel->groups[by];
        if (!(groups->shares = calloc(panel->count + 1, sizeof *groups->shares)))
            return false;
        for (const struct panel_member *member = panel->members; member < panel->members + panel->count; member++) {
            groups->shares[member->groups[by]] += member->exposure / panel->exposure;
            groups->count = MAX(groups->count, member->groups[by] + 1);
        }
        for (uint32_t i = 0; i < groups->count; i++)
            groups->concentration += pow(groups->shares[i], 2);
    }
    return true;
}

bool panel_make(struct panel *panel, const struct evidence *evidence, struct panel_choice choice) {
    panel->members = calloc(evidence->count + 1, sizeof *panel->members);
    panel->scratch = calloc(GROUPING_COUNT * ((size_t)evidence->count + 1), sizeof *panel->scratch);
    if (!panel->members || !panel->scratch)
        return false;
    choose_members(panel, evidence, choice);
    return form_groups(panel, evidence);
}

void panel_release(struct panel *panel) {
    free(panel->members);
    free(panel->scratch);
    for (enum grouping by = 0; by < GROUPING_COUNT; by++)
        free(panel->groups[by].shares);
    *panel = (struct panel){0};
}

/* ---- Levels ---- */

/* The level's line, which is flat unless `has_slope`. */
static struct level fit(const struct panel *panel, const double *amounts, bool has_slope) {
    double sum = 0, moment = 0;
    for (const struct panel_member *member = panel->members; member < panel->members + panel->count; member++) {
        sum += amounts[member->observation];
        moment += amounts[member->observation] * (member->place - panel->mean_place);
    }
    return (struct level){.value = sum / panel->exposure, .slope = has_slope ? moment / panel->place_squares : 0};
}

/* What is estimated weighs each amount by `flat`, plus `tilt` for each second from the mean place. */
static void find_variances(const struct panel *panel, const double *amounts, struct level *line, double flat,
                           double tilt) {
    memset(panel->scratch, 0, GROUPING_COUNT * (size_t)panel->count * sizeof *panel->scratch);
    for (const struct panel_member *member = panel->members; member < panel->members + panel->count; member++) {
        double offset = member->place - panel->mean_place;
        double residual = amounts[member->observation] - member->exposure * (line->value + line->slope * offset);
        for (enum grouping by = 0; by < GROUPING_COUNT; by++)
            panel->scratch[by * panel->count + member->groups[by]] += (flat + tilt * offset) * residual;
    }
    for (enum grouping by = 0; by < GROUPING_COUNT; by++) {
        const struct panel_groups *groups = &panel->groups[by];
        /* A group pulls the level towards itself by its share, which hides that much of its error. */
        for (uint32_t i = 0; groups->count > 1 && i < groups->count; i++)
            line->variances[by] += pow(panel->scratch[by * panel->count + i], 2) / MAX(1 - groups->shares[i], 0.01);
    }
}

static bool can_have_line(const struct panel *panel) {
    return panel->count >= FEWEST_FOR_A_LINE && panel->place_squares / panel->exposure > 1e-3;
}

struct level panel_mean(const struct panel *panel, const double *amounts) {
    struct level level = fit(panel, amounts, false);
    find_variances(panel, amounts, &level, 1 / panel->exposure, 0);
    return level;
}

struct level panel_level_at(const struct panel *panel, const double *amounts, double place) {
    if (!can_have_line(panel))
        return panel_mean(panel, amounts);
    struct level level = fit(panel, amounts, true);
    find_variances(panel, amounts, &level, 1 / panel->exposure, (place - panel->mean_place) / panel->place_squares);
    level.value = MAX(level.value + level.slope * (place - panel->mean_place), 0);
    return level;
}

bool panel_rises(const struct panel *panel, const double *amounts) {
    if (!can_have_line(panel))
        return false;
    struct level line = fit(panel, amounts, true);
    find_variances(panel, amounts, &line, 0, 1 / panel->place_squares);
    return line.slope > CLEAR_RISE * sqrt(level_variance(&line));
}

double panel_late_mean(const struct panel *panel, const double *amounts) {
    double sum = 0, exposure = 0;
    for (uint32_t i = 2 * panel->count / 3; i < panel->count; i++) {
        sum += amounts[panel->members[i].observation];
        exposure += panel->members[i].exposure;
    }
    return exposure > 0 ? sum / exposure : 0;
}

double level_variance(const struct level *level) {
    return MAX(level->variances[BY_PROFILE], MAX(level->variances[BY_POD], level->variances[BY_STRETCH]));
}
