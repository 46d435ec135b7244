/* Whatever a registry may serve as an index, a manifest or an image's configuration. */
#include <stdint.h>
#include <string.h>

#include "webhook/registry/documents.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct descriptors next;
    struct error err;
    bool is_manifest = manifest_read((const char *)data, size, &next, &err);
    for (size_t i = 0; is_manifest && i < next.count; i++)
        if (!digest_is_valid(next.items[i].digest) || next.items[i].size > DOCUMENT_MAX_BYTES)
            abort();
    AUTO(release_json) cJSON *tree = platform_read((const char *)data, size, "", &err);
    struct image_platform platform = platform_describe(tree);
    if (tree &&
        (!*platform.architecture || strlen(platform.architecture) >= ARCHITECTURE_BYTES || !platform_bytes(tree)))
        abort();
    return 0;
}
