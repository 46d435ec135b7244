#include "common/google/jwt.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include "common/base64.h"
#include "common/json_writer.h"

enum { SIGNATURE_MAX_BYTES = 1024 }; /* an 8192-bit key */

static bool sign(const char *key_pem, const char *text, size_t length, unsigned char *signature, size_t *size) {
    BIO *pem = BIO_new_mem_buf(key_pem, -1);
    /* The empty passphrase keeps OpenSSL from asking the terminal for one. */
    EVP_PKEY *key = pem ? PEM_read_bio_PrivateKey(pem, NULL, NULL, "") : NULL;
    EVP_MD_CTX *digest = EVP_MD_CTX_new();
    bool done = key && digest && EVP_PKEY_is_a(key, "RSA") &&
                EVP_DigestSignInit(digest, NULL, EVP_sha256(), NULL, key) == 1 &&
                EVP_DigestSign(digest, signature, size, (const unsigned char *)text, length) == 1;
    EVP_MD_CTX_free(digest);
    EVP_PKEY_free(key);
    BIO_free(pem);
    ERR_clear_error();
    return done;
}

static bool write_header(struct buffer *out, const char *key_id) {
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    json_write_text(&json, "alg", "RS256");
    json_write_text(&json, "typ", "JWT");
    if (*key_id)
        json_write_text(&json, "kid", key_id);
    json_end_object(&json);
    return !out->failed;
}

bool jwt_sign(const cJSON *claims, const char *key_pem, const char *key_id, struct buffer *out, struct error *err) {
    AUTO(buffer_release) struct buffer header = {0}, payload = {0};
    size_t start = out->length;
    if (!write_header(&header, key_id) || !json_append(&payload, claims) ||
        !base64_encode_url(out, header.data, header.length) || !buffer_append_text(out, ".") ||
        !base64_encode_url(out, payload.data, payload.length))
        return error_no_memory(err);
    unsigned char signature[SIGNATURE_MAX_BYTES];
    size_t size = sizeof signature;
    if (!sign(key_pem, out->data + start, out->length - start, signature, &size))
        return error_set(err, EINVAL, "private_key is not an unencrypted RSA key in PEM form");
    return (buffer_append_text(out, ".") && base64_encode_url(out, signature, size)) || error_no_memory(err);
}
