#include "sidecar/backends/shared/headers.h"

#include <stdarg.h>

#include "common/base64.h"
#include "common/kube_api.h"

void headers_add(struct headers *headers, const char *format, ...) {
    char *line = NULL;
    va_list args;
    va_start(args, format);
    if (headers->count < HEADERS_MAX_COUNT && vasprintf(&line, format, args) >= 0)
        headers->lines[headers->count++] = line;
    else
        headers->failed = true;
    va_end(args);
}

static void add_password(struct headers *headers, const struct backend_config *settings) {
    AUTO(buffer_release) struct buffer pair = {0}, encoded = {0};
    if (buffer_printf(&pair, "%s:%s", settings->username, settings->password) &&
        base64_encode(&encoded, pair.data, pair.length))
        headers_add(headers, "Authorization: Basic %s", encoded.data);
    else
        headers->failed = true;
}

bool headers_add_configured_credentials(struct headers *headers, const struct backend_config *settings,
                                        struct error *err) {
    if (*settings->token_file) /* read each time: the kubelet rotates it */
        return kube_token_read(settings->token_file, &headers->token, err);
    if (*settings->username)
        add_password(headers, settings);
    return true;
}

const char *headers_configured_credentials(const struct backend_config *settings) {
    if (*settings->token_file)
        return "token";
    return *settings->username ? "password" : "none";
}

void headers_release(struct headers *headers) {
    for (size_t i = 0; i < headers->count; i++)
        free(headers->lines[i]);
    buffer_release(&headers->token);
    *headers = (struct headers){0};
}
