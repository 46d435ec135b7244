#include "collector/verdicts/assessor.h"

#include <string.h>

#include "collector/verdicts/announcer.h"
#include "collector/verdicts/look.h"
#include "common/log.h"
#include "common/metrics.h"
#include "common/statistics/assessment.h"
#include "common/timer.h"

#define PAUSE SECOND
#define LONGEST_PAUSE (60 * SECOND) /* with no uploads; verdicts still expire, and a backup may have been restored */
#define REST_FOR_EACH_SECOND 1      /* of work, so that it never takes more than half of a core */

struct assessor {
    struct job job; /* first, so that one pointer names both */
    struct assessor_options options;
    struct announcer *announcer; /* NULL unless it posts Events */
    struct event *timer;
    bool is_closed, is_in_round;
    int64_t stored, metrics_made, look_began;
    struct buffer metrics;
    uint64_t failures;
    /* The job's. */
    struct looks looks;
    bool is_found, has_failed, are_metrics_stale;
    struct buffer next_metrics;
    struct error err;
};

/* ---- Telling ---- */

#define EACH_VERDICT "podprof_collector_release_verdict"
#define ALL_VERDICTS "podprof_collector_release_verdicts"

static void describe_each(struct buffer *out, bool names_releases) {
    if (names_releases)
        metrics_describe(out, EACH_VERDICT, "gauge", "1 for the verdict on each service's newest release.");
}

static void describe_all(struct buffer *out) {
    metrics_describe(out, ALL_VERDICTS, "gauge", "The verdicts on the services' newest releases.");
}

static bool write_metrics(sqlite3 *db, bool names_releases, struct buffer *out, struct error *err) {
    int64_t counts[RULING_COUNT] = {0};
    AUTO(sql_release) struct sql sql = store_select_current_verdicts(db, err);
    describe_each(out, names_releases);
    while (sql_step(&sql)) {
        const char *verdict = sql_text(&sql, 4), *type = api_type_short_name((enum api_type)sql_integer(&sql, 2));
        for (enum ruling ruling = 0; ruling < RULING_COUNT; ruling++)
            counts[ruling] += strcmp(verdict, ruling_name(ruling)) == 0;
        if (names_releases)
            metrics_value(out, EACH_VERDICT,
                          METRIC_LABELS("namespace", sql_text(&sql, 0), "service", sql_text(&sql, 1), "type", type,
                                        "version", sql_text(&sql, 3), "verdict", verdict),
                          1);
    }
    describe_all(out);
    for (enum ruling ruling = 0; ruling < RULING_COUNT; ruling++)
        metrics_value(out, ALL_VERDICTS, METRIC_LABELS("verdict", ruling_name(ruling)), (double)counts[ruling]);
    return !sql.failed && (!out->failed || error_no_memory(err));
}

/* A regression is posted at each look, which renews an Event that has expired. The cluster drops the repeats. */
static void tell(struct assessor *assessor) {
    const struct look *look = &assessor->looks.current;
    const struct selection *release = &look->release;
    const char *type = api_type_short_name(release->type);
    bool is_regressed = look_is_regressed(look);
    if (!is_regressed && !look->was_regressed)
        return;
    AUTO(release_json) cJSON *reply = json_parse(look->kept.reply.data, look->kept.reply.length, &assessor->err);
    AUTO(buffer_release) struct buffer message = {0}, identity = {0};
    buffer_printf(&message, "%s %s %s in %s against %s. %s", release->service, release->version,
                  is_regressed ? "has regressed" : "no longer looks regressed", type, buffer_text(&look->kept.base),
                  json_text(reply, "summary", ""));
    if (strcmp(json_text(json_get(reply, "traffic"), "finding", ""), "unknown") == 0)
        buffer_append_text(&message, " It may be traffic.");
    buffer_printf(&identity, "%s %s %s", release->service, release->version, type);
    if (is_regressed != look->was_regressed)
        log_line(LOG_LEVEL_INFO, LOG_FIELDS("namespace", release->namespace), "%s", buffer_text(&message));
    if (assessor->announcer && look->pods.length && *release->namespace)
        announcer_add(assessor->announcer,
                      &(struct announcement){release->namespace, &look->pods,
                                             is_regressed ? "ReleaseRegressed" : "ReleaseCleared",
                                             buffer_text(&message), buffer_text(&identity), is_regressed});
}

void assessor_metrics(const struct assessor *assessor, struct buffer *out) {
    buffer_append_text(out, buffer_text(&assessor->metrics));
    metrics_single(out, "podprof_collector_verdict_failures_total", "counter",
                   "Times that a release could not be judged, or its verdict not be kept.", (double)assessor->failures);
    if (assessor->announcer)
        announcer_metrics(assessor->announcer, out);
}

