/* Protobuf messages merge when they are joined, so the file is written as a run of Profile messages that hold one
 * record each. No second copy of the profile is ever in memory. */
#include <string.h>

#include "common/gzip.h"
#include "common/pprof/pprof.h"
#include "common/pprof/pprof.pb-c.h"

enum { BATCH_BYTES = 16 * 1024 };

struct writer {
    const struct pprof *profile;
    struct gzip_writer gzip;
    struct buffer batch, stack;
};

static void flush(struct writer *writer) {
    gzip_write(&writer->gzip, writer->batch.data, writer->batch.length);
    writer->gzip.out->failed |= writer->batch.failed;
    buffer_clear(&writer->batch);
}

static void emit(struct writer *writer, const Wire__Profile *part) {
    struct buffer *batch = &writer->batch;
    if (buffer_reserve(batch, wire__profile__get_packed_size(part)))
        buffer_commit(batch, wire__profile__pack(part, (uint8_t *)batch->data + batch->length));
    if (batch->length >= BATCH_BYTES)
        flush(writer);
}

#define MESSAGE(kind, ...)                                                                                             \
    { .base = PROTOBUF_C_MESSAGE_INIT(&wire__##kind##__descriptor), __VA_ARGS__ }
#define EMIT(writer, ...) emit(writer, &(Wire__Profile)MESSAGE(profile, __VA_ARGS__))

static void write_header(struct writer *writer) {
    const struct pprof *profile = writer->profile;
    for (size_t i = 0; i < profile->column_count; i++) {
        Wire__ValueType column =
            MESSAGE(value_type, .type = profile->columns[i].type, .unit = profile->columns[i].unit);
        EMIT(writer, .n_sample_types = 1, .sample_types = (Wire__ValueType *[]){&column});
    }
    Wire__ValueType period = MESSAGE(value_type, .type = profile->period_type.type, .unit = profile->period_type.unit);
    EMIT(writer, .time_nanos = profile->time_nanos, .duration_nanos = profile->duration_nanos, .period_type = &period,
         .period = profile->period);
    for (uint32_t i = 0; i < profile->comments.count; i++) {
        int64_t comment = *(const uint32_t *)table_key(&profile->comments, i, NULL);
        EMIT(writer, .n_comments = 1, .comments = &comment);
    }
}

static void write_sample(struct writer *writer, struct pprof_sample sample) {
    static const int64_t zeros[PPROF_MAX_COLUMNS];
    size_t columns = writer->profile->column_count, label_count;
    if (memcmp(sample.values, zeros, columns * sizeof *zeros) == 0)
        return;
    if (!buffer_reserve(&writer->stack, sample.depth * sizeof(uint64_t))) {
        writer->gzip.out->failed = true;
        return;
    }
    uint64_t *stack = (uint64_t *)writer->stack.data;
    for (size_t i = 0; i < sample.depth; i++)
        stack[i] = sample.locations[i];

    const struct pprof_label *from = pprof_labels(writer->profile, sample.labels, &label_count);
    Wire__Label labels[PPROF_MAX_LABELS], *pointers[PPROF_MAX_LABELS];
    for (size_t i = 0; i < label_count; i++) {
        labels[i] = (Wire__Label)MESSAGE(label, .key = from[i].key, .text = from[i].text, .number = from[i].number,
                                         .unit = from[i].unit);
        pointers[i] = &labels[i];
    }
    Wire__Sample record = MESSAGE(sample, .n_location_ids = sample.depth, .location_ids = stack, .n_values = columns,
                                  .values = sample.values, .n_labels = label_count, .labels = pointers);
    EMIT(writer, .n_samples = 1, .samples = (Wire__Sample *[]){&record});
}

static void write_mapping(struct writer *writer, uint32_t id) {
    const struct pprof_mapping *from = pprof_mapping(writer->profile, id);
    Wire__Mapping record =
        MESSAGE(mapping, .id = id, .start = from->start, .limit = from->limit, .file_offset = from->file_offset,
                .file = from->file, .build_id = from->build_id, .has_functions = !!(from->has & PPROF_HAS_FUNCTIONS),
                .has_files = !!(from->has & PPROF_HAS_FILES), .has_lines = !!(from->has & PPROF_HAS_LINES),
                .has_inlined = !!(from->has & PPROF_HAS_INLINED));
    EMIT(writer, .n_mappings = 1, .mappings = (Wire__Mapping *[]){&record});
}

static void write_location(struct writer *writer, uint32_t id) {
    const struct pprof_location *from = pprof_location(writer->profile, id);
    Wire__Line lines[PPROF_MAX_INLINED], *pointers[PPROF_MAX_INLINED];
    for (size_t i = 0; i < from->line_count; i++) {
        lines[i] = (Wire__Line)MESSAGE(line, .function_id = from->lines[i].function, .line = from->lines[i].line);
        pointers[i] = &lines[i];
    }
    Wire__Location record = MESSAGE(location, .id = id, .mapping_id = from->mapping, .address = from->address,
                                    .n_lines = from->line_count, .lines = pointers);
    EMIT(writer, .n_locations = 1, .locations = (Wire__Location *[]){&record});
}

static void write_function(struct writer *writer, uint32_t id) {
    const struct pprof_function *from = pprof_function(writer->profile, id);
    Wire__Function record = MESSAGE(function, .id = id, .name = from->name, .system_name = from->system_name,
                                    .file = from->file, .start_line = from->start_line);
    EMIT(writer, .n_functions = 1, .functions = (Wire__Function *[]){&record});
}

bool pprof_write(const struct pprof *profile, struct buffer *out, struct error *err) {
    if (profile->failed)
        return error_no_memory(err);
    struct writer writer = {.profile = profile};
    gzip_begin(&writer.gzip, out);
    write_header(&writer);
    for (uint32_t i = 0; i < profile->samples.count; i++)
        write_sample(&writer, pprof_sample(profile, i));
    for (uint32_t id = 1; id <= profile->mappings.count; id++)
        write_mapping(&writer, id);
    for (uint32_t id = 1; id <= profile->locations.count; id++)
        write_location(&writer, id);
    for (uint32_t id = 1; id <= profile->functions.count; id++)
        write_function(&writer, id);
    for (uint32_t id = 0; id <= profile->strings.count; id++) {
        const char *text = pprof_text(profile, id);
        EMIT(&writer, .n_strings = 1, .strings = &(ProtobufCBinaryData){strlen(text), (uint8_t *)text});
    }
    flush(&writer);
    buffer_release(&writer.batch);
    buffer_release(&writer.stack);
    return gzip_finish(&writer.gzip, err);
}
