/* cluster_view.h: what the webhook learns from the cluster: the versions that run, and the rules that a sidecar
 * must meet. Outside a cluster it knows only the versions that it admits itself. */
#pragma once

#include "webhook/decisions/inject/cluster_rules.h"
#include "webhook/decisions/policy/ledger.h"
#include "webhook/server/resource_watch.h"

/* How long a version counts between its admission and the sight of its pod, which something else may yet refuse. */
enum { VIEW_UNCONFIRMED_SECONDS = 60 };

struct rule_watch {
    struct resource_watch watch;
    enum rule_kind kind;
    struct cluster_view *view;
};

/* Start from {0}. */
struct cluster_view {
    struct kube_api *api; /* NULL outside a cluster */
    struct resource_watch pods;
    struct rule_watch rule_watches[RULE_KIND_COUNT];
    struct ledger ledger;
    struct cluster_rules rules;
    struct cluster_rules listed_rules; /* of lists that have not ended yet */
};

MUST_USE bool cluster_view_start(struct cluster_view *view, struct event_base *loop, struct error *err);
void cluster_view_release(struct cluster_view *view);
/* Whether it has had its first look. A failed one counts, so that injection does not depend on it. */
bool cluster_view_is_ready(const struct cluster_view *view);
/* Forgets versions that have had their day, and returns until when one admitted now should count. */
int64_t cluster_view_advance(struct cluster_view *view);
/* The name that the API has for it, such as "limitranges". */
const char *cluster_view_resource(enum rule_kind kind);