/* ---- The steps ---- */

static void look(struct job *job, sqlite3 *db) {
    struct assessor *assessor = (struct assessor *)job;
    buffer_clear(&assessor->next_metrics);
    assessor->has_failed = !looks_take(&assessor->looks, db, &assessor->is_found, &assessor->err);
    if (!assessor->has_failed && !assessor->is_found && assessor->are_metrics_stale)
        assessor->are_metrics_stale = assessor->has_failed =
            !write_metrics(db, assessor->options.names_releases, &assessor->next_metrics, &assessor->err);
}

static void save(struct job *job, sqlite3 *db) {
    struct assessor *assessor = (struct assessor *)job;
    const struct look *current = &assessor->looks.current;
    assessor->has_failed =
        !store_check_room(db, current->kept.reply.length, &assessor->err) ||
        !store_save_verdict(db, &current->release, &current->kept, &assessor->err) ||
        !write_metrics(db, assessor->options.names_releases, &assessor->next_metrics, &assessor->err);
}

static void go_on(struct assessor *assessor) {
    if (assessor->is_closed)
        return;
    if (assessor->has_failed) {
        assessor->failures++;
        assessor->looks.has_put_off = true;
        log_error("cannot judge a release: %s", assessor->err.text);
    } else if (assessor->next_metrics.length) {
        struct buffer old = assessor->metrics;
        assessor->metrics = assessor->next_metrics;
        assessor->next_metrics = old;
    }
    assessor->is_in_round = assessor->is_found || (assessor->has_failed && looks_have_more(&assessor->looks));
    int64_t rest = REST_FOR_EACH_SECOND * (clock_steady() - assessor->look_began);
    timer_set(assessor->timer, assessor->is_found && !assessor->has_failed ? rest : PAUSE);
}

static void after_saving(struct job *job) {
    struct assessor *assessor = (struct assessor *)job;
    if (!assessor->has_failed && !assessor->is_closed)
        tell(assessor);
    go_on(assessor);
}

static void after_looking(struct job *job) {
    struct assessor *assessor = (struct assessor *)job;
    if (assessor->has_failed || !assessor->is_found || assessor->is_closed) {
        go_on(assessor);
        return;
    }
    assessor->job = (struct job){.run = save, .done = after_saving};
    workers_submit(assessor->options.writer, &assessor->job);
}

static void on_timer(UNUSED evutil_socket_t fd, UNUSED short what, void *context) {
    struct assessor *assessor = context;
    int64_t now = clock_steady(), stored = assessor->options.store->stored;
    bool is_overdue = !assessor->metrics_made || now - assessor->metrics_made >= LONGEST_PAUSE;
    if (!assessor->is_in_round && !is_overdue && stored == assessor->stored) {
        timer_set(assessor->timer, PAUSE);
        return;
    }
    if (!assessor->is_in_round)
        assessor->stored = stored;
    if (is_overdue) {
        assessor->metrics_made = now;
        assessor->are_metrics_stale = true;
        looks_take_up_again(&assessor->looks);
    }
    assessor->look_began = now;
    assessor->job = (struct job){.run = look, .done = after_looking};
    workers_submit(assessor->options.readers, &assessor->job);
}

struct assessor *assessor_new(struct event_base *loop, struct assessor_options options, struct error *err) {
    struct assessor *assessor = calloc(1, sizeof *assessor);
    if (!assessor || !(assessor->timer = evtimer_new(loop, on_timer, assessor))) {
        error_no_memory(err);
    } else if (!options.posts_events || (assessor->announcer = announcer_new(loop, err))) {
        assessor->options = options;
        assessor->looks.names = options.names;
        assessor->looks.retention = options.store->limits.retention;
        describe_each(&assessor->metrics, options.names_releases);
        describe_all(&assessor->metrics);
        timer_set(assessor->timer, 0);
        return assessor;
    }
    assessor_free(assessor);
    return NULL;
}

void assessor_close(struct assessor *assessor) {
    if (!assessor)
        return;
    assessor->is_closed = true;
    assessor->looks.query.is_unwanted = true;
    evtimer_del(assessor->timer);
}

void assessor_free(struct assessor *assessor) {
    if (!assessor)
        return;
    announcer_free(assessor->announcer);
    timer_free(assessor->timer);
    looks_release(&assessor->looks);
    buffer_release(&assessor->metrics);
    buffer_release(&assessor->next_metrics);
    free(assessor);
}
