#include "webhook/decisions/policy/judgement.h"

#include <stdarg.h>

const char *const finding_names[] = {"per-pod",     "mutable", "malformed", "not-allowed", "no-version",
                                     "over-budget", "service", "per-run",   NULL};

void judgement_add_finding(struct judgement *judgement, enum finding finding, int line, const char *format, ...) {
    char text[REMARK_MAX_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    remarks_add_at(&judgement->findings, (struct remark_source){finding_names[finding], line}, "%s", text);
    judgement->finding_mask |= 1U << finding;
}

bool judgement_is_deniable(const struct judgement *judgement) {
    /* The policy's own template put a run's name in the service, and the author of the job did nothing wrong. */
    return (judgement->finding_mask & ~(1U << FINDING_PER_RUN)) && judgement->rule->mode == MODE_DENY;
}

void judgement_release(struct judgement *judgement) {
    remarks_release(&judgement->findings);
    remarks_release(&judgement->notices);
}
