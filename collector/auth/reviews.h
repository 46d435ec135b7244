/* reviews.h: puts TokenReviews and SubjectAccessReviews to the API server, a few at a time, and remembers the answers.
 */
#pragma once

#include <event2/event.h>

#include "common/json.h"

enum {
    REVIEW_MEMORY_SECONDS = 60,
    REVIEW_MAX_REMEMBERED_BYTES = 4 * 1024 * 1024,
    REVIEW_MAX_OPEN_BYTES = 16 * 1024 * 1024,
    REVIEW_MAX_UNDER_WAY = 16,
};

/* What a role can give a user. charts/podprof/templates/ has a ClusterRole for each. */
enum right { RIGHT_READ_PROFILES, RIGHT_UPLOAD_SYMBOLS };

struct reviews;

/* `status` is the review's, and is borrowed. It is NULL, with EAGAIN in `err`, if the API server did not answer. */
typedef void review_done(void *context, const cJSON *status, const struct error *err);

MUST_USE struct reviews *reviews_new(struct event_base *loop, struct error *err);
/* Fails each open review, and takes no more. */
void reviews_close(struct reviews *reviews);
/* Takes NULL. */
void reviews_free(struct reviews *reviews);

/* Each of these calls `done` exactly once, later. False, with no call, when closed, overloaded or out of memory. */
/* A NULL audience is the API server's own. */
MUST_USE bool review_token(struct reviews *reviews, const char *token, const char *audience, review_done *done,
                           void *context);
/* Has `user`, from a TokenReview, the right in the namespace? "" is all of them. */
MUST_USE bool review_access(struct reviews *reviews, const cJSON *user, enum right right, const char *namespace,
                            review_done *done, void *context);
