/* installation.h: reads what the cluster's own podprof is set to. */
#pragma once

#include "cli/kubectl.h"
#include "webhook/decisions/inject/settings.h"
#include "webhook/decisions/policy/policy.h"

/* Start from {0}. The policy and the settings fall back to the defaults; another member is NULL if it cannot be read.
 */
struct installation {
    cJSON *webhooks, *deployment, *config;
    struct policy *policy;
    struct settings *settings;
    const char *home, *image;
};

/* `policy_path`, unless it is NULL, takes the place of the cluster's policy. */
MUST_USE bool installation_read(const struct kubectl *kubectl, const char *policy_path, struct installation *out,
                                struct error *err);
void installation_release(struct installation *installation);
/* The list of namespaces that a MutatingWebhookConfiguration of the chart's leaves out, or NULL. */
const cJSON *installation_excluded_namespaces(const cJSON *webhooks);
