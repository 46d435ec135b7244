/* Whatever a back end, a token service or a proxy may answer. The first byte picks the status and the back end. */
#include <stdint.h>

#include "common/clock.h"
#include "common/google/credentials.h"
#include "common/google/metadata.h"
#include "sidecar/backends/operations.h"
#include "sidecar/backends/shared/cloud_api.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const int statuses[] = {200, 307, 400, 401, 403, 404, 409, 429, 500, 503};
    if (size == 0)
        return 0;
    AUTO(http_reply_release) struct http_reply reply = {.status = statuses[data[0] % COUNT_OF(statuses)]};
    buffer_append(&reply.body, data + 1, size - 1);
    buffer_append(&reply.headers, data, size);
    const struct sidecar_config config = {.backend = {.endpoint = ""}};
    const struct advice each[] = {collector_backend.upload.advice, google_backend.upload.advice,
                                  pyroscope_backend.upload.advice};
    const struct advice *advice = &each[data[0] / 64 % COUNT_OF(each)];
    struct verdict verdict;
    verdict_of_reply(&(struct origin){.config = &config, .credentials = ""}, advice, &reply, &verdict);
    struct error err;
    struct turn turn = {0};
    AUTO(buffer_release) struct buffer token = {0};
    int64_t lifetime = 0;
    if (verdict.delay < 0 ||
        (cloud_api_read_turn(&reply.body, PROFILE_ALL_TYPES, SECOND, &turn, &err) && turn.duration < 0) ||
        (google_exchange_read(&reply, &token, &lifetime, &err) && (lifetime < 0 || !token.length)) ||
        (google_metadata_check(&reply, &err) && reply.status != 200))
        abort();
    return 0;
}
