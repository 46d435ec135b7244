#include "webhook/server/images/settings.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

enum { OBJECT_NAME_MAX_BYTES = 253 };

bool is_object_name(const char *name) {
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-.");
    return isalnum((unsigned char)*name) && !name[length] && length <= OBJECT_NAME_MAX_BYTES;
}

bool lookup_settings_check(const struct lookup_settings *settings, struct error *err) {
    if (settings->timeout_seconds <= 0 || settings->timeout_seconds > LOOKUP_MAX_TIMEOUT_SECONDS)
        return error_set(err, EINVAL, "--lookup-timeout takes more than 0 seconds, and at most %d",
                         LOOKUP_MAX_TIMEOUT_SECONDS);
    if (settings->secrets.count > LOOKUP_MAX_SECRETS)
        return error_set(err, E2BIG, "--registry-secret may be given at most %d times", LOOKUP_MAX_SECRETS);
    for (size_t i = 0; i < settings->secrets.count; i++)
        if (!is_object_name(settings->secrets.items[i]))
            return error_set(err, EINVAL, "--registry-secret takes the name of a Secret, not \"%.100s\"",
                             settings->secrets.items[i]);
    return registry_routes_check(&settings->routes, err);
}

void lookup_settings_release(struct lookup_settings *settings) {
    free(settings->routes.plain_http.items);
    free(settings->routes.mirrors.items);
    free(settings->secrets.items);
}
