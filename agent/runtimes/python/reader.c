#include "agent/runtimes/python/reader.h"

#include "agent/core/room.h"

/* A read costs far more than its bytes, and a frame's neighbours are usually wanted next. */
enum { BLOCK_STEP = 1024, BLOCK_BYTES = 2 * BLOCK_STEP, BLOCK_COUNT = 16 };

static struct {
    uintptr_t start;
    size_t size;
} held[BLOCK_COUNT];
static char blocks[BLOCK_COUNT][BLOCK_BYTES];
LARGE_TABLE(char, large, READER_MAX_BYTES);

bool reader_open(struct reader *reader) {
    reader->fd = memory_open();
    reader->copies = reader->fd >= 0;
    reader_forget(reader);
    return reader->copies;
}

void reader_forget(const struct reader *reader) {
    if (reader->copies)
        memset(held, 0, sizeof held);
}

void reader_close(struct reader *reader) {
    if (reader->copies)
        system_call(SYS_close, reader->fd);
    reader->copies = false;
}

static size_t copy(const struct reader *reader, void *out, uintptr_t address, size_t size) {
    long copied = system_call(SYS_pread64, reader->fd, out, size, address);
    return copied < 0 ? 0 : (size_t)copied;
}

static const char *view_copy(const struct reader *reader, uintptr_t address, size_t size) {
    size_t slot = address / BLOCK_STEP % BLOCK_COUNT, skipped = address % BLOCK_STEP;
    if (skipped + size > BLOCK_BYTES)
        return copy(reader, large, address, size) == size ? large : NULL;
    if (held[slot].start != address - skipped || held[slot].size < skipped + size) {
        held[slot].start = address - skipped;
        held[slot].size =
            copy(reader, blocks[slot], held[slot].start, skipped + size > BLOCK_STEP ? BLOCK_BYTES : BLOCK_STEP);
    }
    return held[slot].size >= skipped + size ? blocks[slot] + skipped : NULL;
}

const char *reader_view(struct reader *reader, uintptr_t address, size_t size) {
    if (size > READER_MAX_BYTES)
        return NULL;
    if (reader->copies)
        return view_copy(reader, address, size);
    if (reader->is_trusting)
        return (const char *)address;
    struct prober *prober = &reader->probers[address / PROBE_PAGE / PROBES_KEPT % READER_PROBERS];
    return memory_readable(prober, address, size) ? (const char *)address : NULL;
}
