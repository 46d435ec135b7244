/* files.h: compares two pprof files, and reports as the collector does on two versions. */
#pragma once

#include "common/json.h"
#include "common/statistics/comparison.h"

/* With SCALE_COUNT, it takes sums for two runs of a job, and else amounts for each second or snapshot.
 * The caller deletes the report; NULL on failure. */
MUST_USE cJSON *files_compare(char *const paths[SIDE_COUNT], enum scale scale, struct error *err);
