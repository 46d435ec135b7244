/* jwt.h: signs a JSON Web Token with RS256. */
#pragma once

#include "common/json.h"

/* Appends the token. `key_id` may be "". */
MUST_USE bool jwt_sign(const cJSON *claims, const char *key_pem, const char *key_id, struct buffer *out,
                       struct error *err);
