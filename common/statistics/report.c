#include "common/statistics/report.h"

#include <math.h>
#include <string.h>

#include "common/statistics/wording.h"
#include "common/symbols/collector_terms.h"

void report_pair(struct json_writer *json, const char *key, double base, double new) {
    json_begin_object(json, key);
    json_write_number(json, "base", base);
    json_write_number(json, "new", new);
    json_end_object(json);
}

static void write_sides(struct json_writer *json, const struct side_summary sides[SIDE_COUNT]) {
    report_pair(json, "profiles", (double)sides[SIDE_BASE].profiles, (double)sides[SIDE_NEW].profiles);
    report_pair(json, "pods", sides[SIDE_BASE].pods, sides[SIDE_NEW].pods);
}

/* `lines` has a NUL after each note. */
static void write_notes(struct json_writer *json, const struct buffer *lines) {
    json->out->failed |= lines->failed;
    json_begin_array(json, "notes");
    for (size_t at = 0; !lines->failed && at < lines->length; at += strlen(lines->data + at) + 1)
        json_write_text(json, NULL, lines->data + at);
    json_end_array(json);
}

static double rounded(double percent) {
    return round(percent * 1e9) / 1e9 + 0.0; /* adding makes -0 plain */
}

/* ---- A comparison ---- */

static void write_change(struct json_writer *json, const char *key, const char *interval_key,
                         const struct change *change) {
    json_begin_object(json, key);
    json_write_number(json, "base", change->amounts[SIDE_BASE]);
    json_write_number(json, "new", change->amounts[SIDE_NEW]);
    json_write_number(json, "percent", rounded(change_in_all(change)));
    json_end_object(json);
    json_begin_object(json, interval_key);
    json_write_number(json, "low", rounded(change->low + change->explained));
    json_write_number(json, "high", rounded(change->high + change->explained));
    if (change->explained != 0)
        json_write_number(json, "moved", rounded(change->explained));
    json_write_text(json, "outcome", change_outcome_name(change->outcome));
    json_end_object(json);
}

void report_comparison(struct json_writer *json, const struct comparison *comparison,
                       const char *const names[SIDE_COUNT], size_t most_bytes) {
    const struct evidence *evidence = comparison->evidence;
    AUTO(buffer_release) struct buffer notes = {0};
    wording_note_comparison(&notes, comparison, names);
    json_write_text(json, "scale", scale_name(comparison->scale));
    write_sides(json, comparison->sides);
    write_change(json, "all", "allInterval", &comparison->whole);
    json_begin_array(json, "functions");
    size_t listed = 0;
    while (listed < comparison->count && json->out->length < most_bytes) {
        const struct function_change *each = &comparison->functions[listed++];
        json_begin_object(json, NULL);
        json_write_text(json, "function", evidence_name(evidence, each->function));
        json_write_text(json, "file", evidence_file(evidence, each->function));
        write_change(json, "self", "selfInterval", &each->of[REACH_SELF]);
        write_change(json, "total", "totalInterval", &each->of[REACH_TOTAL]);
        if (each->partner != TABLE_NONE)
            json_write_text(json, "movedWith", evidence_name(evidence, each->partner));
        json_end_object(json);
    }
    json_end_array(json);
    if (listed < comparison->count) {
        buffer_printf(&notes, "The %zu functions that changed least are not listed.", comparison->count - listed);
        buffer_append(&notes, "", 1);
    }
    write_notes(json, &notes);
}

/* ---- A verdict ---- */

static void write_interval(struct json_writer *json, const struct change *change, bool is_changed) {
    json_write_number(json, "change", rounded(change->percent));
    json_write_number(json, "low", rounded(change->low));
    json_write_number(json, "high", rounded(change->high));
    json_write_flag(json, "isChanged", is_changed);
}

static void write_cut(struct json_writer *json, const char *key, const char *text) {
    json_write_bytes(json, key, text, strnlen(text, REPORT_MAX_NAME_BYTES));
}

static void write_functions(struct json_writer *json, const struct assessment *assessment) {
    const struct evidence *evidence = assessment->comparison.evidence;
    json_begin_array(json, "functions");
    for (const struct judged_function *each = assessment->functions; each < assessment->functions + assessment->count;
         each++) {
        json_begin_object(json, NULL);
        write_cut(json, "name", evidence_name(evidence, each->function->function));
        write_cut(json, "file", evidence_file(evidence, each->function->function));
        json_write_text(json, "of", each->reach == REACH_SELF ? "self" : "total");
        write_interval(json, &each->function->of[each->reach], each->is_changed);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_whole(struct json_writer *json, const struct assessment *assessment) {
    json_begin_object(json, "whole");
    write_interval(json, &assessment->whole, assessment->is_whole_changed);
    json_end_object(json);
    if (assessment->comparison.evidence->are_snapshots)
        return;
    json_begin_object(json, "traffic");
    json_write_text(json, "finding",
                    (const char *const[]){"same", "differs", "unknown", "unknown"}[assessment->traffic]);
    json_write_number(json, "ratio", rounded(assessment->comparison.traffic));
    json_end_object(json);
}

void report_assessment(struct json_writer *json, const struct assessment *assessment,
                       const char *const names[SIDE_COUNT]) {
    AUTO(buffer_release) struct buffer summary = {0}, notes = {0};
    wording_sum_up(&summary, assessment);
    wording_note_assessment(&notes, assessment, names);
    json->out->failed |= summary.failed;
    json_write_text(json, "verdict", ruling_name(assessment->ruling));
    json_write_text(json, "base", names[SIDE_BASE]);
    json_write_text(json, "new", names[SIDE_NEW]);
    json_write_text(json, "summary", buffer_text(&summary));
    write_notes(json, &notes);
    json_write_number(json, "threshold", assessment->threshold);
    write_sides(json, assessment->comparison.sides);
    if (assessment->ruling == RULING_UNDECIDED)
        json_write_integer(json, "neededProfiles", assessment->needed_profiles);
    if (assessment->comparison.functions)
        write_whole(json, assessment);
    write_functions(json, assessment);
}

/* ---- Reading ---- */

const char *report_find_pending_names(const cJSON *reply) {
    const cJSON *side, *comment;
    cJSON_ArrayForEach (side, json_get(reply, "sides")) {
        cJSON_ArrayForEach (comment, json_get(side, "comments")) {
            if (strncmp(cJSON_GetStringValue(comment) ?: "", SYMBOLS_PENDING_NOTE, strlen(SYMBOLS_PENDING_NOTE)) == 0)
                return comment->valuestring;
        }
    }
    return NULL;
}
