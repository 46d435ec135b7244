/* reapplied.h: lets a pod's manifest be applied again. `kubectl apply` and Helm set `command` back to the manifest's,
 * and Kubernetes refuses an update in which it differs from the stored one. */
#pragma once

#include "webhook/decisions/inject/patch.h"
#include "webhook/decisions/workload/subject.h"

/* Puts the launcher back in each command that differs from the stored pod's by that alone. */
void reapplied_restore_launchers(const struct subject *pod, const struct subject *old, struct patch *patch);
