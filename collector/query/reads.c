#include "collector/query/reads.h"

#include <errno.h>
#include <malloc.h>
#include <sys/param.h>

#include "collector/store/read.h"
#include "common/json_writer.h"

static void reply_and_trim(struct call *call) {
    call_reply(call);
    malloc_trim(0); /* a merge's memory would otherwise stay with its thread */
}

static void submit(struct call *call, call_work *work, call_stage *next) {
    if (workers_backlog(call->collector->readers) >= READS_MAX_BACKLOG)
        call_refuse(call, EAGAIN, "the limit of %d queries are under way: try again shortly", READS_MAX_BACKLOG);
    else
        call_submit(call, call->collector->readers, work, next);
}

static bool list_profiles(struct call *call, sqlite3 *db) {
    return store_list(db, &call->query.selection, call->page_after, call->page_size, &call->reply, &call->err);
}

static bool list_services(struct call *call, sqlite3 *db) {
    return store_services(db, &call->query.selection, &call->reply, &call->err);
}

static bool list_choices(struct call *call, sqlite3 *db) {
    return store_choices(db, &call->query.selection, &call->reply, &call->err);
}

/* A sum may outlast its first profiles, so the retention is applied here too. */
static struct query *within_retention(struct call *call) {
    struct query *query = &call->query;
    int64_t oldest = clock_calendar() - call->collector->store.limits.retention;
    query->selection.from = MAX(query->selection.from, oldest);
    query->base.from = MAX(query->base.from, oldest);
    return query;
}

static bool run_query(struct call *call, sqlite3 *db) {
    return query_run(db, within_retention(call), call->answer, &call->reply, &call->err);
}

static bool run_query_with_names(struct call *call, sqlite3 *db) {
    return query_run_with_names(db, within_retention(call), call->answer, &call->reply, &call->err);
}

static void ask(struct call *call, call_work *work, query_function *answer) {
    call->answer = answer;
    submit(call, work, reply_and_trim);
}

static void ask_about_function(struct call *call, query_function *answer) {
    if (call->query.function)
        ask(call, run_query_with_names, answer);
    else
        call_refuse(call, EINVAL, "function is required");
}

void reads_list(struct call *call) {
    submit(call, list_profiles, call_reply);
}

void reads_services(struct call *call) {
    submit(call, list_services, call_reply);
}

void reads_choices(struct call *call) {
    submit(call, list_choices, call_reply);
}

void reads_status(struct call *call) {
    struct json_writer json = {.out = &call->reply};
    json_begin_object(&json, NULL);
    json_write_integer(&json, "now", clock_calendar() / MILLISECOND + 1); /* as a `to`, which is left out */
    json_write_flag(&json, "isEphemeral", call->collector->is_ephemeral);
    json_write_flag(&json, "isInCluster", call->collector->reviews != NULL);
    json_end_object(&json);
    call_reply(call);
}

void reads_tree(struct call *call) {
    ask(call, run_query_with_names, query_tree);
}

void reads_profile(struct call *call) {
    call->content_type = "application/octet-stream";
    ask(call, run_query_with_names, query_profile);
}

void reads_history(struct call *call) {
    ask_about_function(call, query_history);
}

void reads_lines(struct call *call) {
    ask_about_function(call, query_lines);
}

void reads_comparison(struct call *call) {
    ask(call, run_query_with_names, query_comparison);
}

void reads_verdict(struct call *call) {
    ask(call, run_query_with_names, query_verdict);
}

void reads_releases(struct call *call) {
    ask(call, run_query, query_releases);
}

void reads_timeline(struct call *call) {
    ask(call, run_query, query_timeline);
}

void reads_fleet(struct call *call) {
    ask(call, run_query, query_fleet);
}

void reads_fleet_functions(struct call *call) {
    enum api_type type = call->query.selection.type;
    if (type == api_type_find(profile_type_name(PROFILE_CPU)) || type == api_type_find(profile_type_name(PROFILE_HEAP)))
        ask(call, run_query, query_fleet_functions);
    else
        call_refuse(call, EINVAL, "type must be cpu or heap");
}
