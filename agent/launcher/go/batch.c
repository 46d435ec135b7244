#include "agent/launcher/go/batch.h"

#include <string.h>

#include "agent/core/writer.h"

enum { MAX_ENTRIES = 512, SLOT_BITS = 10, MAX_WORDS = 16 * 1024 };

static struct {
    size_t count, words;
    uint16_t slots[1 << SLOT_BITS]; /* by hash: an entry's index plus one */
    struct entry {
        struct record record;
        uint32_t at;
    } entries[MAX_ENTRIES];
    uint64_t frames[MAX_WORDS];
} batch;

void batch_forget(void) {
    if (batch.count)
        memset(batch.slots, 0, sizeof batch.slots);
    batch.count = batch.words = 0;
}

void batch_flush(struct segment *segment) {
    for (const struct entry *entry = batch.entries; entry < batch.entries + batch.count; entry++)
        segment_push(segment, entry->record, &batch.frames[entry->at]);
    batch_forget();
}

static bool is_same(const struct entry *entry, struct record record, const uint64_t *frames) {
    return entry->record.type == record.type && entry->record.depth == record.depth &&
           memcmp(&batch.frames[entry->at], frames, record.depth * sizeof *frames) == 0;
}

void batch_add(struct segment *segment, struct record record, const uint64_t *frames) {
    if (batch.count == MAX_ENTRIES || batch.words + record.depth > MAX_WORDS)
        batch_flush(segment);
    size_t slot = heap_checksum(frames, record.depth, record.type) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS);
    for (; batch.slots[slot]; slot = (slot + 1) % (1 << SLOT_BITS)) {
        struct entry *entry = &batch.entries[batch.slots[slot] - 1];
        if (is_same(entry, record, frames)) {
            entry->record.amount += record.amount;
            entry->record.count += record.count;
            return;
        }
    }
    batch.entries[batch.count] = (struct entry){record, (uint32_t)batch.words};
    batch.slots[slot] = (uint16_t)++batch.count;
    memcpy(&batch.frames[batch.words], frames, record.depth * sizeof *frames);
    batch.words += record.depth;
}
