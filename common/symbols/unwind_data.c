/* Stripping keeps .eh_frame, which has one record for each function. */
#include "common/binary/eh_frame.h"
#include "common/symbols/search.h"

enum { RECORDS_PER_CLOCK_CHECK = 1024 };

/* A span of the file, read by address. It points into itself, so it must not be moved. */
struct view {
    struct elf_reader *reader;
    struct elf_span span;
    struct binary_source source;
    struct eh_region region;
};

static bool read_by_address(void *context, uint64_t address, void *out, size_t size) {
    const struct view *view = context;
    return elf_reader_read(view->reader, view->span.offset + (address - view->span.address), out, size);
}

static void view_open(struct view *view, struct elf_reader *reader, const struct elf_span *span) {
    *view = (struct view){.reader = reader,
                          .span = *span,
                          .source = {read_by_address, view},
                          .region = {span->address, span->address + span->size, &view->source}};
}

static void apply_record(struct symbol_search *search, const struct view *records, uint64_t record) {
    struct eh_function function;
    if (!eh_function_read(&records->region, record, &function))
        return;
    size_t i = search_first_from(search, function.start);
    for (; i < search->count && search->addresses[i] - function.start < function.size; i++) {
        if (!search->matches[i].size) {
            search->matches[i].start = function.start;
            search->matches[i].size = function.size;
        }
    }
}

/* False if there is no index. */
static bool search_by_index(struct symbol_search *search, struct elf_reader *reader) {
    struct view header, records;
    struct eh_index index;
    view_open(&header, reader, &reader->file->parts[ELF_EH_FRAME_HDR]);
    if (!eh_index_open(&header.region, header.region.low, &index))
        return false;
    for (size_t i = 0; i < search->count; i++) {
        if (search->matches[i].size || search_overran(search))
            continue;
        /* With no section headers, only the record's address says where .eh_frame is. */
        uint64_t record = eh_index_find(&index, search->addresses[i]);
        const struct elf_span *segment = record ? elf_file_segment_at(reader->file, record) : NULL;
        if (segment) {
            view_open(&records, reader, segment);
            apply_record(search, &records, record);
        }
    }
    return true;
}

static void search_every_record(struct symbol_search *search, struct elf_reader *reader) {
    struct view records;
    view_open(&records, reader, &reader->file->parts[ELF_EH_FRAME]);
    uint64_t record = records.region.low;
    size_t seen = 0;
    do {
        if (seen++ % RECORDS_PER_CLOCK_CHECK == 0 && search_overran(search))
            return;
        apply_record(search, &records, record);
    } while (eh_record_skip(&records.region, &record));
}

void search_unwind_data(struct symbol_search *search, const struct elf_file *file) {
    struct elf_reader reader = {.file = file};
    if (!search_by_index(search, &reader)) /* static programs often have none */
        search_every_record(search, &reader);
}
