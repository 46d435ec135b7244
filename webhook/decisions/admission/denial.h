/* denial.h: decides what `deny` refuses. It must never stop what already runs from running, scaling, going back or
 * being debugged. */
#pragma once

#include "webhook/decisions/admission/asker.h"
#include "webhook/decisions/inject/plan.h"

struct change {
    const struct subject *subject;
    const struct plan *plan;
    const struct plan *old_plan; /* NULL on creation */
    const struct ledger *ledger; /* may be NULL */
    enum ownership ownership;
};

bool denial_applies(const struct change *change, const struct container_plan *container);
/* The first finding of the first container that is refused, or NULL. */
const char *denial_first_cause(const struct change *change);
/* Appends the verdict, the offending values and the cures, if any container is refused. Returns whether one is. */
bool denial_explain(const struct change *change, struct buffer *out);
/* The same for an update that writes a running pod's status annotation or injected label by hand. */
bool denial_explain_forgery(const struct subject *pod, const struct subject *old, const struct plan_inputs *inputs,
                            struct buffer *out);
