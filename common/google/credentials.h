/* credentials.h: finds Application Default Credentials, and writes and reads the exchanges that turn them into an
 * access token. It sends nothing; auth.h does. */
#pragma once

#include "common/http/client.h"
#include "common/json.h"

enum {
    GOOGLE_CREDENTIALS_MAX_BYTES = 64 * 1024,
    GOOGLE_TOKEN_MAX_BYTES = 16 * 1024,
    GOOGLE_MAX_IMPERSONATIONS = 4,
};

enum google_grant {
    GOOGLE_GRANT_METADATA,
    GOOGLE_GRANT_KEY,
    GOOGLE_GRANT_USER,
    GOOGLE_GRANT_WORKFORCE_USER,
    GOOGLE_GRANT_FEDERATED
};

/* A first token is got by `grant`, and then traded once for each impersonation. */
struct google_credentials {
    cJSON *file; /* NULL for the metadata server */
    enum google_grant grant;
    const cJSON *source; /* the part of the file that the grant uses */
    const cJSON *impersonations[GOOGLE_MAX_IMPERSONATIONS];
    size_t impersonation_count;
};

/* Takes the first of: `configured` (copied; may be NULL), the file that GOOGLE_APPLICATION_CREDENTIALS names,
 * gcloud's file, the metadata server. Release `credentials` even if it fails. */
MUST_USE bool google_credentials_find(const cJSON *configured, struct google_credentials *credentials,
                                      struct error *err);
void google_credentials_release(struct google_credentials *credentials);

/* The file's "type", or "metadata". */
const char *google_credentials_type(const struct google_credentials *credentials);
/* These are "" when neither the environment nor the file says. */
const char *google_credentials_project(const struct google_credentials *credentials);
const char *google_credentials_quota_project(const struct google_credentials *credentials);
void google_credentials_account(const struct google_credentials *credentials, char *email, size_t size);

/* A request, and what it points into. Start from {0}. */
struct google_exchange {
    struct http_request request;
    /* private */
    struct buffer body, authorization;
    const char *headers[2];
};

/* Fills in the request for `step`: 0 is the grant (but the metadata server's), and the impersonations
 * follow. It points into `credentials` too. */
MUST_USE bool google_exchange_write(const struct google_credentials *credentials, size_t step, const char *scope,
                                    struct google_exchange *exchange, struct error *err);
void google_exchange_release(struct google_exchange *exchange);
/* Appends the token of any step's reply, and gives its lifetime in nanoseconds. The code is EACCES for a refusal,
 * and EAGAIN where a retry may help. The error never quotes a token. */
MUST_USE bool google_exchange_read(const struct http_reply *reply, struct buffer *token, int64_t *lifetime,
                                   struct error *err);
