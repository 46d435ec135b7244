/* per_pod.h: finds and cuts the parts of a version that would differ from one pod or rollout to the next. */
#pragma once

#include "webhook/decisions/text/words.h"

/* What is known of the pod. A template reveals less than a pod; what is unknown is empty. */
struct pod_identity {
    struct span name;
    struct span workload;
    struct span template_hash;
    struct span ordinal;
    bool is_controlled; /* its name was made for it, not chosen */
    bool is_one_run;   /* a bare pod, a Job that no CronJob named, or an operator's job: its name may be made up anew */
    bool has_ordinals; /* a StatefulSet or an indexed Job */
};

struct per_pod_part {
    struct span text;
    const char *what; /* "a pod name" */
};

/* An image tag is fixed when the image is built, so in one only what is unmistakable counts, and a time does not. */
bool per_pod_find(const char *version, const struct pod_identity *pod, bool is_tag, struct per_pod_part *part);
/* Takes a part that was found in `version` out of it, with the separator that joined it. */
void per_pod_cut(char *version, struct span part);
/* The length of the UUID or ULID that `text` begins with, or 0. */
size_t per_pod_match_unique_id(const char *text);
/* The length of the $(NAME), ${NAME}, {{ name }} or the like that `text` begins with, or 0. */
size_t per_pod_match_variable(const char *text);
