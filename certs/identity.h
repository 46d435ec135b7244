/* identity.h: a certificate with its private key: made, and read from and written as PEM. Keys are P-256. */
#pragma once

#include <openssl/x509.h>
#include <time.h>

#include "common/buffer.h"
#include "common/error.h"

enum { IDENTITY_CLOCK_SKEW_SECONDS = 3600 }; /* a certificate is valid from this long before it is made */

struct identity {
    X509 *certificate;
    EVP_PKEY *key;
};

/* Suits AUTO, and leaves it as {0}. */
void identity_release(struct identity *identity);

MUST_USE bool identity_make_authority(time_t now, time_t expiry, struct identity *out, struct error *err);
/* `names` are DNS names and IP addresses, with a NULL after them. */
MUST_USE bool identity_make_server(const struct identity *authority, const char *const *names, time_t now,
                                   time_t expiry, struct identity *out, struct error *err);

/* Reads the next certificate and the next key. False if either is missing, or if they do not belong together. */
MUST_USE bool identity_read(BIO *certificates, BIO *keys, struct identity *out);
bool identity_append_certificate(struct buffer *out, const struct identity *identity);
bool identity_append_key(struct buffer *out, const struct identity *identity);

time_t identity_expiry(const struct identity *identity);
bool identity_has_name(const struct identity *identity, const char *name);
bool identity_is_signed_by(const struct identity *identity, const struct identity *authority);

void release_bio(BIO **bio);
