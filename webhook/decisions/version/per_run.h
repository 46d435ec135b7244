/* per_run.h: cuts out of a name what was made up for one run of a job, as by Spark, Argo Workflows or generateName. */
#pragma once

#include "webhook/decisions/version/per_pod.h"

/* Returns whether it cut anything, which may be all of it. The names of what keeps running are left alone.
 * `is_chosen`: an author gave it as the service's name, so only what is unmistakable counts. */
bool per_run_cut(char *name, const struct pod_identity *pod, bool is_chosen);
