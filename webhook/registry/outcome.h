/* outcome.h: how a lookup ended, for metrics, and a failure's cause and cure, for the pod's status. A sentence is
 * shown to whoever made the pod, so it repeats nothing that a server said. */
#pragma once

#include "common/http/client.h"
#include "webhook/registry/location.h"

enum lookup_outcome {
    LOOKUP_FOUND,
    LOOKUP_UNCHANGED, /* the tag still names what is in the cache */
    LOOKUP_UNREACHABLE,
    LOOKUP_UNTRUSTED,
    LOOKUP_FORBIDDEN_ADDRESS,
    LOOKUP_TIMEOUT,
    LOOKUP_DENIED,
    LOOKUP_NOT_FOUND,
    LOOKUP_RATE_LIMITED,
    LOOKUP_SERVER_ERROR,
    LOOKUP_BAD_REPLY,
    LOOKUP_OUTCOME_COUNT
};
extern const char *const lookup_outcome_names[LOOKUP_OUTCOME_COUNT];

enum { LOOKUP_SENTENCE_BYTES = 320, RETRY_AFTER_LEAST_SECONDS = 30, RETRY_AFTER_MOST_SECONDS = 600 };

struct lookup_verdict {
    enum lookup_outcome outcome;
    char sentence[LOOKUP_SENTENCE_BYTES]; /* "" for a success */
    int64_t retry_after;                  /* of LOOKUP_RATE_LIMITED, in nanoseconds */
};

/* `deed` is what the registry did, or NULL for the outcome's usual words. */
struct lookup_verdict lookup_failure(const struct image_location *image, enum lookup_outcome outcome, const char *deed);
/* For a reply that is no success, redirect or challenge. */
struct lookup_verdict lookup_failure_of_reply(const struct image_location *image, const struct http_reply *reply);
