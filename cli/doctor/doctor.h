/* doctor.h: the links of the chain from an annotation to a stored profile. Each check reports its link, and returns
 * false if the link is broken, which ends the chain. What the user may not read is reported and passed over. */
#pragma once

#include "cli/workloads.h"

enum { DOCTOR_MAX_PODS_ASKED = 5 };

#define DOCTOR_TIMEOUT "--request-timeout=20s"

struct doctor {
    struct kubectl kubectl;
    const char *namespace;
    cJSON *webhooks;  /* the MutatingWebhookConfiguration, or NULL if it could not be read */
    const char *home; /* podprof's own namespace, or NULL likewise */
    bool namespace_opted_in;
    struct workloads workloads;
};

/* install.c */
bool doctor_check_version(const struct doctor *doctor);
bool doctor_check_webhook(struct doctor *doctor);
/* store.c */
void doctor_check_store(const struct doctor *doctor);
/* certificate.c */
bool doctor_check_certificate(const struct doctor *doctor, const cJSON *webhook_pod);
/* namespace.c */
bool doctor_check_namespace(struct doctor *doctor);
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
bool doctor_has_notes(void);

/* pods.c */
bool pod_is_ready(const cJSON *pod);
/* The status of a container or init container, or NULL. */
const cJSON *pod_container_status(const cJSON *pod, const char *name);
/* Why it waits, such as "ImagePullBackOff"; else "". */
const char *container_wait_reason(const cJSON *status);
/* That reason, else why the pod is not scheduled, else `otherwise`. */
const char *pod_delay(const cJSON *pod, const char *container, const char *otherwise);
bool container_lacks_image(const cJSON *status);
/* The message of an object's condition that has this status; else NULL. */
const char *condition_message(const cJSON *object, const char *type, const char *status);
