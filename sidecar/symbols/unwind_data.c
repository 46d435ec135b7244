/* Stripping keeps .eh_frame, which has one record for each function. */
#include <dwarf.h>
#include <string.h>

#include "sidecar/symbols/search.h"

enum { RECORDS_PER_CLOCK_CHECK = 1024 };

struct cursor {
    struct elf_reader *reader;
    uint64_t offset, to_address; /* their sum is the address */
    bool failed;
};

struct function_bounds {
    uint64_t start, size;
};

static uint64_t take(struct cursor *cursor, size_t size) {
    uint64_t value = 0;
    cursor->failed |= !elf_reader_read(cursor->reader, cursor->offset, &value, size);
    cursor->offset += size;
    return value;
}

static void skip_number(struct cursor *cursor) {
    for (int i = 0; i < 10 && take(cursor, 1) & 0x80; i++) {
    }
}

static uint64_t take_pointer(struct cursor *cursor, unsigned encoding) {
    uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? cursor->offset + cursor->to_address : 0;
    switch (encoding & 0x0f) {
    case DW_EH_PE_sdata4:
        return base + (uint64_t)(int32_t)take(cursor, 4);
    case DW_EH_PE_udata4:
        return base + take(cursor, 4);
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return base + take(cursor, 8);
    default:
        cursor->failed = true;
        return 0;
    }
}

/* Reads from a common record how its functions' records write addresses. */
static unsigned read_encoding(struct cursor cursor) {
    char letters[8] = "";
    cursor.offset += 9; /* length, id and version */
    for (size_t i = 0; i < sizeof letters - 1 && (letters[i] = (char)take(&cursor, 1)); i++) {
    }
    for (int i = 0; i < 4; i++) /* two alignments, the return register, and the length of what follows */
        skip_number(&cursor);
    for (const char *letter = letters + 1; letters[0] == 'z' && *letter; letter++) {
        if (*letter == 'R')
            return take(&cursor, 1);
        if (*letter == 'P')
            take_pointer(&cursor, take(&cursor, 1));
        cursor.offset += *letter == 'L';
    }
    return DW_EH_PE_absptr;
}

/* Moves past one record. A common record has no bounds. */
static struct function_bounds take_record(struct cursor *cursor) {
    struct function_bounds bounds = {0};
    uint64_t length = take(cursor, 4), body = cursor->offset, back = take(cursor, 4);
    cursor->failed |= length == 0 || length == UINT32_MAX;
    if (back && !cursor->failed) {
        unsigned encoding = read_encoding((struct cursor){.reader = cursor->reader, .offset = body - back});
        bounds.start = take_pointer(cursor, encoding);
        bounds.size = take_pointer(cursor, encoding & 0x0f);
    }
    cursor->offset = body + length;
    return cursor->failed ? (struct function_bounds){0} : bounds;
}

static void apply(struct symbol_search *search, struct function_bounds bounds) {
    size_t i = search_first_from(search, bounds.start);
    for (; i < search->count && search->addresses[i] - bounds.start < bounds.size; i++)
        if (!search->matches[i].size)
            search->matches[i].start = bounds.start, search->matches[i].size = bounds.size;
}

static struct function_bounds find_in_index(struct cursor table, uint64_t count, uint64_t base, uint64_t address) {
    uint64_t first = table.offset, record = 0;
    for (uint64_t low = 0, high = count; low < high && !table.failed;) {
        uint64_t middle = (low + high) / 2;
        table.offset = first + 8 * middle;
        if (base + take_pointer(&table, DW_EH_PE_sdata4) <= address) {
            record = base + take_pointer(&table, DW_EH_PE_sdata4);
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    if (!record || !elf_file_offset_of(table.reader->file, record, &table.offset))
        return (struct function_bounds){0};
    table.to_address = record - table.offset;
    return take_record(&table);
}

static bool search_index(struct symbol_search *search, struct elf_reader *reader) {
    const struct elf_span *index = &reader->file->parts[ELF_EH_FRAME_HDR];
    struct cursor cursor = {reader, index->offset, index->address - index->offset, !index->size};
    uint64_t version = take(&cursor, 1), frame_encoding = take(&cursor, 1), count_encoding = take(&cursor, 1);
    if (version != 1 || take(&cursor, 1) != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return false;
    take_pointer(&cursor, frame_encoding);
    uint64_t count = take_pointer(&cursor, count_encoding);
    if (cursor.failed || count > index->size / 8)
        return false;
    for (size_t i = 0; i < search->count; i++)
        if (!search->matches[i].size && !search_overran(search))
            apply(search, find_in_index(cursor, count, index->address, search->addresses[i]));
    return true;
}

void search_unwind_data(struct symbol_search *search, const struct elf_file *file) {
    struct elf_reader reader = {.file = file};
    if (search_index(search, &reader))
        return;
    /* Static programs often have no index. */
    const struct elf_span *records = &file->parts[ELF_EH_FRAME];
    struct cursor cursor = {&reader, records->offset, records->address - records->offset, false};
    for (size_t seen = 0; !cursor.failed && cursor.offset - records->offset < records->size; seen++) {
        if (seen % RECORDS_PER_CLOCK_CHECK == 0 && search_overran(search))
            return;
        apply(search, take_record(&cursor));
    }
}
