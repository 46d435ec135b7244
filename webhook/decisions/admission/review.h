/* review.h: answers an AdmissionReview. Mutation never refuses; validation never patches. */
#pragma once

#include "webhook/decisions/admission/sharing.h"
#include "webhook/decisions/inject/plan.h"
#include "webhook/decisions/inject/unmirrored.h"

/* Two objects of the API server's 3 MiB, and what surrounds them. */
enum { REVIEW_MAX_BYTES = 8 * 1024 * 1024 };

enum review_phase { REVIEW_MUTATE, REVIEW_VALIDATE, REVIEW_PHASE_COUNT };

enum review_outcome {
    OUTCOME_IGNORED, /* not opted in, or nothing to do */
    OUTCOME_INJECTED,
    OUTCOME_MIRRORED,
    OUTCOME_SKIPPED, /* opted in, but left alone for a stated reason */
    OUTCOME_FAILED,  /* admitted unchanged, because the patch was in doubt */
    OUTCOME_ALLOWED,
    OUTCOME_MISSED, /* a pod that should have the sidecar is admitted without it */
    OUTCOME_DENIED,
    OUTCOME_COUNT
};
extern const char *const review_outcome_names[];

/* The state of the webhook that a review reads and adds to. */
struct reviewer {
    const struct policy *policy;
    const struct settings *settings;
    int64_t now; /* seconds since 1970 */
    struct ledger *ledger;
    int64_t admitted_until;  /* how long a version that this review admits is counted, unless its pod is then seen */
    struct sharing *sharing; /* may be NULL */
    const struct cluster_rules *rules;   /* may be NULL */
    const struct image_source *images;   /* may be NULL. A workload only warms it, and validation does not ask */
    const struct unmirrored *unmirrored; /* one for each owner_kind, or NULL */
};

/* Start from {0}. */
struct review_result {
    struct buffer reply;
    enum review_outcome outcome;
    unsigned findings[FINDING_COUNT]; /* not counted for a dry run, nor twice for one object */
    struct remarks warnings;
    struct buffer denial;
    char object[400]; /* "Deployment shop/cart" */
    char namespace[64];
    bool is_dry_run;
    bool is_waiting; /* for an image's facts: there is no reply, and nothing was counted */
    bool has_waited; /* an earlier call about the pod, perhaps to another replica, has used up its deadline */
};

/* False if the body is no AdmissionReview. */
MUST_USE bool review_answer(const struct reviewer *reviewer, enum review_phase phase, bool is_namespace_enabled,
                            const char *body, size_t length, struct review_result *result, struct error *err);
void review_result_release(struct review_result *result);

/* As json_parse, but a NUL in a string, which the API server allows, becomes U+FFFF. Refusing such an object would let
 * it past `deny`, or stall a watch. */
MUST_USE cJSON *review_parse_json(const char *body, size_t length, struct error *err);
/* The same for a review's body. Of one with too many values, it gives only what outline.h keeps. */
MUST_USE cJSON *review_parse(const char *body, size_t length, bool *is_outline, struct error *err);
