#include "sidecar/health.h"

#include <stdarg.h>
#include <string.h>

#include "common/log.h"
#include "common/utf8.h"

const char *cause_name(enum cause cause) {
    static const char *const names[CAUSE_COUNT] = {
        [CAUSE_NONE] = "none",
        [CAUSE_BAD_SETTINGS] = "bad-settings",
        [CAUSE_NO_METADATA] = "no-metadata-server",
        [CAUSE_BAD_CREDENTIALS] = "bad-credentials",
        [CAUSE_NOT_LINKED] = "account-not-linked",
        [CAUSE_NO_PROJECT] = "no-project",
        [CAUSE_NO_ROUTE] = "no-route",
        [CAUSE_UNTRUSTED] = "untrusted-certificate",
        [CAUSE_WRONG_ENDPOINT] = "wrong-endpoint",
        [CAUSE_UNAUTHENTICATED] = "unauthenticated",
        [CAUSE_API_DISABLED] = "api-not-enabled",
        [CAUSE_ROLE_MISSING] = "role-missing",
        [CAUSE_QUOTA] = "quota-used-up",
        [CAUSE_SERVER_ERROR] = "server-error",
        [CAUSE_REFUSED] = "refused",
        [CAUSE_STORAGE] = "storage",
        [CAUSE_QUEUE_FULL] = "queue-full",
        [CAUSE_LOW_MEMORY] = "low-memory",
    };
    return names[cause];
}

void problem_set(struct problem *problem, enum cause cause, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(problem->text, sizeof problem->text, format, args);
    va_end(args);
    utf8_mend(problem->text, strlen(problem->text));
    problem->cause = cause;
}

static void add_holder(struct health *health, const struct problem *problem) {
    enum cause cause = problem->cause;
    free(health->texts[cause]);
    health->texts[cause] = strdup(problem->text);
    if (health->holders[cause]++ == 0)
        log_line(LOG_LEVEL_WARNING, LOG_FIELDS("cause", cause_name(cause)), "%s", problem->text);
}

/* A cause that has only given way to another is no good news. */
static void remove_holder(struct health *health, enum cause cause, bool is_replaced) {
    if (--health->holders[cause] > 0)
        return;
    free(TAKE(health->texts[cause]));
    if (!is_replaced)
        log_line(LOG_LEVEL_INFO, LOG_FIELDS("resolved", cause_name(cause)), "The problem \"%s\" is gone.",
                 cause_name(cause));
}

void health_report(struct health *health, enum cause *held, const struct problem *problem) {
    enum cause before = *held, now = problem ? problem->cause : CAUSE_NONE;
    *held = now;
    if (now != CAUSE_NONE) /* first, so that a cause that goes on never has no holder */
        add_holder(health, problem);
    if (before != CAUSE_NONE)
        remove_holder(health, before, now != CAUSE_NONE);
}

void health_release(struct health *health) {
    for (size_t i = 0; i < CAUSE_COUNT; i++)
        free(health->texts[i]);
    *health = (struct health){0};
}
