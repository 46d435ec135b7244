/* ledger.h: the versions that each service has run lately. Times are seconds on any one clock. Start from {0}. */
#pragma once

#include "common/table.h"

enum {
    LEDGER_DAY_SECONDS = 24 * 60 * 60,
    LEDGER_MAX_VERSIONS = 50000, /* when it is full, every new version is over budget */
};

#define VERSION_OVER_BUDGET "over-budget"

struct deployment {
    const char *namespace, *service, *version;
};

struct ledger {
    struct table versions;   /* namespace NUL service NUL version -> when it expires */
    struct table services;   /* namespace NUL service -> how many versions */
    struct table namespaces; /* namespace -> how many services */
    int64_t next_expiry;
};

/* Counts the version until `expiry`, or until later if it is so counted already. `over-budget` is never counted. */
void ledger_record(struct ledger *ledger, const struct deployment *deployment, int64_t expiry);
/* Forgets what has expired. Costs nothing if that is nothing. */
void ledger_expire(struct ledger *ledger, int64_t now);
void ledger_release(struct ledger *ledger);

bool ledger_has(const struct ledger *ledger, const struct deployment *deployment);
/* How many versions the deployment's service has. */
unsigned ledger_count(const struct ledger *ledger, const struct deployment *deployment);
unsigned ledger_count_services(const struct ledger *ledger, const char *namespace);
/* For walking it: `id` is below ledger->services.count. Sets the namespace and service, and returns the count. */
unsigned ledger_service(const struct ledger *ledger, uint32_t id, struct deployment *deployment);
