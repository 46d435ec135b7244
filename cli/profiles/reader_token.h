/* reader_token.h: gets a token with which the user can call the cluster's collector. */
#pragma once

#include "cli/kubectl.h"

/* First choice is a short-lived token of the chart's account that is named after `role`, and has no other. A user who
 * may not make one presents the token that kubectl itself uses. Appends it to an empty buffer. */
MUST_USE bool reader_token_get(const struct kubectl *kubectl, const char *install_namespace, const char *role,
                               struct buffer *token, struct error *err);
