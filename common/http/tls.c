#include "common/http/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <string.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/watched_file.h"

struct tls_identity {
    struct watched_file cert, key;
    SSL_CTX *context;
    int64_t checked_at;
};

static bool openssl_failure(struct error *err, const char *step, const char *path) {
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    error_set(err, EINVAL, "%s %s: %s", step, path, reason ? reason : "unreadable");
    ERR_clear_error();
    return false;
}

static bool configure(SSL_CTX *context, const struct tls_identity *identity, struct error *err) {
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_default_passwd_cb_userdata(context, ""); /* an encrypted key must fail, not prompt */
    if (!SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20"))
        return openssl_failure(err, "choose ciphers for", identity->cert.path);
    if (SSL_CTX_use_certificate_chain_file(context, identity->cert.path) != 1)
        return openssl_failure(err, "load certificate", identity->cert.path);
    if (SSL_CTX_use_PrivateKey_file(context, identity->key.path, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return openssl_failure(err, "load key", identity->key.path);
    return true;
}

static bool refresh(struct tls_identity *identity, struct error *err) {
    bool cert_changed = watched_file_changed(&identity->cert), key_changed = watched_file_changed(&identity->key);
    if (!cert_changed && !key_changed)
        return true;
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (!context)
        return error_no_memory(err);
    if (!configure(context, identity, err)) {
        SSL_CTX_free(context);
        return false;
    }
    if (identity->context)
        log_info("reloaded the certificate %s", identity->cert.path);
    SSL_CTX_free(identity->context); /* open connections hold their own references */
    identity->context = context;
    return true;
}

struct tls_identity *tls_identity_load(const char *cert_path, const char *key_path, struct error *err) {
    struct tls_identity *identity = calloc(1, sizeof *identity);
    if (!identity) {
        error_no_memory(err);
        return NULL;
    }
    identity->cert.path = cert_path;
    identity->key.path = key_path;
    if (refresh(identity, err))
        return identity;
    tls_identity_free(identity);
    return NULL;
}

void tls_identity_free(struct tls_identity *identity) {
    if (identity)
        SSL_CTX_free(identity->context);
    free(identity);
}

SSL_CTX *tls_identity_context(struct tls_identity *identity) {
    int64_t now = clock_steady();
    if (now - identity->checked_at >= SECOND) {
        identity->checked_at = now;
        struct error err;
        if (!refresh(identity, &err))
            log_error("keeping the old certificate: %s", err.text);
    }
    return identity->context;
}

int64_t tls_identity_expiry(struct tls_identity *identity) {
    struct tm expiry = {0};
    const X509 *cert = SSL_CTX_get0_certificate(tls_identity_context(identity));
    return ASN1_TIME_to_tm(X509_get0_notAfter(cert), &expiry) ? timegm(&expiry) : 0;
}
