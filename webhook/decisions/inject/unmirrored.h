/* unmirrored.h: the workloads whose templates are behind their own annotations, as they were written when no webhook
 * answered. To mirror them now would roll their pods, so each new pod is given the difference instead. */
#pragma once

#include "webhook/decisions/inject/patch.h"
#include "webhook/decisions/workload/subject.h"

enum { UNMIRRORED_MAX_WORKLOADS = 2000, UNMIRRORED_MAX_BYTES = 4096 }; /* of each kind; of each workload */

enum owner_kind { OWNER_DEPLOYMENT, OWNER_STATEFUL_SET, OWNER_DAEMON_SET, OWNER_JOB, OWNER_CRON_JOB, OWNER_KIND_COUNT };

/* Those of one kind. Start from {0}. */
struct unmirrored {
    cJSON *by_namespace; /* namespace -> name -> key -> its value, or null if it is to go */
    size_t count;
};

/* Takes a workload as it now is. False if it is behind and cannot be kept, being past a limit. */
bool unmirrored_note(struct unmirrored *set, enum owner_kind kind, const cJSON *workload);
void unmirrored_forget(struct unmirrored *set, const cJSON *workload);
/* Whether what its template lacks is the annotation `enabled`. */
bool unmirrored_opts_in(const struct unmirrored *set, const cJSON *workload);
void unmirrored_release(struct unmirrored *set);

/* Gives a new pod what its owner's template lacks. `sets` has one of each kind. */
void unmirrored_catch_up(const struct unmirrored *sets, const struct subject *pod, struct patch *patch);
/* Appends the namespaces, as a sorted JSON array, in which pods are to be opted in that do not mention podprof.
 * Returns how many there are. */
size_t unmirrored_append_namespaces(const struct unmirrored *sets, struct buffer *out);
