/* metadata.h: asks the GKE or Compute Engine metadata server, at GCE_METADATA_HOST if that is set. */
#pragma once

#include "common/http/client.h"

/* `path` follows /computeMetadata/v1/. */
MUST_USE struct http_call *google_metadata_send(struct http_client *client, const char *path, http_done *done,
                                                void *context, struct error *err);
/* True for a success that came from a metadata server. Else the code is ENOENT (404), EACCES (another refusal), or
 * EHOSTUNREACH (no such server yet). */
MUST_USE bool google_metadata_check(const struct http_reply *reply, struct error *err);
