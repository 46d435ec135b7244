/* headers.h: the headers and credentials that a back end puts on one request. Start from {0}. */
#pragma once

#include "sidecar/config.h"

enum { HEADERS_MAX_COUNT = 4 };

struct headers {
    char *lines[HEADERS_MAX_COUNT + 1]; /* "Name: value"; ends with NULL */
    size_t count;
    bool failed;           /* a line could not be added */
    struct buffer token;   /* a bearer token, or empty */
    unsigned token_serial; /* tells a login which of its tokens was refused */
};

PRINTF_LIKE(2) void headers_add(struct headers *headers, const char *format, ...);
/* Adds the token from the settings' file, or else their user name and password, if they have either. */
MUST_USE bool headers_add_configured_credentials(struct headers *headers, const struct backend_config *settings,
                                                 struct error *err);
/* Which of those it would be, for status: "token", "password" or "none". */
const char *headers_configured_credentials(const struct backend_config *settings);
void headers_release(struct headers *headers);
