#include "agent/runtimes/node/lines.h"

#include "agent/runtimes/node/cache.h"

enum {
    SCRIPT_SOURCE = 8,
    SCRIPT_LINE_OFFSET = 24,
    SCRIPT_ID = 64,
    MAX_TABLE_BYTES = 256 * 1024,
    CHUNK = 4096,               /* characters between remembered line counts */
    MAX_SCAN = 2 * 1024 * 1024, /* characters and table bytes for one sample; the next one goes on from there */
};

static bool may_scan(struct v8_reader *reader, size_t amount) {
    reader->scanned += amount;
    reader->is_unfinished |= reader->scanned > MAX_SCAN;
    return reader->scanned <= MAX_SCAN;
}

/* ---- Source position tables: pairs of differences, each a zigzag varint ---- */

struct bytes {
    uintptr_t next, end;
    uint8_t at, count, batch[128];
};

static bool next_number(struct v8_reader *reader, struct bytes *bytes, int64_t *number) {
    uint64_t bits = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        if (bytes->at == bytes->count) {
            size_t left = bytes->end - bytes->next;
            bytes->at = 0;
            bytes->count = left < sizeof bytes->batch ? left : sizeof bytes->batch;
            if (!left || !v8_read(reader, bytes->next, bytes->batch, bytes->count))
                return false;
            bytes->next += bytes->count;
        }
        uint8_t byte = bytes->batch[bytes->at++];
        bits |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *number = (int64_t)(bits >> 1 ^ -(bits & 1));
            return true;
        }
    }
    return false;
}

struct v8_position v8_position_unpack(uint64_t bits) {
    bool is_in_v8_itself = bits & 1;
    return (struct v8_position){is_in_v8_itself ? V8_NO_POSITION : (int32_t)(bits >> 1 & 0x3fffffff) - 1,
                                (int32_t)(bits >> 31 & 0xffff) - 1};
}

struct v8_position v8_position_in(struct v8_reader *reader, struct v8_object table, int64_t code_offset) {
    int32_t length = v8_integer_field(reader, table, V8_ARRAY_LENGTH);
    if (table.type != v8_layout.table_type || length <= 0 || length > MAX_TABLE_BYTES)
        return v8_position_unpack(0);
    if (!may_scan(reader, (size_t)length))
        return v8_position_unpack(0);
    struct bytes bytes = {.next = table.address + V8_ARRAY_DATA, .end = table.address + V8_ARRAY_DATA + length};
    uint64_t position = 0;
    int64_t left = code_offset + 1, code_step = 0, position_step = 0; /* the table starts at -1, the function's entry */
    while (next_number(reader, &bytes, &code_step) && next_number(reader, &bytes, &position_step)) {
        /* The sign tells statements from expressions. */
        left -= (code_step < 0 ? -(code_step + 1) : code_step) >> v8_layout.position_flag_bits;
        if (left < 0)
            break;
        position += (uint64_t)position_step;
    }
    return v8_position_unpack(position);
}

/* ---- Lines. V8 has a table of them only for scripts that have been in a stack trace, so we count. ---- */

static bool count_newlines(struct v8_reader *reader, struct v8_text text, size_t from, size_t to, uint64_t *count) {
    enum { BATCH_WORDS = 128 };
    unsigned bits = 8 * text.width;
    uint64_t ones = text.width == 1 ? 0x0101010101010101 : 0x0001000100010001, lows = ~(ones << (bits - 1));
    for (size_t at = from * text.width, end = to * text.width; at < end;) {
        uint64_t batch[BATCH_WORDS], found = 0;
        size_t size = end - at < sizeof batch ? end - at : sizeof batch, words = (size + 7) / 8;
        batch[words - 1] = 0;
        if (!v8_read(reader, text.start + at, batch, size))
            return false;
        for (size_t i = 0; i < words; i++) { /* adds 1 in each character's place where it is a newline */
            uint64_t difference = batch[i] ^ ones * '\n';
            found += ~(((difference & lows) + lows) | difference | lows) >> (bits - 1);
        }
        for (; found; found >>= bits)
            *count += found % (UINT64_C(1) << bits);
        at += size;
    }
    return true;
}

uint32_t v8_script_length(struct v8_reader *reader, struct v8_object script) {
    struct v8_text text = {0};
    v8_text_of(reader, v8_field(reader, script, SCRIPT_SOURCE), &text); /* has the length even if it is in pieces */
    return text.length;
}

uint32_t v8_line_of(struct v8_reader *reader, struct v8_object script, int32_t offset) {
    struct v8_text text;
    if (offset < 0 || !v8_text_of(reader, v8_field(reader, script, SCRIPT_SOURCE), &text) ||
        (uint32_t)offset > text.length)
        return 0;
    uint64_t key = v8_key(reader->isolate_salt, (uint64_t)v8_integer_field(reader, script, SCRIPT_ID)), count = 0;
    key = v8_key(key, text.length);
    size_t last = (size_t)offset / CHUNK, chunk = last;
    while (chunk && !v8_cache_get(v8_key(key, chunk), &count))
        chunk--;
    for (count = chunk ? count : 0; chunk < last; chunk++) {
        if (!may_scan(reader, CHUNK) || !count_newlines(reader, text, chunk * CHUNK, (chunk + 1) * CHUNK, &count))
            return 0;
        v8_cache_put(v8_key(key, chunk + 1), count);
    }
    if (!count_newlines(reader, text, last * CHUNK, (size_t)offset, &count))
        return 0;
    int64_t line = (int64_t)count + 1 + v8_integer(v8_word(reader, script.address + SCRIPT_LINE_OFFSET));
    return line > 0 ? (uint32_t)line : 1;
}
