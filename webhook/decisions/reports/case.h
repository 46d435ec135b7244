/* case.h: what the owners of one stored object should hear about it. */
#pragma once

#include "webhook/decisions/inject/plan.h"

enum { CASE_MAX_RESULTS = 16, CASE_KEY_MAX_BYTES = 400 };

/* Start from {0}. */
struct case_draft {
    /* "NAMESPACE KIND NAME" */
    char key[CASE_KEY_MAX_BYTES];
    char parent_key[CASE_KEY_MAX_BYTES]; /* "", or the key of a workload that is better told than `about` */
    struct buffer about;                 /* an ObjectReference, in JSON */
    struct buffer results;               /* an array of a PolicyReport's results with no `resources`, in JSON */
    unsigned count;
    bool is_worth_keeping; /* it has results, or may be a parent */
};

/* Fills in only the key. The items of a list name no kind, so it is given. */
void case_identify(const struct workload_kind *kind, cJSON *object, struct case_draft *out);
/* False when out of memory. */
MUST_USE bool case_judge(const struct workload_kind *kind, const char *api_version, cJSON *object,
                         const struct plan_inputs *inputs, struct case_draft *out);
void case_draft_release(struct case_draft *draft);
