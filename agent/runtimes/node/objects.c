#include "agent/runtimes/node/objects.h"

#include <string.h>

#include "agent/runtimes/shared/text.h"

enum {
    STRING_LENGTH = 12,
    STRING_FIRST = 16,  /* the characters, or the string that this one is made from */
    STRING_SECOND = 24, /* a concatenation's second half, a slice's offset, or external characters */
    STRING_FORM_MASK = 7,
    STRING_IS_ONE_BYTE = 8,
    STRING_IS_UNCACHED = 16, /* only a C++ call can find its external characters */
    MAX_STRING_LINKS = 8,
    MAX_STRING_PARTS = 32,
};
enum string_form { SEQUENTIAL = 0, CONCATENATED = 1, EXTERNAL = 2, SLICED = 3, THIN = 5 };

size_t v8_read_remote(struct v8_reader *reader, uintptr_t address, void *out, size_t size) {
    if (!reader->has_tried_to_open)
        reader->memory_fd = memory_open();
    reader->has_tried_to_open = true;
    long count = reader->memory_fd < 0 ? 0 : system_call(SYS_pread64, reader->memory_fd, out, size, address);
    return count < 0 ? 0 : (size_t)count;
}

void v8_blocks_forget(struct v8_blocks *blocks) {
    blocks->copy.size = 0;
    memset(blocks->starts, 0, sizeof blocks->starts);
}

void v8_blocks_forget_maps(struct v8_blocks *blocks) {
    memset(blocks->maps, 0, sizeof blocks->maps);
}

static bool read_in_block(struct v8_reader *reader, uintptr_t address, void *out, size_t size) {
    struct v8_blocks *blocks = reader->blocks;
    uintptr_t start = address - address % V8_BLOCK_BYTES;
    size_t slot = start / V8_BLOCK_BYTES % V8_BLOCKS;
    if (blocks->starts[slot] != start) {
        bool is_read = v8_read_remote(reader, start, blocks->bytes[slot], V8_BLOCK_BYTES) == V8_BLOCK_BYTES;
        blocks->starts[slot] = is_read ? start : 0;
    }
    memcpy(out, blocks->bytes[slot] + (address - start), size);
    return blocks->starts[slot];
}

bool v8_read(struct v8_reader *reader, uintptr_t address, void *out, size_t size) {
    if (!reader->is_remote)
        return memory_read(&reader->prober, address, out, size);
    const struct v8_copy *copy = reader->blocks ? &reader->blocks->copy : NULL;
    if (copy && size <= copy->size && address - copy->start <= copy->size - size) {
        memcpy(out, (const char *)copy->bytes + (address - copy->start), size);
        return true;
    }
    if (reader->blocks && address % V8_BLOCK_BYTES + size <= V8_BLOCK_BYTES)
        return read_in_block(reader, address, out, size);
    return v8_read_remote(reader, address, out, size) == size;
}

uint64_t v8_word(struct v8_reader *reader, uintptr_t address) {
    uint64_t word = 0;
    return v8_read(reader, address, &word, sizeof word) ? word : 0;
}

void v8_reader_close(struct v8_reader *reader) {
    if (reader->has_tried_to_open && reader->memory_fd >= 0)
        system_call(SYS_close, reader->memory_fd);
}

static bool is_reference(uint64_t word) {
    return (word % V8_WORD == V8_TAG || word % V8_WORD == V8_TAG + 2) && word >> 56 == 0;
}

static bool read_type(struct v8_reader *reader, uint64_t map, uint16_t *type) {
    struct v8_known_map *known = reader->blocks ? &reader->blocks->maps[map % V8_KNOWN_MAPS] : NULL;
    if (known && known->map == map) {
        *type = known->type;
        return true;
    }
    bool is_read = v8_read(reader, map - V8_TAG + V8_MAP_TYPE, type, sizeof *type);
    if (known && is_read)
        *known = (struct v8_known_map){map, *type};
    return is_read;
}

struct v8_object v8_object_of(struct v8_reader *reader, uint64_t word) {
    if (!is_reference(word))
        return (struct v8_object){0};
    uintptr_t address = word - word % V8_WORD;
    uint64_t map = v8_word(reader, address);
    if (map && map % V8_WORD == 0) { /* the collector left the new address in place of the map */
        address = map;
        map = v8_word(reader, address);
    }
    uint16_t type = 0;
    if (!is_reference(map) || !read_type(reader, map, &type))
        return (struct v8_object){0};
    return (struct v8_object){address, type};
}

