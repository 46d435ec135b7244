/* The sidecar's settings, the credentials in them, and the pod's annotations. */
#include <stdint.h>

#include "common/google/credentials.h"
#include "sidecar/config.h"
#include "sidecar/schedule/pause.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO(buffer_release) struct buffer text = {0};
    buffer_append(&text, data, size);
    pause_is_asked(buffer_text(&text));
    AUTO(sidecar_config_release) struct sidecar_config config = {0};
    AUTO(google_credentials_release) struct google_credentials credentials = {0};
    struct error err;
    if (!sidecar_config_parse(buffer_text(&text), &config, &err) || !config.backend.credentials ||
        !google_credentials_find(config.backend.credentials, &credentials, &err))
        return 0;
    char account[32];
    google_credentials_account(&credentials, account, sizeof account);
    /* A federated grant would open whatever file the input names. */
    for (size_t step = credentials.grant == GOOGLE_GRANT_FEDERATED; step <= credentials.impersonation_count; step++) {
        AUTO(buffer_release) struct buffer body = {0};
        struct http_request request;
        if (google_exchange_write(&credentials, step, "scope", &request, &body, &err) && !request.body_size)
            abort();
    }
    return 0;
}
