/* kubectl.h: reaches a cluster by running the user's kubectl, so that every way of logging in works.
 * Arguments go straight to exec; no shell sees them. */
#pragma once

#include <sys/types.h>

#include "common/json.h"
#include "common/options.h"

enum { KUBECTL_MAX_OUTPUT_BYTES = 1024 * 1024 * 1024, KUBECTL_MAX_ARGUMENTS = 256 };

/* Which cluster. {0} is kubectl's current context. */
struct kubectl {
    const char *context, *kubeconfig;
};

/* Rows for a command's table of options. */
/* clang-format off */
#define KUBECTL_OPTIONS(kubectl) \
    {"context", "NAME", "The kubeconfig context to use", .text = &(kubectl)->context}, \
    {"kubeconfig", "FILE", "The kubeconfig file to use", .text = &(kubectl)->kubeconfig}
/* clang-format on */

#define KUBECTL_ARGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Runs kubectl to its end and appends its stdout to `out`. `input`, its stdin, may be NULL; so may `out`.
 * On failure the text is kubectl's own, and the code is ENOENT for NotFound, EACCES for Forbidden, ENOEXEC if
 * kubectl could not be started, and else EIO. */
MUST_USE bool kubectl_run(const struct kubectl *kubectl, const char *const *arguments, const char *input,
                          struct buffer *out, struct error *err);
/* The same, for arguments that make kubectl print JSON. The caller deletes the result; NULL on failure. */
MUST_USE cJSON *kubectl_json(const struct kubectl *kubectl, const char *const *arguments, const char *input,
                             struct error *err);

/* Starts a kubectl that goes on running, such as port-forward, with this process's stderr. It ends when this
 * process does. Returns its pid and sets *output to the read end of its stdout; -1 on failure. */
MUST_USE pid_t kubectl_start(const struct kubectl *kubectl, const char *const *arguments, int *output,
                             struct error *err);
/* Ends and reaps what kubectl_start started. */
void kubectl_stop(pid_t pid);