struct v8_object v8_field(struct v8_reader *reader, struct v8_object object, int offset) {
    return v8_object_of(reader, object.address ? v8_word(reader, object.address + (uintptr_t)offset) : 0);
}

int32_t v8_integer_field(struct v8_reader *reader, struct v8_object object, int offset) {
    uint64_t word = 0;
    bool found = object.address && v8_read(reader, object.address + (uintptr_t)offset, &word, sizeof word);
    return found && v8_is_integer(word) ? v8_integer(word) : -1;
}

struct v8_object v8_element(struct v8_reader *reader, struct v8_object array, int index) {
    if (index < 0 || index >= v8_integer_field(reader, array, V8_ARRAY_LENGTH) || index > INT32_MAX / 2 / V8_WORD)
        return (struct v8_object){0};
    return v8_field(reader, array, V8_ARRAY_DATA + index * V8_WORD);
}

/* ---- Strings ---- */

static bool read_length(struct v8_reader *reader, struct v8_object string, uint32_t *length) {
    return string.address && string.type < V8_FIRST_NON_STRING &&
           v8_read(reader, string.address + STRING_LENGTH, length, sizeof *length);
}

bool v8_text_of(struct v8_reader *reader, struct v8_object string, struct v8_text *text) {
    uint32_t length = 0;
    uint64_t skipped = 0;
    if (!read_length(reader, string, &text->length))
        return false;
    for (unsigned links = 0; links < MAX_STRING_LINKS; links++) {
        /* A concatenation is in one piece once V8 has put all of it in its first half. */
        if (!read_length(reader, string, &length) || length < skipped + text->length)
            return false;
        enum string_form form = string.type & STRING_FORM_MASK;
        if (form == SEQUENTIAL || form == EXTERNAL) {
            if (form == EXTERNAL && string.type & STRING_IS_UNCACHED)
                return false;
            text->width = string.type & STRING_IS_ONE_BYTE ? 1 : 2;
            text->start =
                form == EXTERNAL ? v8_word(reader, string.address + STRING_SECOND) : string.address + STRING_FIRST;
            text->start += skipped * text->width;
            return true;
        }
        if (form == SLICED)
            skipped += (uint32_t)v8_integer_field(reader, string, STRING_SECOND);
        string = v8_field(reader, string, STRING_FIRST);
    }
    return false;
}

static bool is_first_of_pair(uint32_t unit) {
    return unit >= 0xd800 && unit < 0xdc00;
}

/* `first` is the unit before, if that began a surrogate pair. */
static uint32_t code_point(uint32_t first, uint32_t unit) {
    bool is_second_of_pair = unit >= 0xdc00 && unit < 0xe000;
    if (!is_second_of_pair)
        return unit;
    return first ? 0x10000 + ((first & 0x3ff) << 10 | (unit & 0x3ff)) : REPLACEMENT_CHARACTER;
}

static size_t copy_text(struct v8_reader *reader, struct v8_text text, char *out, size_t room) {
    enum { BATCH = 64 };
    union {
        uint8_t narrow[BATCH];
        uint16_t wide[BATCH];
    } batch = {0};
    size_t used = 0;
    uint32_t first = 0;
    for (uint32_t i = 0; i < text.length && used + UTF8_MAX_BYTES <= room; i++) {
        size_t count = text.length - i < BATCH ? text.length - i : BATCH;
        if (i % BATCH == 0 && !v8_read(reader, text.start + (size_t)i * text.width, &batch, count * text.width))
            break;
        uint32_t unit = text.width == 1 ? batch.narrow[i % BATCH] : batch.wide[i % BATCH];
        if (!is_first_of_pair(unit))
            used += put_utf8(out + used, code_point(first, unit));
        first = is_first_of_pair(unit) ? unit : 0;
    }
    return used;
}

size_t v8_copy_string(struct v8_reader *reader, struct v8_object string, char *out, size_t room) {
    struct v8_object waiting[MAX_STRING_PARTS] = {string};
    size_t used = 0;
    for (unsigned count = 1, steps = 0; count && count < MAX_STRING_PARTS && steps < 4 * MAX_STRING_PARTS; steps++) {
        struct v8_object part = waiting[--count];
        struct v8_text text = {0};
        if (v8_text_of(reader, part, &text)) {
            used += copy_text(reader, text, out + used, room - used);
        } else if (text.length && (part.type & STRING_FORM_MASK) == CONCATENATED) {
            waiting[count++] = v8_field(reader, part, STRING_SECOND);
            waiting[count++] = v8_field(reader, part, STRING_FIRST);
        }
    }
    return used;
}
