#include "certs/rotation.h"

#include <errno.h>
#include <string.h>

void authorities_release(struct authorities *authorities) {
    while (authorities->count)
        identity_release(&authorities->items[--authorities->count]);
}

static size_t count_blocks(const char *pem) {
    size_t count = 0;
    for (; (pem = strstr(pem, "-----BEGIN ")); pem++)
        count++;
    return count;
}

bool authorities_read(const char *certificates, const char *keys, struct authorities *out, struct error *err) {
    AUTO(release_bio) BIO *certificate_source = BIO_new_mem_buf(certificates, -1);
    AUTO(release_bio) BIO *key_source = BIO_new_mem_buf(keys, -1);
    size_t count = count_blocks(certificates);
    if (count > ROTATION_MAX_AUTHORITIES)
        return error_set(err, E2BIG, "more than %d authorities", ROTATION_MAX_AUTHORITIES);
    if (count == 0 && (*certificates || *keys))
        return error_set(err, EINVAL, "it holds no PEM certificate");
    for (; out->count < count; out->count++)
        if (!identity_read(certificate_source, key_source, &out->items[out->count]))
            return error_set(err, EINVAL, "authority %zu is damaged, or its key is not its own", out->count + 1);
    return true;
}

bool authorities_write(const struct authorities *authorities, struct buffer *certificates, struct buffer *keys) {
    for (size_t i = 0; i < authorities->count; i++) {
        identity_append_certificate(certificates, &authorities->items[i]);
        identity_append_key(keys, &authorities->items[i]);
    }
    return !certificates->failed && !keys->failed;
}

bool authorities_advance(struct authorities *authorities, struct lifetimes lifetimes, time_t now, bool *changed,
                         struct error *err) {
    size_t kept = 0;
    time_t last_expiry = now;
    for (size_t i = 0; i < authorities->count; i++) {
        time_t expiry = identity_expiry(&authorities->items[i]);
        last_expiry = expiry > last_expiry ? expiry : last_expiry;
        if (expiry > now)
            authorities->items[kept++] = authorities->items[i];
        else
            identity_release(&authorities->items[i]);
    }
    *changed = kept != authorities->count;
    authorities->count = kept;
    if (last_expiry - now > lifetimes.authority / 2 || kept == ROTATION_MAX_AUTHORITIES)
        return true;
    if (!identity_make_authority(now, now + lifetimes.authority, &authorities->items[kept], err))
        return false;
    authorities->count++;
    *changed = true;
    return true;
}

const struct identity *authorities_signer(const struct authorities *authorities, struct lifetimes lifetimes,
                                          time_t now) {
    size_t i = 0;
    while (i + 1 < authorities->count && identity_expiry(&authorities->items[i]) < now + lifetimes.server)
        i++;
    return &authorities->items[i];
}

const char *rotation_reason(const char *certificate, const char *key, const char *const *names,
                            const struct authorities *authorities, struct lifetimes lifetimes, time_t now) {
    AUTO(release_bio) BIO *certificate_source = BIO_new_mem_buf(certificate, -1);
    AUTO(release_bio) BIO *key_source = BIO_new_mem_buf(key, -1);
    AUTO(identity_release) struct identity server = {0};
    if (!identity_read(certificate_source, key_source, &server))
        return *certificate ? "the last one was damaged" : "there was none";

    time_t left = identity_expiry(&server) - now;
    if (left < lifetimes.server / 3)
        return "the last one was two thirds spent";
    if (left > lifetimes.server + IDENTITY_CLOCK_SKEW_SECONDS)
        return "the lifetime was shortened";
    for (; *names; names++)
        if (!identity_has_name(&server, *names))
            return "the last one lacked a name";
    for (size_t i = 0; i < authorities->count; i++)
        if (identity_is_signed_by(&server, &authorities->items[i]))
            return NULL;
    return "the last one's authority is gone";
}
