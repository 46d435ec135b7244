/* status.h: the podprof.dev/status annotation, which records on each pod what was decided and why. */
#pragma once

#include "webhook/decisions/inject/plan.h"

/* Annotations may hold 256 KiB in all, so a very large pod lists only some of its containers. */
enum { STATUS_MAX_JUDGED = 128, STATUS_MAX_SKIPPED = 32 };

void status_append(struct buffer *out, const struct plan *plan);
/* A pod's status annotation, which the caller deletes; NULL if it has none that can be read. */
cJSON *status_read(const cJSON *pod);

/* These read one item of a status's "containers". */
bool status_has_runtime(const cJSON *container, enum runtime_choice choice);
/* False if it names no service and version. */
bool status_deployment(const cJSON *container, const char *namespace, struct deployment *out);
