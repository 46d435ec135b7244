/* rotation.h: decides when authorities and server certificates are replaced.
 *
 * A sidecar keeps the bundle of authorities that its pod was created with. So the next authority joins the bundle
 * when the newest is half spent, but signs nothing until the one before it can no longer outlast a certificate. */
#pragma once

#include "certs/identity.h"

enum { ROTATION_MAX_AUTHORITIES = 8, ROTATION_LEAST_AUTHORITY_RATIO = 4 };

/* Seconds. An authority lasts at least ROTATION_LEAST_AUTHORITY_RATIO times as long as a server's certificate. */
struct lifetimes {
    time_t authority, server;
};

/* Oldest first. Start from {0}. */
struct authorities {
    struct identity items[ROTATION_MAX_AUTHORITIES];
    size_t count;
};

void authorities_release(struct authorities *authorities);
/* Empty texts are no authorities. Anything else that cannot be read is an error, never a reason to start afresh. */
MUST_USE bool authorities_read(const char *certificates, const char *keys, struct authorities *out, struct error *err);
bool authorities_write(const struct authorities *authorities, struct buffer *certificates, struct buffer *keys);

/* Drops the expired, and adds the next when it is due. At least one is left. */
MUST_USE bool authorities_advance(struct authorities *authorities, struct lifetimes lifetimes, time_t now,
                                  bool *changed, struct error *err);
const struct identity *authorities_signer(const struct authorities *authorities, struct lifetimes lifetimes,
                                          time_t now);

/* Why a server needs a new certificate, or NULL if this one will do. */
const char *rotation_reason(const char *certificate, const char *key, const char *const *names,
                            const struct authorities *authorities, struct lifetimes lifetimes, time_t now);
