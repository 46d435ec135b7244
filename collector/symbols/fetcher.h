/* fetcher.h: a thread that brings debug files from a debuginfod server to the shelf, one at a time, and remembers which
 * it could not get. For any thread; no call waits for the server. */
#pragma once

#include "collector/symbols/shelf.h"

enum {
    FETCHER_MAX_BUILDS = 1024,     /* that wait, or whose failure is remembered */
    FETCHER_MAX_WAITING = 64,      /* of those, that wait for one namespace */
    FETCHER_MISSING_SECONDS = 600, /* until a file that the server lacks is asked for again */
    FETCHER_FAILED_SECONDS = 60,   /* the same, after another failure */
};

struct fetcher;

/* Borrows both. */
MUST_USE struct fetcher *fetcher_start(struct shelf *shelf, const char *url, struct error *err);
/* Ends a download that is under way. Takes NULL. */
void fetcher_stop(struct fetcher *fetcher);
bool fetcher_is_server_url(const char *url);

/* Asks for a file that is not on the shelf. Returns when it was first asked for, on the steady clock; or 0 and the
 * cause, if it is not coming. That is EAGAIN if too many are waiting. */
int64_t fetcher_ask(struct fetcher *fetcher, const char *namespace, const char *build_id, struct error *err);
bool fetcher_is_coming(struct fetcher *fetcher, const char *build_id);

void fetcher_metrics(const struct fetcher *fetcher, struct buffer *out);
