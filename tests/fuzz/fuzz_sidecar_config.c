/* The sidecar's settings, the credentials in them, and the pod's annotations. */
#include <stdint.h>

#include "common/google/credentials.h"
#include "sidecar/config.h"
#include "sidecar/schedule/requests.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO(buffer_release) struct buffer text = {0};
    buffer_append(&text, data, size);
    const struct pod_requests requests = pod_requests_read(buffer_text(&text));
    struct capture_request capture;
    if (!capture_request_parse(requests.capture, &capture) && !*capture.mistake)
        abort();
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
        AUTO(google_exchange_release) struct google_exchange exchange = {0};
        if (google_exchange_write(&credentials, step, "scope", &exchange, &err) && !exchange.request.body_size)
            abort();
    }
    return 0;
}
