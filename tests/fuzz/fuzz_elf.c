/* Any bytes as an app's ELF file. tests/programs/symbols/make-seeds makes the seeds. */
#include <assert.h>
#include <string.h>

#include "common/symbols/symbols.h"
#include "common/utf8.h"
#include "tests/unit/symbols/made_elf.h"

enum { ADDRESSES = 256, STRIDE = 7 };

static void check_frames(void *context, size_t index, const struct symbol_frame *frames, size_t count, uint64_t start) {
    size_t expected = (*(size_t *)context)++;
    assert(index == expected);
    assert(count || start <= index * STRIDE);
    for (size_t i = 0; i < count; i++) {
        const char *texts[] = {frames[i].name, frames[i].system_name, frames[i].source};
        assert(frames[i].name[0]);
        for (size_t j = 0; j < COUNT_OF(texts); j++)
            assert(utf8_valid_prefix(texts[j], strlen(texts[j])) == strlen(texts[j]));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    uint64_t addresses[ADDRESSES];
    for (size_t i = 0; i < ADDRESSES; i++)
        addresses[i] = i * STRIDE;
    struct error err;
    AUTO(release_fd) int fd = file_holding(data, size);
    struct symbols *symbols = symbols_new(64 << 20); /* the sanitizer's own needs count against it */
    struct symbol_file *file = symbols_open(symbols, fd, -1, "/app", &err);
    size_t seen = 0;
    if (file)
        symbol_file_look_up(file, addresses, ADDRESSES, check_frames, &seen);
    assert(!file || seen == ADDRESSES);
    symbols_free(symbols);
    return 0;
}
