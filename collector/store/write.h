/* write.h: takes deployments and uploads in. When a call succeeds, its change is on disk; when it fails, nothing
 * changed. */
#pragma once

#include "collector/store/writer.h"

/* Sets the deployment's key, adding it if it is new. EDQUOT past the daily quota. */
MUST_USE bool store_register(struct store_writer *store, struct deployment *deployment, int64_t now, struct error *err);
/* Checks the bytes and stores the upload, unless it is there already, and fills in the rest of it. A scheduled profile
 * must be of `namespace` (else EACCES), unless that is NULL. Other profiles make room under the size cap. */
MUST_USE bool store_add(struct store_writer *store, struct upload *upload, const char *namespace, int64_t now,
                        struct error *err);
