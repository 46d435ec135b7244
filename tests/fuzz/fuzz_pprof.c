/* Any bytes as a pprof file. What is accepted must merge in every way, and survive writing and reading again. */
#include <assert.h>

#include "common/pprof/pprof.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const struct pprof_merging ways[] = {
        {0}, {.amount_only = true, .names_only = true}, {.subtract = true, .by_age = true, .max_age = 100}};
    struct error err;
    struct pprof_summary summary;
    bool is_valid = pprof_summarize(data, size, &summary, &err);
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        AUTO(pprof_release) struct pprof profile = {0};
        bool is_merged = pprof_merge(&profile, data, size, &ways[i], &err);
        assert(is_merged == is_valid);
        if (!is_merged)
            break;
        AUTO(buffer_release) struct buffer file = {0};
        AUTO(pprof_release) struct pprof again = {0};
        bool is_written = pprof_write(&profile, &file, &err);
        assert(is_written);
        bool is_read = pprof_merge(&again, file.data, file.length, NULL, &err);
        assert(is_read && pprof_total(&again) == pprof_total(&profile));
    }
    return 0;
}
