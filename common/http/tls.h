/* tls.h: a server's certificate and key, read again by path when the files change. A bad pair is logged and the
 * last good one stays. */
#pragma once

#include <openssl/ssl.h>
#include <stdint.h>

#include "common/error.h"

struct tls_identity;

/* Keeps the two pointers. */
MUST_USE struct tls_identity *tls_identity_load(const char *cert_path, const char *key_path, struct error *err);
void tls_identity_free(struct tls_identity *identity);
/* Borrowed until the next call. Looks at the files at most once a second. TLS 1.2 or later. */
SSL_CTX *tls_identity_context(struct tls_identity *identity);
/* When the certificate in use expires, in seconds since 1970. */
int64_t tls_identity_expiry(struct tls_identity *identity);
