/* asker.h: decides whether to believe an owner reference. Anybody can write one, so it counts only from whoever could
 * be that owner's controller. */
#pragma once

#include "webhook/decisions/policy/policy.h"
#include "webhook/decisions/workload/subject.h"

enum ownership {
    OWNER_NONE,
    OWNER_BELIEVED,
    OWNER_DOUBTED, /* made up, or from `kubectl create job --from`, or from an operator that the policy leaves out */
};

/* `user` is a review's userInfo. */
bool asker_is_control_plane(const cJSON *user);
enum ownership ownership_in_request(const struct subject *subject, const cJSON *user, const struct policy *policy);
/* For an object in a file. No controller applies files, so its owner counts only if it was saved from a cluster. */
enum ownership ownership_in_file(const struct subject *subject);
