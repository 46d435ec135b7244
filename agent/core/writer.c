#include "agent/core/writer.h"

#include <string.h>

__attribute__((hot)) bool segment_push(struct segment *segment, struct record record, const uint64_t *frames) {
    struct segment_header *header = &segment->header;
    uint64_t words = RECORD_WORDS + record.depth, position = atomic_load_explicit(&header->head, memory_order_relaxed);
    do {
        if (position + words - atomic_load_explicit(&header->tail, memory_order_acquire) > RING_WORDS) {
            bool is_state = record.type >= RECORD_BLOCKED; /* whose amount is an instant, and does not add up */
            atomic_fetch_add(&header->lost[record.type], is_state ? 1 : record.amount);
            return false;
        }
    } while (!atomic_compare_exchange_weak(&header->head, &position, position + words));

    uint64_t fields[RECORD_WORDS - 1], at = position + 1;
    memcpy(fields, &record, sizeof fields);
    for (size_t i = 0; i < RECORD_WORDS - 1; i++)
        atomic_store_explicit(&segment->ring[at++ % RING_WORDS], fields[i], memory_order_relaxed);
    for (size_t i = 0; i < record.depth; i++)
        atomic_store_explicit(&segment->ring[at++ % RING_WORDS], frames[i], memory_order_relaxed);
    atomic_store_explicit(&segment->ring[position % RING_WORDS], ring_stamp(position), memory_order_release);
    return true;
}

uint32_t segment_add_name(struct segment *segment, const char *first, size_t first_length, const char *second,
                          size_t second_length, uint32_t flags) {
    first_length = first_length < NAME_MAX_BYTES ? first_length : NAME_MAX_BYTES;
    second_length = second_length < NAME_MAX_BYTES ? second_length : NAME_MAX_BYTES;
    uint32_t words = (sizeof(struct name) + first_length + second_length + 7) / 8;
    uint32_t used = atomic_load(&segment->header.names_used);
    do {
        if (used >= NAMES_WORDS - words)
            return 0;
    } while (!atomic_compare_exchange_weak(&segment->header.names_used, &used, used + words));

    struct name *name = (struct name *)&segment->names[used + 1];
    *name = (struct name){first_length, second_length, flags};
    memcpy(name->text, first, first_length);
    memcpy(name->text + first_length, second, second_length);
    return used + 1;
}

void segment_report(struct segment *segment, const char *sentence) {
    size_t length = strlen(sentence);
    for (size_t i = 0; i < MAX_PROBLEMS; i++) {
        uint32_t place = atomic_load(&segment->header.problems[i]);
        if (!place && atomic_compare_exchange_strong(&segment->header.problems[i], &place,
                                                     segment_add_name(segment, sentence, length, "", 0, 0)))
            return;
        /* The modulo keeps the read inside the segment, whatever has been written over it. */
        const struct name *known = (const struct name *)&segment->names[place % (NAMES_WORDS - NAME_MAX_BYTES)];
        if (known->first_length == length && memcmp(known->text, sentence, length) == 0)
            return;
    }
}
