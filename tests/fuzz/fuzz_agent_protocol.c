/* The sidecar's reading of a segment. The input's first byte picks a type; the rest is spread over the header, the
 * names, the heap and the ring. Whatever comes of it must be a valid pprof. */
#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "agent/core/writer.h"
#include "common/pprof/pprof.h"
#include "sidecar/profiling/container.h"
#include "sidecar/profiling/encode.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void fill(struct segment *segment, const uint8_t *data, size_t size) {
    size_t part = size / 6, fields = offsetof(struct segment_header, wait) + 64 - offsetof(struct segment_header, lost);
    memcpy((char *)segment + offsetof(struct segment_header, lost), data, part < fields ? part : fields);
    segment->header.types = PROFILE_ALL_TYPES;
    segment->header.heap_used %= 4096;
    memcpy(segment->names, data + part, part);
    memcpy(segment->heap, data + 2 * part, part);
    for (size_t at = 3 * part; at + sizeof(struct record) + 32 <= size; at += sizeof(struct record) + 32) {
        struct record record;
        uint64_t frames[1024] = {0};
        memcpy(&record, data + at, sizeof record);
        memcpy(frames, data + at + sizeof record, 32);
        record.type %= RECORD_TYPE_COUNT;
        if (record.flags == 3) /* its writer died before the stamp */
            segment->header.head += RECORD_WORDS + record.depth;
        else
            segment_push(segment, record, frames);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct symbols *symbols;
    symbols = symbols ? symbols : symbols_new(1 << 20);
    int fd = memfd_create("segment", MFD_ALLOW_SEALING);
    if (ftruncate(fd, sizeof(struct segment)) != 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) != 0)
        abort();
    struct segment *segment = mmap(NULL, sizeof *segment, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    fill(segment, data, size < 60000 ? size : 60000);

    struct container container = {.room = 20000};
    struct intake_message message = {
        .hello = {.magic = PROTOCOL_MAGIC, .fds = 1U << HELLO_SEGMENT | 1U << HELLO_PIDFD}};
    int exited = eventfd(1, 0); /* readable, as a dead process's pidfd is: no record is then waited for */
    struct member member = {.windows = container.windows};
    member.process = process_open(&message, &(struct descriptors){{fd, exited}, 2}, symbols, &container.problems);
    struct encoding encoding = {.type = size ? data[0] % PROFILE_TYPE_COUNT : 0, .runtime = size % RUNTIME_COUNT};
    struct window *window = &container.windows[encoding.type];
    window->phase = WINDOW_OPEN;
    tally_start(&window->tally, &container.room);
    gather_waits(&member, 1);
    gather_records(&member);
    gather_heap(&member, &window->tally);
    gather_rest(&member, encoding.type, true);
    process_note_problems(member.process);

    AUTO(buffer_release) struct buffer file = {0};
    struct error err;
    if (!encode_profile(&window->tally, &encoding, &container.problems, &file, &err) ||
        !pprof_summarize(file.data, file.length, &(struct pprof_summary){0}, &err))
        abort();
    tally_release(&window->tally);
    process_close(member.process);
    problems_release(&container.problems);
    munmap(segment, sizeof *segment);
    return 0;
}
