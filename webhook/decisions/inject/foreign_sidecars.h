/* foreign_sidecars.h: judges the versions that podprof sidecars declare where the webhook did not write them, since a
 * hand-written one would otherwise get past the policy. */
#pragma once

#include "webhook/decisions/inject/plan.h"

/* As plan_make. Then it adds, as TREAT_OWN_AGENT, what any podprof sidecar in the pod would report beyond the plan's
 * own outcomes. */
MUST_USE bool plan_with_foreign_sidecars(const struct subject *subject, const struct plan_inputs *inputs,
                                         struct plan *plan);
