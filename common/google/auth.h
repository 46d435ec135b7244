/* auth.h: keeps one Google access token fresh, in memory only. It starts to fetch as soon as the loop runs, and never
 * gives up. The credentials are looked for anew each time, so a file may appear late or be replaced. */
#pragma once

#include "common/google/credentials.h"

#define GOOGLE_SCOPE_WRITE_PROFILES "https://www.googleapis.com/auth/monitoring.write"
#define GOOGLE_SCOPE_READ_PROFILES "https://www.googleapis.com/auth/monitoring"

struct google_auth;

/* The pointers must outlive the google_auth. */
struct google_auth_options {
    const cJSON *credentials; /* or NULL, for Application Default Credentials */
    const char *scope;
    int64_t patience;               /* scales every retry delay; 0 is the usual minute */
    void (*settled)(void *context); /* a fetch ended, well or badly; may be NULL */
    void *context;
};

MUST_USE struct google_auth *google_auth_new(struct http_client *client, const struct google_auth_options *options,
                                             struct error *err);
/* Call it before the client is freed. */
void google_auth_free(struct google_auth *auth);
void release_google_auth(struct google_auth **auth);

/* NULL while there is no live token. It lasts until the loop next runs. */
const char *google_auth_token(const struct google_auth *auth);
/* For a command line: runs the loop until there is a token, or a fetch has failed. */
MUST_USE const char *google_auth_wait(struct google_auth *auth, struct error *err);
/* Fetches now if there is no token, however long the last failure asked to wait. */
void google_auth_hurry(struct google_auth *auth);

/* Counts the tokens fetched, and so names the present one. */
unsigned google_auth_serial(const struct google_auth *auth);
/* Reports a 401 for the token of that serial. True if another is on its way or here, and worth one more try. */
bool google_auth_refused(struct google_auth *auth, unsigned serial);

/* Why the last fetch failed, or NULL. The code is EHOSTUNREACH (no metadata server), EAGAIN (a token service is out
 * of reach), EACCES (refused), or another (the credentials cannot be used). */
const struct error *google_auth_problem(const struct google_auth *auth);
/* Those of the last fetch; they give the project and the quota project. */
const struct google_credentials *google_auth_credentials(const struct google_auth *auth);
