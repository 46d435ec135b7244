/* The link that the API server checks in silence: the webhook's certificate against each caBundle. */
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "cli/doctor/doctor.h"
#include "common/base64.h"
#include "webhook/decisions/workload/subject.h"

#define LINK "certificate"

typedef STACK_OF(X509) chain;

static void release_chain(chain **certificates) {
    sk_X509_pop_free(*certificates, X509_free);
}

/* From base64 of PEM. What cannot be read gives an empty chain. */
static chain *decode_chain(const char *encoded) {
    chain *certificates = sk_X509_new_null();
    AUTO(buffer_release) struct buffer pem = {0};
    BIO *source = base64_decode(&pem, encoded, strlen(encoded)) ? BIO_new_mem_buf(buffer_text(&pem), -1) : NULL;
    for (X509 *next; source && (next = PEM_read_bio_X509(source, NULL, NULL, (char[]){""}));)
        if (!sk_X509_push(certificates, next))
            X509_free(next);
    BIO_free(source);
    return certificates;
}

/* Why a client that trusts `bundle` would refuse the chain, or NULL. */
static const char *refusal(chain *served, const char *bundle, const char *host) {
    AUTO(release_chain) chain *trusted = decode_chain(bundle);
    if (sk_X509_num(served) < 1)
        return "its Secret holds no certificate";
    if (sk_X509_num(trusted) < 1)
        return "the webhook configuration has no caBundle";
    X509_STORE_CTX *context = X509_STORE_CTX_new();
    int verdict = X509_V_ERR_OUT_OF_MEM;
    if (context && X509_STORE_CTX_init(context, NULL, sk_X509_value(served, 0), served)) {
        X509_STORE_CTX_set0_trusted_stack(context, trusted);
        /* As Go verifies. */
        X509_STORE_CTX_set_flags(context, X509_V_FLAG_PARTIAL_CHAIN);
        X509_VERIFY_PARAM_set_hostflags(X509_STORE_CTX_get0_param(context), X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
        X509_VERIFY_PARAM_set1_host(X509_STORE_CTX_get0_param(context), host, 0);
        verdict = X509_verify_cert(context) == 1 ? X509_V_OK : X509_STORE_CTX_get_error(context);
    }
    X509_STORE_CTX_free(context);
    if (verdict == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY || verdict == X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT)
        return "the authority in the webhook configuration's caBundle did not sign it";
    return verdict == X509_V_OK ? NULL : X509_verify_cert_error_string(verdict);
}

bool doctor_check_certificate(const struct doctor *doctor, const cJSON *webhook_pod) {
    const cJSON *volume = named_item(json_at(webhook_pod, "spec", "volumes"), "tls", NULL);
    const char *secret = json_text(json_get(volume, "secret"), "secretName", "podprof-webhook-tls");
    AUTO(buffer_release) struct buffer encoded = {0};
    struct error err;
    if (!kubectl_run(
            &doctor->kubectl,
            KUBECTL_ARGS("get", "secret", "-n", doctor->home, "-o", "jsonpath={.data.tls\\.crt}", "--", secret), NULL,
            &encoded, &err))
        return doctor_unknown(LINK, &err);

    char host[128];
    snprintf(host, sizeof host, "podprof-webhook.%s.svc", doctor->home);
    AUTO(release_chain) chain *served = decode_chain(buffer_text(&encoded));
    const cJSON *webhook;
    cJSON_ArrayForEach (webhook, json_get(doctor->webhooks, "webhooks")) {
        const char *reason = refusal(served, json_text(json_get(webhook, "clientConfig"), "caBundle", ""), host);
        if (reason) {
            doctor_broken(LINK, "The API server refuses the certificate for %s: %s.", host, reason);
            return doctor_cure("podprof-certs mends this while it runs: kubectl logs -n %s deployment/podprof-certs. "
                               "If the certificate is your own, renew Secret %s.",
                               doctor->home, secret);
        }
    }
    int days = 0, seconds = 0;
    ASN1_TIME_diff(&days, &seconds, NULL, X509_get0_notAfter(sk_X509_value(served, 0)));
    return doctor_ok(LINK, "Trusted, and valid for %d more days", days);
}
