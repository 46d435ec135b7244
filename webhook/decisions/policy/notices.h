/* notices.h: tells an author about the rule behind a verdict: why it is there, and what its end does. Only judge.c uses
 * it. */
#pragma once

#include "webhook/decisions/policy/judgement.h"

/* Adds what explains the judgement's findings: its rule's reason, and the end of a rule that came before it. */
void notices_explain_findings(struct judgement *judgement);
/* `later` is the judgement once `ending` has ended. Adds a notice if that is the worse one, and returns whether. */
bool notices_warn_of_end(const struct judge *judge, struct judgement *judgement, const struct policy_rule *ending,
                         const struct judgement *later, int line);
