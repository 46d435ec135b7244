/* probe.h: one round of contract/probe.h. It stores nothing, and needs only the right to patch AUTHORITY_NAME. */
#pragma once

#include "common/kube_api.h"

/* True if the API server called the webhook through every entry of the probe's configurations. */
MUST_USE bool probe_webhook(struct kube_api *api, struct error *err);
