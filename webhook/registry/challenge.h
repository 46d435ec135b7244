/* challenge.h: how a registry wants to be logged in to, and what its token service answers. */
#pragma once

#include "common/buffer.h"

enum { REGISTRY_TOKEN_MAX_BYTES = 32 * 1024 };

enum login_scheme { LOGIN_UNKNOWN, LOGIN_BASIC, LOGIN_BEARER };

/* Start from {0}. */
struct challenge {
    enum login_scheme scheme;
    struct buffer realm, service; /* of LOGIN_BEARER. The realm is the token service's URL */
};

/* Reads the value of WWW-Authenticate (RFC 9110). Of several schemes it takes Bearer, then Basic. */
void challenge_read(const char *header, struct challenge *out);
void challenge_release(struct challenge *challenge);

/* Appends the URL that gives a token to pull from `repository`. Whatever scope the registry suggested is ignored. */
bool challenge_append_token_url(const struct challenge *challenge, const char *repository, struct buffer *url);
/* Appends the token of a token service's reply. False if it has none that can go in a header. */
MUST_USE bool token_reply_read(const char *body, size_t length, struct buffer *token);
