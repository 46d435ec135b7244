/* reconcile.h: one pass that brings the cluster's certificate objects to what they should be.
 * The chart makes them all, empty, so this needs the right to read and patch only those, by name. */
#pragma once

#include "certs/rotation.h"
#include "common/kube_api.h"

struct reconciler {
    struct kube_api *api;
    struct lifetimes lifetimes;
    bool collector;             /* whether there is one to certify */
    bool probe;                 /* whether the configurations of contract/probe.h exist */
    const char *webhook_secret; /* when someone else issues the certificates; else NULL */
    const char *collector_secret;

    time_t authority_expiry; /* of the one that signs; 0 if not ours */
    unsigned long issued;
};

MUST_USE bool certs_reconcile(struct reconciler *reconciler, time_t now, struct error *err);
