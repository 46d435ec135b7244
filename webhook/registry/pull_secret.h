/* pull_secret.h: finds the logins that a pull secret holds for an image, by the kubelet's rules. */
#pragma once

#include "common/json.h"
#include "webhook/registry/location.h"

enum { PULL_SECRET_MAX_LOGINS = 4, LOGIN_MAX_BYTES = 16 * 1024 };

/* Each is USER:PASSWORD. Start from {0}. */
struct logins {
    struct buffer items[PULL_SECRET_MAX_LOGINS];
    size_t count;
};

/* `secret` is the API's object, of either Docker type. The most specific entries come first. False if it is no pull
 * secret; one with nothing for this image is fine. */
MUST_USE bool pull_secret_read(const cJSON *secret, const struct image_location *image, struct logins *out);
void logins_release(struct logins *logins);
