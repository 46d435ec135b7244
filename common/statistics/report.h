/* report.h: a comparison or a verdict as JSON and in words, the same for the API, the commands and Events.
 * Each writes members of an object that the caller has begun. docs/verdicts.md describes them. */
#pragma once

#include "common/json_writer.h"
#include "common/statistics/assessment.h"

enum { REPORT_MAX_NAME_BYTES = 1024 /* in a verdict */ };

/* `names` are the sides'. Past `most_bytes`, the functions that changed least are left out. */
void report_comparison(struct json_writer *json, const struct comparison *comparison,
                       const char *const names[SIDE_COUNT], size_t most_bytes);
void report_assessment(struct json_writer *json, const struct assessment *assessment,
                       const char *const names[SIDE_COUNT]);
/* {"base": ..., "new": ...} */
void report_pair(struct json_writer *json, const char *key, double base, double new);

/* In a parsed reply of the collector: its note on names that a side has not got yet, or NULL. */
const char *report_find_pending_names(const cJSON *reply);
