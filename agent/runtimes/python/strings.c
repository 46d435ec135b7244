#include "agent/runtimes/python/names.h"

#include <sys/mman.h>

#include "agent/core/agent.h"
#include "agent/runtimes/python/interpreter.h"

/* ---- Strings ---- */

static size_t put_utf8(char *out, uint32_t point) {
    enum { REPLACEMENT = 0xfffd };
    if (point == 0 || point > 0x10ffff || (point >= 0xd800 && point < 0xe000))
        point = REPLACEMENT;
    size_t length = point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, point >>= 6)
        out[i] = (char)(0x80 | (point & 0x3f));
    out[0] = (char)(length == 1 ? point : 0xf00 >> length | point);
    return length;
}

bool python_read_text(struct reader *reader, uintptr_t string, struct python_text *text) {
    const struct python_offsets *at = &python.layout.at;
    const char *view = reader_view(reader, string, at->text_ascii_data);
    if (!view)
        return false;
    unsigned state = (unsigned)int_in(view, at->text_state) >> python.layout.text_kind_shift, width = state & 7;
    bool compact = state & 8, ascii = state & 16;
    if (width != 1 && (ascii || (width != 2 && width != 4)))
        return false;
    size_t whole = word_in(view, at->text_length), limit = sizeof text->bytes / (ascii ? 1 : 4);
    size_t count = whole < limit ? whole : limit;
    uintptr_t data = compact ? string + (ascii ? at->text_ascii_data : at->text_wide_data)
                             : reader_word(reader, string, at->text_wide_data);
    if (!(view = reader_view(reader, data + (whole - count) * width, count * width)))
        return false;
    text->length = ascii ? count : 0;
    memcpy(text->bytes, view, text->length);
    for (size_t i = 0; !ascii && i < count; i++) {
        uint32_t point = 0;
        memcpy(&point, view + i * width, width);
        text->length += put_utf8(text->bytes + text->length, point);
    }
    return true;
}

static uint64_t mix(uint64_t value) {
    __uint128_t product = (__uint128_t)(value ^ 0xe7037ed1a0b428dbU) * 0xa0761d6478bd642fU;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t python_hash(const char *bytes, size_t length, uint64_t seed) {
    uint64_t hash = mix(seed + length), rest = 0;
    for (; length >= sizeof hash; length -= sizeof hash, bytes += sizeof hash)
        hash = mix(hash ^ word_in(bytes, 0));
    while (length)
        rest = rest << 8 | (uint8_t)bytes[--length];
    return mix(hash ^ rest);
}

/* ---- Places ----
 * An entry is a place under the top bits of its key. Most processes never touch the pages of the second table. */

enum { PLACE_BITS = 22, FEW = 4 * 1024, MANY = 124 * 1024, TRIES = 8 };
#define PLACE_MASK ((UINT64_C(1) << PLACE_BITS) - 1)

static _Atomic uint64_t entries[FEW + MANY] __attribute__((aligned(PROBE_PAGE)));
static _Atomic uint32_t entries_generation;

/* A key's entry, or the free one where it belongs, or else one to overwrite. */
static _Atomic uint64_t *entry_for(uint64_t key) {
    _Atomic uint64_t *entry = NULL;
    for (unsigned try = 0; try < 2 * TRIES; try++) {
        entry = &entries[try < TRIES ? (key + try) % FEW : FEW + (key + try) % MANY];
        uint64_t found = atomic_load_explicit(entry, memory_order_relaxed);
        if (!found || (found ^ key) >> PLACE_BITS == 0)
            break;
    }
    return entry;
}

/* A thread may still be working on the last segment, so the key says which it means. */
static uint64_t key_in(const struct segment *segment, uint64_t key) {
    return mix(key ^ (uintptr_t)segment);
}

void python_forget_names(void) {
    if (system_call(SYS_madvise, entries, sizeof entries, MADV_DONTNEED) != 0) /* as under mlockall */
        memset((void *)entries, 0, sizeof entries);
    entries_generation = 0;
}

uint32_t python_recall_name(const struct segment *segment, uint64_t key) {
    key = key_in(segment, key);
    uint64_t found = atomic_load_explicit(entry_for(key), memory_order_acquire);
    return (found ^ key) >> PLACE_BITS ? 0 : found & PLACE_MASK;
}

uint32_t python_add_name(struct segment *segment, uint64_t key, const char *name, size_t name_length, const char *file,
                         size_t file_length) {
    uint32_t generation = agent_process.generation;
    if (entries_generation && entries_generation != generation)
        python_forget_names();
    entries_generation = generation;
    uint32_t place = segment_add_name(segment, name, name_length, file, file_length, 0);
    key = key_in(segment, key);
    if (place)
        atomic_store_explicit(entry_for(key), (key & ~PLACE_MASK) | place, memory_order_release);
    return place;
}
