#include "common/binary/go_table.h"

enum { MAX_VALUE_STEPS = 1 << 18, INLINED_INDEXES_SLOT = 2, INLINED_CALLS_SLOT = 3 };
#define ABSENT UINT32_MAX

/* The runtime's `_func`. Go 1.20 added a start line before the last word. */
struct function_record {
    uint32_t entry, name, arguments, defer_return, frame_sizes, files, lines, value_table_count, unit;
    struct {
        uint8_t id, flags, padding, data_count;
    } last[2];
};

static uint32_t read_word(const struct go_table *table, uint64_t offset) {
    uint32_t word;
    return binary_read(&table->file, offset, &word, sizeof word) ? word : ABSENT;
}

struct number_stream {
    const struct go_table *table;
    uint64_t offset;
    uint8_t bytes[32];
    size_t used;
};

/* Gives 0, which ends a table, if it cannot read. Other tables always follow, so reading ahead is safe. */
static uint32_t next_number(struct number_stream *stream) {
    uint32_t number = 0;
    for (unsigned shift = 0; shift < 32; shift += 7) {
        if (stream->used == sizeof stream->bytes) {
            if (!binary_read(&stream->table->file, stream->offset, stream->bytes, sizeof stream->bytes))
                return 0;
            stream->offset += sizeof stream->bytes;
            stream->used = 0;
        }
        uint8_t byte = stream->bytes[stream->used++];
        number |= (uint32_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    return 0;
}

/* A table of values is pairs of varints: a zigzag change of the value, and the bytes of code that it holds for. */
static uint32_t value_at(const struct go_table *table, uint32_t values, uint64_t code_offset) {
    struct number_stream stream = {.table = table, .offset = table->values + values, .used = sizeof stream.bytes};
    uint32_t value = ABSENT;
    for (uint64_t step = 0, end = 0; values && step < MAX_VALUE_STEPS; step++) {
        uint32_t change = next_number(&stream);
        if (!change && step)
            break;
        value += change >> 1 ^ -(change & 1);
        end += next_number(&stream);
        if (code_offset < end)
            return value;
    }
    return ABSENT;
}

bool go_table_nth_function(const struct go_table *table, uint64_t index, struct go_function *function) {
    struct function_record record = {0};
    size_t size = sizeof record - (table->before_1_20 ? sizeof record.last[0] : 0), last = !table->before_1_20;
    uint64_t offset = table->functions + read_word(table, table->functions + 8 * index + 4);
    if (index >= table->function_count || !binary_read(&table->file, offset, &record, size))
        return false;
    *function = (struct go_function){.entry = table->text + record.entry,
                                     .end = table->text + read_word(table, table->functions + 8 * (index + 1)),
                                     .name = table->names + record.name,
                                     .flags = record.last[last].flags,
                                     .frame_sizes = record.frame_sizes,
                                     .files = record.files,
                                     .lines = record.lines,
                                     .inlined_calls = ABSENT,
                                     .unit = record.unit};
    uint64_t slots = offset + size;
    if (record.value_table_count > INLINED_INDEXES_SLOT && record.last[last].data_count > INLINED_CALLS_SLOT) {
        function->inlined_indexes = read_word(table, slots + UINT64_C(4) * INLINED_INDEXES_SLOT);
        function->inlined_calls =
            read_word(table, slots + 4 * ((uint64_t)record.value_table_count + INLINED_CALLS_SLOT));
    }
    return true;
}

bool go_table_function(const struct go_table *table, uint64_t address, struct go_function *function,
                       uint32_t *frame_size) {
    uint64_t wanted = address - table->text, low = 0, high = table->function_count;
    if (wanted >= read_word(table, table->functions + 8 * high)) /* an extra entry marks the end */
        return false;
    while (high - low > 1) {
        uint64_t middle = (low + high) / 2;
        if (read_word(table, table->functions + 8 * middle) <= wanted)
            low = middle;
        else
            high = middle;
    }
    if (!go_table_nth_function(table, low, function) || address < function->entry)
        return false;
    /* Padding and C code between Go functions lie beyond the end of the table. */
    *frame_size = value_at(table, function->frame_sizes, address - function->entry);
    return *frame_size <= INT32_MAX;
}

static struct go_place place_at(const struct go_table *table, const struct go_function *function, uint64_t code_offset,
                                uint64_t name) {
    uint32_t index = value_at(table, function->files, code_offset),
             line = value_at(table, function->lines, code_offset);
    uint32_t file = index == ABSENT ? ABSENT : read_word(table, table->units + 4 * ((uint64_t)function->unit + index));
    return (struct go_place){name, file == ABSENT ? 0 : table->files + file, line > INT32_MAX ? 0 : line};
}

static uint32_t inlined_index(const struct go_table *table, const struct go_function *function, uint64_t address) {
    return function->inlined_calls == ABSENT ? ABSENT
                                             : value_at(table, function->inlined_indexes, address - function->entry);
}

static bool read_inlined_call(const struct go_table *table, const struct go_function *function, uint32_t index,
                              struct go_inlined_call *call) {
    /* Of the runtime's `inlinedCall`: the callee's name, then an instruction whose position is the call's. */
    uint32_t fields[2];
    uint64_t at = table->before_1_20 ? UINT64_C(20) * index + 12 : UINT64_C(16) * index + 4;
    if (index == ABSENT || !table->function_data ||
        !binary_read(&table->file, table->function_data + function->inlined_calls + at, fields, sizeof fields))
        return false;
    *call = (struct go_inlined_call){table->names + fields[0], function->entry + fields[1]};
    return true;
}

bool go_table_inlined_call(const struct go_table *table, const struct go_function *function, uint64_t address,
                           struct go_inlined_call *call) {
    return read_inlined_call(table, function, inlined_index(table, function, address), call);
}

size_t go_table_places(const struct go_table *table, const struct go_function *function, uint64_t address,
                       struct go_place *places, size_t capacity) {
    size_t count = 0;
    for (uint32_t index; (index = inlined_index(table, function, address)) != ABSENT;) {
        struct go_inlined_call call;
        if (count + 1 == capacity || !read_inlined_call(table, function, index, &call)) {
            places[count] = (struct go_place){.name = function->name}; /* the line here is another function's */
            return count + 1;
        }
        places[count++] = place_at(table, function, address - function->entry, call.name);
        address = call.address;
    }
    places[count] = place_at(table, function, address - function->entry, function->name);
    return count + 1;
}
