/* releases.h: the versions of one service and type, and the verdicts that are kept for them. */
#pragma once

#include "collector/model.h"
#include "collector/store/sql.h"
#include "common/table.h"

enum { STORE_MAX_RELEASES = 1000 };

struct release {
    int64_t profiles, first, last;
};

/* The newest first, by their first profiles. Profiles with no version are of none. Start from {0}. */
struct releases {
    struct table by_version;
};
MUST_USE bool releases_load(sqlite3 *db, const struct selection *selection, struct releases *out, struct error *err);
void releases_release(struct releases *releases);
const char *releases_version(const struct releases *releases, uint32_t index);
const struct release *releases_at(const struct releases *releases, uint32_t index);
/* These give TABLE_NONE if there is none. */
uint32_t releases_find(const struct releases *releases, const char *version);
/* The one that it took over from: the newest that was still running, so not a canary that had been withdrawn. */
uint32_t releases_find_base(const struct releases *releases, uint32_t index);
/* Whether it has stopped, and its base has gone on. */
bool releases_is_withdrawn(const struct releases *releases, uint32_t index, uint32_t base);

/* A row of the table `verdicts`. Start from {0}. */
struct kept_verdict {
    struct buffer base, verdict, reply; /* empty if there is none */
    int64_t first, profiles, base_profiles;
    bool is_final, is_withdrawn;
};
void kept_verdict_release(struct kept_verdict *kept);
/* Of the selection's namespace, service, type and version. */
MUST_USE bool store_load_verdict(sqlite3 *db, const struct selection *selection, struct kept_verdict *out,
                                 struct error *err);
MUST_USE bool store_save_verdict(sqlite3 *db, const struct selection *selection, const struct kept_verdict *kept,
                                 struct error *err);
/* Rows of a namespace, a service, a type, a version and a verdict, for each newest release that is not withdrawn. */
struct sql store_select_current_verdicts(sqlite3 *db, struct error *err);
/* Rows of a namespace, a service and a type that have got profiles since the one with that id. */
struct sql store_select_news(sqlite3 *db, int64_t after, struct error *err);
/* Rows of the pods that last sent the selected profiles, the latest first. */
struct sql store_select_pods(sqlite3 *db, const struct selection *selection, int64_t most, struct error *err);
