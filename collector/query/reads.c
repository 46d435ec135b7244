#include "collector/query/reads.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>
#include <sys/param.h>

#include "collector/api/messages.h"
#include "collector/store/read.h"
#include "collector/symbols/rename.h"

static bool parse_numbers(struct call *call) {
    const int64_t latest = INT64_MAX / MILLISECOND;
    struct query *query = &call->query;
    struct selection *selection = &query->selection;
    selection->to = latest;
    selection->max_age = INT64_MAX;
    selection->min_age = -1;
    selection->from = -1;
    query->heaviest = 100;
    if (!call_number_parameter(call, "from", 0, latest, &selection->from) ||
        !call_number_parameter(call, "to", 0, latest, &selection->to) ||
        !call_number_parameter(call, "minAge", 0, INT32_MAX, &selection->min_age) ||
        !call_number_parameter(call, "maxAge", 0, INT32_MAX, &selection->max_age) ||
        !call_number_parameter(call, "limit", 1, QUERY_MAX_LIMIT, &query->limit) ||
        !call_number_parameter(call, "steps", 1, QUERY_MAX_STEPS, &query->steps) ||
        !call_number_parameter(call, "heaviest", 1, 100, &query->heaviest) ||
        !call_number_parameter(call, call_spelling(call, "pageSize", "page_size"), 0, INT32_MAX, &call->page_size))
        return false;
    if (!call_number_parameter(call, call_spelling(call, "pageToken", "page_token"), 1, INT64_MAX, &call->page_after))
        return error_set(&call->err, EINVAL, "pageToken is not one that this collector gave");
    if (call->page_size == 0 || call->page_size > READS_MAX_PAGE_SIZE)
        call->page_size = READS_MAX_PAGE_SIZE;
    query->has_to = selection->to < latest;
    query->asked_from = selection->from *= MILLISECOND;
    selection->to *= MILLISECOND;
    selection->by_age = selection->min_age >= 0 || selection->max_age < INT64_MAX;
    selection->min_age = selection->min_age < 0 ? 0 : selection->min_age;
    return true;
}

/* libevent drops every parameter if one lacks its "=", and a request would then select more than it says. */
static bool is_well_formed(const char *query) {
    for (size_t length; *query; query += length + (query[length] == '&')) {
        length = strcspn(query, "&");
        size_t name = strcspn(query, "=");
        if (name == 0 || name >= length)
            return false;
    }
    return true;
}

bool reads_parse(struct call *call, bool needs_service) {
    struct selection *selection = &call->query.selection;
    if (!is_well_formed(call->exchange->query))
        return error_set(&call->err, EINVAL, "each parameter of the query must be NAME=VALUE");
    if (call->project && !api_check_project(call->project, &call->err))
        return false;
    selection->project = call->project ?: call_text_parameter(call, "project");
    selection->namespace = call_text_parameter(call, "namespace");
    selection->service = call_text_parameter(call, "service");
    selection->version = call_text_parameter(call, "version");
    selection->zone = call_text_parameter(call, "zone");
    selection->pod = call_text_parameter(call, "pod");
    selection->ended = call_text_parameter(call, "ended");
    call->query.choice = (struct pprof_choice){.process = call_text_parameter(call, "process"),
                                               .thread = call_text_parameter(call, "thread"),
                                               .group_key = call_text_parameter(call, "groupBy")};
    call->query.function = call_text_parameter(call, "function");
    call->query.file = call_text_parameter(call, "file");
    call->query.names = &call->collector->names;
    const char *average = http_exchange_parameter(call->exchange, "average") ?: "false";
    if (!(call->query.averages = strcmp(average, "true") == 0) && strcmp(average, "false") != 0)
        return error_set(&call->err, EINVAL, "average must be true or false");
    const char *type = http_exchange_parameter(call->exchange, "type");
    if (type && !(selection->type = api_type_find(type)))
        return error_set(&call->err, EINVAL, "\"%.100s\" is not a profile type", type);
    if (needs_service && !(selection->service && selection->type))
        return error_set(&call->err, EINVAL, "service and type are required");
    if (needs_service && !selection->namespace)
        selection->namespace = "";
    return parse_numbers(call);
}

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
static bool run_query(struct call *call, sqlite3 *db) {
    struct selection *selection = &call->query.selection;
    selection->from = MAX(selection->from, clock_calendar() - call->collector->store.limits.retention);
    buffer_clear(&call->reply);
    return sql_run(db, "BEGIN", &call->err) &&
           sql_end_transaction(db, call->answer(db, &call->query, &call->reply, &call->err), &call->err);
}

/* Only a run of the query shows which addresses need names. If debug files then give some, it runs again. */
static bool run_query_with_names(struct call *call, sqlite3 *db) {
    struct query *query = &call->query;
    AUTO(naming_end) struct naming naming = naming_begin(query->names, query->selection.namespace);
    query->editor = (struct pprof_editor){rename_frames, &naming};
    do {
        if (!run_query(call, db))
            return false;
    } while (naming_await_more(&naming, &query->is_unwanted));
    return true;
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
