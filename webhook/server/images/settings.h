/* settings.h: what the webhook's flags say about image lookups. The texts are the command line's own. */
#pragma once

#include "webhook/registry/location.h"

enum { LOOKUP_MAX_TIMEOUT_SECONDS = 10, LOOKUP_MAX_SECRETS = 16 /* of podprof's own, and as many of a pod's */ };

struct lookup_settings {
    bool is_enabled, uses_pod_secrets;
    double timeout_seconds; /* the longest that a review waits */
    const char *ca_file;    /* or NULL */
    struct registry_routes routes;
    struct option_list secrets; /* names, in podprof's own namespace */
};

MUST_USE bool lookup_settings_check(const struct lookup_settings *settings, struct error *err);
void lookup_settings_release(struct lookup_settings *settings);

/* Whether Kubernetes could have a Secret or a namespace of this name, which is then safe in a URL. */
bool is_object_name(const char *name);
