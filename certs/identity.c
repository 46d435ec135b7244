#include "certs/identity.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

enum { SERIAL_BITS = 127 };

void release_bio(BIO **bio) {
    BIO_free(*bio);
}

void identity_release(struct identity *identity) {
    X509_free(identity->certificate);
    EVP_PKEY_free(identity->key);
    *identity = (struct identity){0};
}

static bool is_address(const char *name) {
    ASN1_OCTET_STRING *address = a2i_IPADDRESS(name);
    bool parsed = address != NULL;
    ASN1_OCTET_STRING_free(address);
    return parsed;
}

static bool extend(X509 *certificate, X509 *issuer, int nid, const char *value) {
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, nid, value);
    bool added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

static bool set_random_serial(X509 *certificate) {
    BIGNUM *serial = BN_new();
    bool set = serial && BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
               BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate));
    BN_free(serial);
    return set;
}

static bool begin(struct identity *out, const char *common_name, time_t now, time_t expiry) {
    X509 *certificate = out->certificate = X509_new();
    out->key = EVP_EC_gen("P-256");
    return certificate && out->key && X509_set_version(certificate, X509_VERSION_3) && set_random_serial(certificate) &&
           ASN1_TIME_set(X509_getm_notBefore(certificate), now - IDENTITY_CLOCK_SKEW_SECONDS) &&
           ASN1_TIME_set(X509_getm_notAfter(certificate), expiry) && X509_set_pubkey(certificate, out->key) &&
           X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_UTF8,
                                      (const unsigned char *)common_name, -1, -1, 0) &&
           extend(certificate, certificate, NID_subject_key_identifier, "hash");
}

static bool sign(X509 *certificate, const struct identity *authority) {
    return X509_set_issuer_name(certificate, X509_get_subject_name(authority->certificate)) &&
           X509_sign(certificate, authority->key, EVP_sha256());
}

static bool give_up(struct identity *out, struct error *err) {
    const char *reason = ERR_reason_error_string(ERR_get_error());
    ERR_clear_error();
    identity_release(out);
    return error_set(err, EINVAL, "make a certificate: %s", reason ? reason : "out of memory");
}

bool identity_make_authority(time_t now, time_t expiry, struct identity *out, struct error *err) {
    char name[64]; /* authorities overlap, and some verifiers tell them apart only by name */
    snprintf(name, sizeof name, "podprof authority %lld", (long long)now);
    return (begin(out, name, now, expiry) &&
            extend(out->certificate, out->certificate, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
            extend(out->certificate, out->certificate, NID_key_usage, "critical,keyCertSign") &&
            sign(out->certificate, out)) ||
           give_up(out, err);
}

bool identity_make_server(const struct identity *authority, const char *const *names, time_t now, time_t expiry,
                          struct identity *out, struct error *err) {
    AUTO(buffer_release) struct buffer list = {0};
    for (const char *const *name = names; *name; name++)
        buffer_printf(&list, "%s%s:%s", name == names ? "" : ",", is_address(*name) ? "IP" : "DNS", *name);
    X509 *issuer = authority->certificate;
    return (!list.failed && begin(out, "podprof", now, expiry) &&
            extend(out->certificate, issuer, NID_basic_constraints, "critical,CA:FALSE") &&
            extend(out->certificate, issuer, NID_key_usage, "critical,digitalSignature") &&
            extend(out->certificate, issuer, NID_ext_key_usage, "serverAuth") &&
            extend(out->certificate, issuer, NID_authority_key_identifier, "keyid") &&
            extend(out->certificate, issuer, NID_subject_alt_name, buffer_text(&list)) &&
            sign(out->certificate, authority)) ||
           give_up(out, err);
}

bool identity_read(BIO *certificates, BIO *keys, struct identity *out) {
    char no_password[] = ""; /* or OpenSSL would ask for one */
    out->certificate = certificates ? PEM_read_bio_X509(certificates, NULL, NULL, no_password) : NULL;
    out->key = keys ? PEM_read_bio_PrivateKey(keys, NULL, NULL, no_password) : NULL;
    bool whole = out->certificate && out->key && X509_check_private_key(out->certificate, out->key);
    ERR_clear_error();
    if (!whole)
        identity_release(out);
    return whole;
}

static bool append_written(struct buffer *out, BIO *bio, bool written) {
    char *text = NULL;
    long length = written ? BIO_get_mem_data(bio, &text) : 0;
    out->failed |= !written;
    return buffer_append(out, text, (size_t)length);
}

bool identity_append_certificate(struct buffer *out, const struct identity *identity) {
    AUTO(release_bio) BIO *bio = BIO_new(BIO_s_mem());
    return append_written(out, bio, bio && PEM_write_bio_X509(bio, identity->certificate));
}

bool identity_append_key(struct buffer *out, const struct identity *identity) {
    AUTO(release_bio) BIO *bio = BIO_new(BIO_s_mem());
    return append_written(out, bio, bio && PEM_write_bio_PrivateKey(bio, identity->key, NULL, NULL, 0, NULL, NULL));
}

time_t identity_expiry(const struct identity *identity) {
    struct tm expiry = {0};
    return ASN1_TIME_to_tm(X509_get0_notAfter(identity->certificate), &expiry) ? timegm(&expiry) : 0;
}

bool identity_has_name(const struct identity *identity, const char *name) {
    return (is_address(name) ? X509_check_ip_asc(identity->certificate, name, 0)
                             : X509_check_host(identity->certificate, name, 0, 0, NULL)) == 1;
}

bool identity_is_signed_by(const struct identity *identity, const struct identity *authority) {
    bool verified = X509_verify(identity->certificate, authority->key) == 1;
    ERR_clear_error();
    return verified;
}
