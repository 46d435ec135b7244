/* Any bytes as a pprof file, and as stored stacks from a backup. Summing and folding must keep the total. */
#include <assert.h>

#include "collector/stacks/tally.h"
#include "common/gzip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Sums stop at the ends of their range, and then depend on the order of adding. */
static bool has_small_amounts(const struct calltree *tree) {
    for (uint32_t node = 0; node < tree->count; node++)
        if (calltree_amount(tree, node) > INT32_MAX || calltree_amount(tree, node) < INT32_MIN)
            return false;
    return true;
}

static bool sum_twice(const struct buffer *bytes) {
    struct error err;
    AUTO(stacks_release) struct stacks one = {0};
    if (!stacks_read(&one, bytes->data, bytes->length, &err))
        return false;
    AUTO(tally_release) struct tally tally = tally_new();
    tally_add(&tally, &one, 1);
    tally_add(&tally, &one, 1);
    AUTO(buffer_release) struct buffer written = {0};
    AUTO(stacks_release) struct stacks sum = {0};
    bool is_read = tally_write(&tally, 5, (struct dictionary){0}, &written, &err) &&
                   stacks_read(&sum, written.data, written.length, &err);
    assert(is_read && calltree_count_unfolded(&sum.tree) <= 5);
    assert(!has_small_amounts(&one.tree) || calltree_total(&sum.tree) == 2 * calltree_total(&one.tree));
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct error err;
    AUTO(buffer_release) struct buffer bytes = {0};
    if (tally_profile(data, size, (struct dictionary){0}, &bytes, &err)) {
        bool is_read = sum_twice(&bytes);
        assert(is_read);
    } else if (gzip_compress(&bytes, data, size, &err)) {
        sum_twice(&bytes);
    }
    return 0;
}
