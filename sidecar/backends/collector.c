/* The back end `collector`: podprof's own, which speaks Cloud Profiler's API and knows a pod by its projected token. */
#include "sidecar/backends/operations.h"
#include "sidecar/backends/shared/cloud_api.h"

static bool add_headers(const struct origin *origin, void *login UNUSED, struct headers *headers, struct error *err) {
    headers_add(headers, CLOUD_API_FORMAT_HEADER);
    return headers_add_configured_credentials(headers, &origin->config->backend, err);
}

const struct backend_operations collector_backend = {
    .upload.add_profile = cloud_api_add_profile,
    .upload.add_headers = add_headers,
    .upload.trusts_given_ca_alone = true, /* no public CA should be able to stand in for a server inside the cluster */
    .upload.advice.server = "The collector",
    .upload.advice.denial_cure =
        "It needs a token of the pod's own namespace with the audience " COLLECTOR_WRITER_AUDIENCE
        "; restart the pod to inject it afresh",
    .upload.advice.quota_cure = "Give it more disk or a larger quota, or make fewer new versions a day",
    .turns = {cloud_api_write_poll, cloud_api_read_turn},
};
