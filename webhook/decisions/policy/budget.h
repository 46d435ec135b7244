/* budget.h: holds new services and versions to the policy's caps. Only judge.c uses it. */
#pragma once

#include "webhook/decisions/policy/judgement.h"

/* Whether the service, or that version of it, has run lately in the subject's namespace. */
bool budget_has_service(const struct judge *judge, const char *service);
bool budget_has_version(const struct judge *judge, const char *service, const char *version);
/* Each adds a finding if there is no room. A version that fits is counted. */
bool budget_fits_service(const struct judge *judge, struct judgement *out);
bool budget_fits_version(struct judge *judge, struct judgement *out);
/* Whether the rule leaves no room for another version of the service, or for another service beside it. */
bool budget_is_spent(const struct judge *judge, const struct policy_rule *rule, const char *service);
