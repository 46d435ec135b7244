#include "sidecar/profiling/coverage/coverage.h"

#include <string.h>
#include <sys/param.h>

#include "common/clock.h"

#define SHORTEST_PAUSE (100 * MILLISECOND)
#define LONGEST_PAUSE SECOND
#define VERDICT_LASTS (600 * SECOND)
#define START_UP (2 * SECOND)   /* a younger process may yet register */
enum { LOOK_SHARE = 1000 };     /* looks within a window take at most one part in this many of a core */
enum { FIRST_LOOK_EXTRA = 10 }; /* it costs up to this many later ones, as it asks whose each process is */

static int64_t now(void) {
    return clock_read(CLOCK_BOOTTIME);
}

static double in_seconds(int64_t time) {
    return (double)time / SECOND;
}

void coverage_release(struct coverage *coverage) {
    scope_close(&coverage->scope);
    census_release(&coverage->census);
}

/* ---- The way in ---- */

void coverage_check_way_in(struct coverage *coverage) {
    if (coverage_has_way_in(coverage) && !scope_is_alive(&coverage->scope))
        scope_close(&coverage->scope);
}

void coverage_offer_way_in(struct coverage *coverage, int root_fd, uint32_t pid) {
    if (coverage_has_way_in(coverage) || root_fd < 0)
        return;
    scope_open_container(&coverage->scope, root_fd, pid);
    if (!coverage_has_way_in(coverage))
        return;
    /* What is known is of the container's last life. */
    coverage->verdict = (struct verdict_on_coverage){0};
    coverage->verdict_expires = 0;
    census_release(&coverage->census);
    if (coverage->phase == COVERAGE_LOOKING)
        census_begin(&coverage->census, &coverage->scope, coverage->opened);
}

/* ---- A window ---- */

/* Often at first, so that a short command gets its name. */
static void plan_look(struct coverage *coverage, int64_t cost) {
    int64_t pause = MIN(MAX(now() - coverage->opened, SHORTEST_PAUSE), LONGEST_PAUSE);
    coverage->next_look = now() + MAX(pause, cost * LOOK_SHARE);
}

void coverage_begin(struct coverage *coverage) {
    int64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    coverage->phase = COVERAGE_LOOKING;
    coverage->opened = now();
    census_begin(&coverage->census, &coverage->scope, coverage->opened);
    plan_look(coverage, (clock_read(CLOCK_THREAD_CPUTIME_ID) - before) / FIRST_LOOK_EXTRA);
}

void coverage_look_if_due(struct coverage *coverage) {
    if (coverage->phase != COVERAGE_LOOKING || !coverage_has_way_in(coverage) || now() < coverage->next_look)
        return;
    int64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    census_look(&coverage->census, &coverage->scope);
    plan_look(coverage, clock_read(CLOCK_THREAD_CPUTIME_ID) - before);
}

void coverage_stop(struct coverage *coverage) {
    census_look(&coverage->census, &coverage->scope);
    coverage->phase = COVERAGE_LOOKED;
    coverage->closed = now();
}

void coverage_credit(struct coverage *coverage, const struct credit *credit) {
    if (coverage->phase != COVERAGE_IDLE)
        census_credit(&coverage->census, &coverage->scope, credit);
}

/* ---- The main program ---- */

static uint64_t ticks_of(int64_t time) {
    return (uint64_t)(MAX(time, 0) / (SECOND / sysconf(_SC_CLK_TCK)));
}

static const struct sighting *oldest_process(const struct census *census) {
    const struct sighting *oldest = NULL;
    for (uint32_t i = 0; i < census->sightings.count; i++) {
        const struct sighting *each = census_at(census, i);
        if (each->is_present && (!oldest || each->stat.start_ticks < oldest->stat.start_ticks))
            oldest = each;
    }
    return oldest;
}

static bool descends_from(const struct census *census, const struct sighting *process, const struct sighting *elder) {
    enum { MAX_GENERATIONS = 64 };
    for (int i = 0; process && process != elder && i < MAX_GENERATIONS; i++)
        process = census_find(census, process->stat.parent);
    return process == elder;
}

/* The container's first process, if no agent is in it or in anything that it started. What a probe or `kubectl exec`
 * runs has its parent outside the container. */
static const struct sighting *find_unreached_main(const struct census *census) {
    const struct sighting *first = oldest_process(census);
    bool knows_all = census->sightings.count < CENSUS_MAX_PROCESSES;
    if (!first || !knows_all || proc_stat_has_ended(&first->stat) ||
        first->stat.start_ticks > ticks_of(now() - START_UP))
        return NULL;
    for (uint32_t i = 0; i < census->sightings.count; i++) {
        const struct sighting *each = census_at(census, i);
        if (each->is_present && each->has_agent && descends_from(census, each, first))
            return NULL;
    }
    return first;
}

static void judge_main_program(struct coverage *coverage, const struct census *census) {
    const struct sighting *unreached = coverage->scope.kind == SCOPE_RUN ? NULL : find_unreached_main(census);
    snprintf(coverage->verdict.main_program, PROC_NAME_BYTES, "%s", unreached ? unreached->stat.name : "");
    coverage->verdict.main_has_declined = unreached && unreached->has_declined;
}

/* ---- Verdicts ---- */

struct shortfall coverage_finish(struct coverage *coverage) {
    struct shortfall shortfall = shortfall_of(&coverage->census);
    double seconds = in_seconds(coverage->closed - coverage->opened);
    bool was_cut_short = now() < coverage->verdict_expires && seconds < coverage->verdict.seconds / 2;
    if ((coverage->census.has_total || coverage->census.sightings.count) && !was_cut_short) {
        coverage->verdict =
            (struct verdict_on_coverage){.basis = BASIS_WINDOW, .shortfall = shortfall, .seconds = seconds};
        coverage->verdict_expires = now() + VERDICT_LASTS;
        judge_main_program(coverage, &coverage->census);
    }
    census_release(&coverage->census);
    coverage->phase = COVERAGE_IDLE;
    return shortfall;
}

static void judge_whole_lives(struct coverage *coverage, struct census *census) {
    const struct sighting *first = oldest_process(census);
    if (!first)
        return;
    census->has_total = false;
    for (uint32_t i = 0; i < census->sightings.count; i++) {
        struct sighting *each = census_at(census, i);
        bool is_starting = each->stat.start_ticks > ticks_of(now() - START_UP);
        each->sampled = each->has_agent || is_starting || proc_stat_has_ended(&each->stat) ? each->used : 0;
        each->looks = 2; /* it has lasted */
    }
    double age = in_seconds(now()) - (double)first->stat.start_ticks / (double)sysconf(_SC_CLK_TCK);
    coverage->verdict =
        (struct verdict_on_coverage){.basis = BASIS_LIVES, .shortfall = shortfall_of(census), .seconds = age};
}

void coverage_examine(struct coverage *coverage, const struct credit *credits, size_t count) {
    if (!coverage_has_way_in(coverage))
        return;
    AUTO(census_release) struct census census = {0};
    census_begin(&census, &coverage->scope, 0);
    for (size_t i = 0; i < count; i++)
        census_credit(&census, &coverage->scope, &credits[i]);
    if (now() >= coverage->verdict_expires)
        judge_whole_lives(coverage, &census);
    judge_main_program(coverage, &census);
}

void coverage_describe(const struct coverage *coverage, cJSON *status, cJSON *problems) {
    verdict_describe_coverage(&coverage->verdict, coverage->scope.kind == SCOPE_RUN, status, problems);
}
