/* naming.h: one query's use of debug files. It finds the file for each build id among its namespace's, or else at
 * debuginfod; has the addresses read that are new; and waits for them, but not for long. */
#pragma once

#include <stdatomic.h>

#include "collector/symbols/fetcher.h"
#include "collector/symbols/library.h"

enum {
    NAMING_MAX_BUILDS = 1024,          /* of one query */
    NAMING_MAX_NEW_ADDRESSES = 131072, /* that one query asks for; the next query asks for more */
    /* For how long after a file or an address was first asked for, by any query, a query waits for it. */
    NAMING_FETCH_SECONDS = 3,
    NAMING_READ_SECONDS = 10,
    NAMING_MAX_WAIT_SECONDS = 15, /* of one query, in all */
    NAMING_MAX_RERUNS = 3,
};

/* What the queries share. */
struct name_sources {
    struct shelf *shelf;
    struct library *library;
    struct fetcher *fetcher; /* NULL without --debuginfod */
};

/* Start from {0}, and close it whatever the outcome. `debuginfod` is a URL, which is borrowed, or NULL. */
MUST_USE bool name_sources_open(struct name_sources *sources, const char *data_folder, int64_t max_bytes,
                                const char *debuginfod, struct error *err);
void name_sources_close(struct name_sources *sources);
void name_sources_metrics(const struct name_sources *sources, struct buffer *out);

/* How one build stands in this query. It has a book, or its file is coming, or `absence` says why not. */
struct build {
    struct book *book;
    int64_t fetch_asked;
    struct error absence;
    bool lacks_addresses; /* the caller sets it, when the book has not read one */
};

struct naming {
    const struct name_sources *sources;
    const char *namespace;
    size_t new_addresses_left;
    /* private */
    struct table builds; /* by build id */
    int64_t patience;
    unsigned reruns;
};

struct naming naming_begin(const struct name_sources *sources, const char *namespace);
void naming_end(struct naming *naming);

/* Whether it has met NAMING_MAX_BUILDS. */
bool naming_is_full(const struct naming *naming);
/* Takes the library's lock. The build lasts until the next call. NULL past the limit, or if memory runs out. */
struct build *naming_find_build(struct naming *naming, const char *build_id);
/* Waits for what this run of the query lacked. True if some of it has come, so that another run would have more. */
bool naming_await_more(struct naming *naming, const atomic_bool *is_unwanted);
