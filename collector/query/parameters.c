#include "collector/query/parameters.h"

#include <errno.h>
#include <string.h>

#include "collector/api/messages.h"
#include "common/statistics/assessment.h"

#define LATEST (INT64_MAX / MILLISECOND)
/* A parameter's name for the main selection, and for the base of a comparison. */
#define FOR(side, name) ((side) == SIDE_BASE ? "base." name : (name))

/* `from` stays negative if there is none. */
static bool parse_side(struct call *call, enum side side, struct selection *selection, struct pprof_choice *choice) {
    selection->version = call_text_parameter(call, FOR(side, "version"));
    selection->zone = call_text_parameter(call, FOR(side, "zone"));
    selection->pod = call_text_parameter(call, FOR(side, "pod"));
    selection->ended = call_text_parameter(call, FOR(side, "ended"));
    choice->process = call_text_parameter(call, FOR(side, "process"));
    choice->thread = call_text_parameter(call, FOR(side, "thread"));
    selection->to = LATEST;
    selection->max_age = INT64_MAX;
    selection->min_age = selection->from = -1;
    if (!call_number_parameter(call, FOR(side, "from"), 0, LATEST, &selection->from) ||
        !call_number_parameter(call, FOR(side, "to"), 0, LATEST, &selection->to) ||
        !call_number_parameter(call, FOR(side, "minAge"), 0, INT32_MAX, &selection->min_age) ||
        !call_number_parameter(call, FOR(side, "maxAge"), 0, INT32_MAX, &selection->max_age))
        return false;
    selection->from *= MILLISECOND;
    selection->to *= MILLISECOND;
    selection->by_age = selection->min_age >= 0 || selection->max_age < INT64_MAX;
    selection->min_age = selection->min_age < 0 ? 0 : selection->min_age;
    return true;
}

static bool parse_flag(struct call *call, const char *name, bool *out) {
    const char *text = http_exchange_parameter(call->exchange, name) ?: "false";
    *out = strcmp(text, "true") == 0;
    return *out || strcmp(text, "false") == 0 || error_set(&call->err, EINVAL, "%s must be true or false", name);
}

static bool parse_numbers(struct call *call) {
    struct query *query = &call->query;
    query->heaviest = 100;
    if (!call_number_parameter(call, "limit", 1, QUERY_MAX_LIMIT, &query->limit) ||
        !call_number_parameter(call, "steps", 1, QUERY_MAX_STEPS, &query->steps) ||
        !call_number_parameter(call, "heaviest", 1, 100, &query->heaviest) ||
        !call_number_parameter(call, call_spelling(call, "pageSize", "page_size"), 0, INT32_MAX, &call->page_size))
        return false;
    if (!call_number_parameter(call, call_spelling(call, "pageToken", "page_token"), 1, INT64_MAX, &call->page_after))
        return error_set(&call->err, EINVAL, "pageToken is not one that this collector gave");
    if (call->page_size == 0 || call->page_size > PARAMETERS_MAX_PAGE_SIZE)
        call->page_size = PARAMETERS_MAX_PAGE_SIZE;
    return true;
}

static bool parse_statistics(struct call *call) {
    struct query *query = &call->query;
    const char *threshold = http_exchange_parameter(call->exchange, "threshold");
    char *end = "";
    query->threshold = threshold ? strtod(threshold, &end) : ASSESSMENT_DEFAULT_THRESHOLD;
    if (*end || !(query->threshold > 0 && query->threshold <= ASSESSMENT_MOST_THRESHOLD))
        return error_set(&call->err, EINVAL, "threshold must be a percentage above 0, and at most %d",
                         ASSESSMENT_MOST_THRESHOLD);
    query->scale = scale_find(http_exchange_parameter(call->exchange, "scale") ?: scale_name(SCALE_TIME));
    return query->scale <= SCALE_NONE || error_set(&call->err, EINVAL, "scale must be time, share or none");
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

bool parameters_parse(struct call *call, bool needs_service) {
    struct query *query = &call->query;
    struct selection *selection = &query->selection;
    if (!is_well_formed(call->exchange->query))
        return error_set(&call->err, EINVAL, "each parameter of the query must be NAME=VALUE");
    if (call->project && !api_check_project(call->project, &call->err))
        return false;
    selection->project = call->project ?: call_text_parameter(call, "project");
    selection->namespace = call_text_parameter(call, "namespace");
    selection->service = call_text_parameter(call, "service");
    query->choice.group_key = call_text_parameter(call, "groupBy");
    query->function = call_text_parameter(call, "function");
    query->file = call_text_parameter(call, "file");
    query->names = &call->collector->names;
    if (!parse_flag(call, "average", &query->averages) || !parse_flag(call, "prefersSingles", &query->prefers_singles))
        return false;
    const char *type = http_exchange_parameter(call->exchange, "type");
    if (type && !(selection->type = api_type_find(type)))
        return error_set(&call->err, EINVAL, "\"%.100s\" is not a profile type", type);
    if (needs_service && !(selection->service && selection->type))
        return error_set(&call->err, EINVAL, "service and type are required");
    if (needs_service && !selection->namespace)
        selection->namespace = "";
    query->base = *selection; /* of the same namespace, which is the one that the access check looks at */
    if (!parse_side(call, SIDE_NEW, selection, &query->choice) ||
        !parse_side(call, SIDE_BASE, &query->base, &query->base_choice))
        return false;
    query->has_to = selection->to < LATEST * MILLISECOND;
    query->asked_from = selection->from;
    return parse_numbers(call) && parse_statistics(call);
}
