/* inject.h: changes a pod or a workload, through a patch on subject->object. */
#pragma once

#include "webhook/decisions/inject/patch.h"
#include "webhook/decisions/inject/plan.h"

/* Carries out a plan, then checks the pod that results. After a failure the patch must not be used. */
MUST_USE bool inject_plan(const struct subject *subject, const struct plan *plan, const struct settings *settings,
                          struct patch *patch, struct error *err);
/* Copies a workload's own podprof.dev/ annotations into its template, and takes out the copies of those that went.
 * `old` is the workload before an update, or NULL. */
void inject_mirror(const struct subject *subject, const struct subject *old, struct patch *patch);
