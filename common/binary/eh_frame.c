#include "common/binary/eh_frame.h"

/* A pointer's encoding, as the LSB numbers it: its form, and what it counts from. */
enum {
    FORM_MASK = 0x0f,
    FORM_WORD = 0x0,
    FORM_UNSIGNED_LEB = 0x1,
    FORM_UNSIGNED_2 = 0x2,
    FORM_UNSIGNED_4 = 0x3,
    FORM_UNSIGNED_8 = 0x4,
    FORM_SIGNED_LEB = 0x9,
    FORM_SIGNED_2 = 0xa,
    FORM_SIGNED_4 = 0xb,
    FORM_SIGNED_8 = 0xc,
    BASE_MASK = 0x70,
    BASE_HERE = 0x10,
    BASE_INDEX = 0x30,
};

enum { INDEX_VERSION = 1, INDEX_ROW_BYTES = 8, MAX_LETTERS = 8 };

uint64_t eh_pointer_read(struct cursor *in, unsigned encoding) {
    uint64_t base = (encoding & BASE_MASK) == BASE_HERE ? in->at : 0;
    switch (encoding & FORM_MASK) {
    case FORM_UNSIGNED_LEB:
        return base + cursor_unsigned(in);
    case FORM_SIGNED_LEB:
        return base + cursor_signed(in);
    case FORM_UNSIGNED_2:
        return base + cursor_fixed(in, 2);
    case FORM_SIGNED_2:
        return base + (uint64_t)(int16_t)cursor_fixed(in, 2);
    case FORM_UNSIGNED_4:
        return base + cursor_fixed(in, 4);
    case FORM_SIGNED_4:
        return base + (uint64_t)(int32_t)cursor_fixed(in, 4);
    case FORM_WORD:
    case FORM_UNSIGNED_8:
    case FORM_SIGNED_8:
        return base + cursor_fixed(in, 8);
    default:
        in->failed = true;
        return 0;
    }
}

static struct cursor cursor_at(const struct eh_region *region, uint64_t address) {
    if (address < region->low || address > region->high)
        return (struct cursor){.failed = true};
    return (struct cursor){address, region->high, region->source, false};
}

bool eh_index_open(const struct eh_region *region, uint64_t address, struct eh_index *index) {
    struct cursor in = cursor_at(region, address);
    unsigned version = cursor_fixed(&in, 1), frame_encoding = cursor_fixed(&in, 1);
    unsigned count_encoding = cursor_fixed(&in, 1), row_encoding = cursor_fixed(&in, 1);
    if (version != INDEX_VERSION || row_encoding != (BASE_INDEX | FORM_SIGNED_4))
        return false;
    eh_pointer_read(&in, frame_encoding);
    uint64_t count = eh_pointer_read(&in, count_encoding);
    *index = (struct eh_index){address, count, cursor_take(&in, count * INDEX_ROW_BYTES)};
    return count <= UINT32_MAX && !in.failed;
}

uint64_t eh_index_find(const struct eh_index *index, uint64_t pc) {
    uint64_t record = 0;
    for (uint64_t low = 0, high = index->count; low < high;) {
        uint64_t middle = (low + high) / 2, at = index->rows.at + middle * INDEX_ROW_BYTES;
        struct cursor in = {at, at + INDEX_ROW_BYTES, index->rows.source, false};
        uint64_t row = cursor_fixed(&in, INDEX_ROW_BYTES);
        if (in.failed)
            return 0;
        int32_t to_start = (int32_t)row, to_record = (int32_t)(row >> 32);
        if (index->address + (uint64_t)to_start <= pc) {
            record = index->address + (uint64_t)to_record;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return record;
}

/* What follows the record's length. A length of 0 is the end mark, and no linker writes the 64-bit form. */
static struct cursor open_record(const struct eh_region *region, uint64_t record) {
    struct cursor in = cursor_at(region, record);
    uint64_t length = cursor_fixed(&in, 4);
    in.failed |= length == 0 || length == UINT32_MAX;
    return cursor_take(&in, length);
}

bool eh_record_skip(const struct eh_region *region, uint64_t *record) {
    struct cursor body = open_record(region, *record);
    *record = body.end;
    return !body.failed;
}

static void read_letters(struct cursor *in, char letters[MAX_LETTERS]) {
    for (size_t i = 0; i < MAX_LETTERS; i++) {
        letters[i] = (char)cursor_fixed(in, 1);
        if (!letters[i])
            return;
    }
    in->failed = true;
}

/* Each letter after the "z" announces an extra. Only how the functions' records write pointers matters here. */
static bool read_extras(struct cursor *in, const char *letters, struct eh_common *common) {
    struct cursor extras = cursor_take(in, cursor_unsigned(in));
    for (; *letters; letters++) {
        if (*letters == 'R')
            common->pointer_encoding = cursor_fixed(&extras, 1);
        else if (*letters == 'P') /* the personality routine, after its own encoding */
            eh_pointer_read(&extras, cursor_fixed(&extras, 1));
        else if (*letters == 'L') /* the encoding of the language's data */
            cursor_skip(&extras, 1);
    }
    return !extras.failed;
}

static bool read_common(const struct eh_region *region, uint64_t record, struct eh_common *common) {
    struct cursor in = open_record(region, record);
    bool is_common = cursor_fixed(&in, 4) == 0;
    unsigned version = cursor_fixed(&in, 1);
    char letters[MAX_LETTERS];
    read_letters(&in, letters);
    if (in.failed || !is_common || (letters[0] && letters[0] != 'z'))
        return false;
    common->code_unit = cursor_unsigned(&in);
    common->data_unit = cursor_signed(&in);
    common->return_register = version == 1 ? cursor_fixed(&in, 1) : cursor_unsigned(&in);
    common->pointer_encoding = FORM_WORD;
    common->has_extras = letters[0] == 'z';
    if (common->has_extras && !read_extras(&in, letters + 1, common))
        return false;
    common->program = in;
    return !in.failed;
}

bool eh_function_read(const struct eh_region *region, uint64_t record, struct eh_function *function) {
    struct cursor in = open_record(region, record);
    uint64_t here = in.at, back_to_common = cursor_fixed(&in, 4);
    if (!back_to_common || !read_common(region, here - back_to_common, &function->common))
        return false;
    function->start = eh_pointer_read(&in, function->common.pointer_encoding);
    function->size = eh_pointer_read(&in, function->common.pointer_encoding & FORM_MASK);
    if (function->common.has_extras)
        cursor_skip(&in, cursor_unsigned(&in));
    function->program = in;
    return !in.failed;
}
