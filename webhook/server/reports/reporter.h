/* reporter.h: brings findings to their owners. It judges the objects that the cluster has stored, and takes nothing
 * from admission: so a dry run or a forged review leaves no trace, and a mended or deleted workload's findings go.
 * The chart runs it in the standby, which seldom has a review to answer. Two at once, as in an upgrade, agree. */
#pragma once

#include "common/options.h"
#include "webhook/server/configuration.h"
#include "webhook/server/reports/announcer.h"
#include "webhook/server/reports/publisher.h"
#include "webhook/server/resource_watch.h"

enum { REPORTER_SOURCE_COUNT = 7, REPORTER_REJUDGE_SECONDS = 5 /* at least, between lists of everything */ };

struct report_source {
    struct resource_watch watch;
    struct reporter *reporter;
    const struct workload_kind *kind;
    const char *api_version;
    bool is_listing;
    bool lacks_room; /* for a case, since its last list began */
};

/* Set the first three members, leave the rest zero, and do not move it. */
struct reporter {
    bool is_enabled;
    struct option_list excluded; /* namespaces */
    bool has_lookup;

    struct kube_api *api;
    const struct configuration *configuration;
    struct resource_watch namespaces;
    struct table enabled_namespaces, listed_namespaces;
    struct report_source sources[REPORTER_SOURCE_COUNT];
    struct casebook book;
    struct announcer announcer;
    struct publisher publisher;
    /* What the cases were judged by. It keeps no objects, so when that changes it lists them again. */
    uint64_t judged_loads;
    int64_t judged_day, judged_at;
    bool have_namespaces_changed, has_met_limit;
};

/* Does nothing unless it is enabled and `api` is not NULL. */
MUST_USE bool reporter_start(struct reporter *reporter, struct event_base *loop, struct kube_api *api,
                             const struct configuration *configuration, struct error *err);
/* Call once a second. */
void reporter_tick(struct reporter *reporter);
void reporter_metrics(const struct reporter *reporter, struct buffer *out);
void reporter_release(struct reporter *reporter);
