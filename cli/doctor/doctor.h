/* doctor.h: the links of the chain from an annotation to a stored profile. Each check reports its link, and returns
 * false if the link is broken, which ends the chain. What the user may not read is reported and passed over. */
#pragma once

#include "cli/pods.h"
#include "cli/refusals.h"

enum { DOCTOR_MAX_PODS_ASKED = 5 };

#define DOCTOR_TIMEOUT "--request-timeout=20s"

struct doctor {
    struct kubectl kubectl;
    const char *namespace;
    cJSON *webhooks;  /* the MutatingWebhookConfiguration, or NULL if it could not be read */
    const char *home; /* podprof's own namespace, or NULL likewise */
    bool namespace_opted_in;
    struct workloads workloads; /* of the namespace, or of all */
    struct refusals refusals;
};

/* install.c */
bool doctor_check_version(const struct doctor *doctor);
bool doctor_check_webhook(struct doctor *doctor);
/* collector.c */
bool doctor_check_collector(const struct doctor *doctor);
/* certificate.c */
bool doctor_check_certificate(const struct doctor *doctor, const cJSON *webhook_pod);
/* namespace.c */
bool doctor_check_namespace(struct doctor *doctor);
bool doctor_namespace_opts_in(const cJSON *namespace);
/* workload.c */
bool doctor_is_opted_in(const struct doctor *doctor, const cJSON *workload);
bool doctor_check_workload(const struct doctor *doctor, const cJSON *workload);
/* sidecar.c. `pods` is an array of injected pods. */
bool doctor_check_image(const cJSON *pods);
bool doctor_check_sidecars(const struct doctor *doctor, const cJSON *pods);

/* report.c. Control characters in the text, which may come from a pod, are not printed. */
PRINTF_LIKE(2) bool doctor_ok(const char *link, const char *format, ...);
PRINTF_LIKE(2) bool doctor_note(const char *link, const char *format, ...);
/* For a risk that is no fault of the chain, and so leaves the verdict as it is. */
PRINTF_LIKE(2) void doctor_warn(const char *link, const char *format, ...);
/* Returns false. A cure follows, unless the text holds its own. */
PRINTF_LIKE(2) bool doctor_broken(const char *link, const char *format, ...);
PRINTF_LIKE(1) bool doctor_cure(const char *format, ...);
/* For a kubectl call that failed: the chain goes on without this link. */
bool doctor_unknown(const char *link, const struct error *err);
/* From now on the links are gathered, to be printed by doctor_conclude as JSON. */
void doctor_report_as_json(void);
/* Says what the links that follow are about. `workload` is NULL for the namespace itself. */
void doctor_turn_to(const char *namespace, const cJSON *workload);
/* These help people find their way, and are not in the JSON. */
void doctor_heading(const char *namespace);
void doctor_blank_line(void);
/* Ends the report, and returns the exit status. `failure` is NULL, or why the workloads could not be checked. */
MUST_USE int doctor_conclude(const struct error *failure);
