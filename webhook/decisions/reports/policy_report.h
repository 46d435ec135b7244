/* policy_report.h: a namespace's cases as a PolicyReport. Every one has the same name, so that RBAC can keep the
 * webhook from reading or writing those of other tools. */
#pragma once

#include <openssl/sha.h>

#include "webhook/decisions/reports/casebook.h"

#define POLICY_REPORT_API "wgpolicyk8s.io/v1alpha2"
#define POLICY_REPORT_NAME "podprof"
#define POLICY_REPORT_DIGEST "podprof.dev/digest"
/* The ClusterRole that allows the writing owns what is written, so that it goes with the install. */
#define POLICY_REPORT_OWNER "podprof-reports"

enum { POLICY_REPORT_MAX_RESULTS = 500, POLICY_REPORT_DIGEST_SIZE = 2 * SHA256_DIGEST_LENGTH + 1 };

/* Start from {0}. */
struct policy_report {
    struct buffer json;                     /* empty if there is nothing to report */
    char digest[POLICY_REPORT_DIGEST_SIZE]; /* as in the annotation; "" likewise */
};

/* False when out of memory. */
MUST_USE bool policy_report_make(const struct casebook *book, const char *namespace, const char *owner_uid,
                                 struct policy_report *out);
void policy_report_release(struct policy_report *report);
