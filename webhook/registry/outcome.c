#include "webhook/registry/outcome.h"

#include <errno.h>
#include <sys/param.h>

#include "common/clock.h"

const char *const lookup_outcome_names[LOOKUP_OUTCOME_COUNT] = {
    [LOOKUP_FOUND] = "found",
    [LOOKUP_UNCHANGED] = "unchanged",
    [LOOKUP_UNREACHABLE] = "unreachable",
    [LOOKUP_UNTRUSTED] = "untrusted",
    [LOOKUP_FORBIDDEN_ADDRESS] = "forbidden_address",
    [LOOKUP_TIMEOUT] = "timeout",
    [LOOKUP_DENIED] = "denied",
    [LOOKUP_NOT_FOUND] = "not_found",
    [LOOKUP_RATE_LIMITED] = "rate_limited",
    [LOOKUP_SERVER_ERROR] = "server_error",
    [LOOKUP_BAD_REPLY] = "bad_reply",
};

static const struct {
    const char *deed, *cure;
} usual_words[LOOKUP_OUTCOME_COUNT] = {
    [LOOKUP_UNREACHABLE] = {"cannot be reached from the webhook", "open the way, or set imageLookup.mirrors"},
    [LOOKUP_UNTRUSTED] = {"has a certificate that is not trusted", "give its authority in imageLookup.ca"},
    [LOOKUP_FORBIDDEN_ADDRESS] = {"leads to a loopback, link-local or metadata address, which is never called",
                                  "name another host in imageLookup.mirrors"},
    [LOOKUP_TIMEOUT] = {"did not answer in time", "if it is only slow, raise imageLookup.timeoutSeconds"},
    [LOOKUP_DENIED] = {"refused access", "set imageLookup.credentialSecrets or usePodPullSecrets"},
    [LOOKUP_NOT_FOUND] = {"does not have this image", "check its name, or push it before its pods are made"},
    [LOOKUP_RATE_LIMITED] = {"is limiting our requests", "set imageLookup.credentialSecrets or mirrors"},
    [LOOKUP_SERVER_ERROR] = {"is failing", "restart the pod when it has recovered"},
    [LOOKUP_BAD_REPLY] = {"sent a reply that cannot be used", "mend the image or the registry"},
};

struct lookup_verdict lookup_failure(const struct image_location *image, enum lookup_outcome outcome,
                                     const char *deed) {
    struct lookup_verdict verdict = {.outcome = outcome};
    const char *cure = usual_words[outcome].cure;
    if (outcome == LOOKUP_DENIED && registry_is_googles(image->registry))
        cure = "grant podprof-webhook roles/artifactregistry.reader, or set imageLookup.credentialSecrets";
    snprintf(verdict.sentence, sizeof verdict.sentence, "the registry %.64s %s; %s", image->registry,
             deed ?: usual_words[outcome].deed, cure);
    return verdict;
}

static struct lookup_verdict failure_of_exchange(const struct image_location *image, int code) {
    switch (code) {
    case ETIMEDOUT:
        return lookup_failure(image, LOOKUP_TIMEOUT, NULL);
    case EPERM:
        return lookup_failure(image, LOOKUP_FORBIDDEN_ADDRESS, NULL);
    case EPROTO:
        return lookup_failure(image, LOOKUP_UNTRUSTED, NULL);
    case EFBIG:
        return lookup_failure(image, LOOKUP_BAD_REPLY, "sent more than it may");
    case EINVAL:
        return lookup_failure(image, LOOKUP_BAD_REPLY, "does not speak HTTP");
    case ECONNRESET:
        return lookup_failure(
            image, LOOKUP_UNREACHABLE,
            "broke the connection off, as one without TLS does unless it is in imageLookup.plainHttp");
    default:
        return lookup_failure(image, LOOKUP_UNREACHABLE, NULL);
    }
}

static enum lookup_outcome outcome_of_status(int status) {
    switch (status) {
    case 401:
    case 403:
        return LOOKUP_DENIED;
    case 404:
        return LOOKUP_NOT_FOUND;
    case 429:
        return LOOKUP_RATE_LIMITED;
    default:
        return status >= 500 ? LOOKUP_SERVER_ERROR : LOOKUP_BAD_REPLY;
    }
}

struct lookup_verdict lookup_failure_of_reply(const struct image_location *image, const struct http_reply *reply) {
    if (!reply->status)
        return failure_of_exchange(image, reply->error.code);
    struct lookup_verdict verdict = lookup_failure(image, outcome_of_status(reply->status), NULL);
    char asked[32] = "";
    http_reply_header(reply, "Retry-After", asked, sizeof asked);
    long seconds = strtol(asked, NULL, 10); /* a date counts as 0 */
    verdict.retry_after = MIN(MAX(seconds, RETRY_AFTER_LEAST_SECONDS), RETRY_AFTER_MOST_SECONDS) * SECOND;
    return verdict;
}
