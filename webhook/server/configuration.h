/* configuration.h: the policy and the settings in use. A file that changes is read again; if it is bad, the last good
 * one stays. */
#pragma once

#include "common/watched_file.h"
#include "webhook/decisions/inject/settings.h"
#include "webhook/decisions/policy/policy.h"

/* Start from the three names; a path may be NULL. */
struct configuration {
    const char *image;
    struct watched_file policy_file, settings_file, ca_file;
    struct policy *policy;
    struct settings *settings;
    bool is_policy_stale, is_settings_stale;
    uint64_t loads; /* of either file, that went well */
};

MUST_USE bool configuration_load(struct configuration *configuration, struct error *err);
/* Logs what it finds. */
void configuration_refresh(struct configuration *configuration);
void configuration_release(struct configuration *configuration);
