#include "sidecar/profiling/process.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "common/clock.h"

/* Only the header and the ring are mapped. The rest is read with pread, which makes no pages where there are holes. */
#define MAPPED_BYTES offsetof(struct segment, names)
#define STALL_LIMIT (2 * SECOND)
enum { MAX_FILES = 256, PAGE = 64 * 1024 };

static bool is_on(int fd, long filesystem) {
    struct statfs about;
    return fstatfs(fd, &about) == 0 && about.f_type == filesystem;
}

/* A file that can shrink, or that is not plain memory, could stop us with SIGBUS. */
static struct segment_header *map_segment(int fd) {
    struct stat about;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || !is_on(fd, TMPFS_MAGIC) || fstat(fd, &about) != 0 ||
        about.st_size != sizeof(struct segment))
        return NULL;
    void *memory = mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* Reading anything but a file of /proc, such as a pipe, could block. */
static void keep_only_if_in_proc(int *fd) {
    if (*fd >= 0 && !is_on(*fd, PROC_SUPER_MAGIC))
        close(TAKE_FD(*fd));
}

struct process *process_open(const struct intake_message *message, struct descriptors *descriptors,
                             struct symbols *symbols, struct problems *problems) {
    const struct hello *hello = &message->hello;
    struct process *process = calloc(1, sizeof *process);
    if (!process || hello->magic != PROTOCOL_MAGIC || hello->fds >> HELLO_FD_COUNT ||
        (size_t)__builtin_popcount(hello->fds) != descriptors->count) {
        problems_note(problems, process ? "something in the container that is not podprof's agent wrote to its socket"
                                        : "the sidecar ran out of memory; raise podprof.dev/sidecar-memory");
        descriptors_close(descriptors);
        free(process);
        return NULL;
    }
    *process =
        (struct process){message->id,        hello->pid,           .arrived = message->arrived,
                         .symbols = symbols, .problems = problems, .files.value_size = sizeof(struct code_file *)};
    for (size_t i = 0; i < sizeof hello->command && hello->command[i]; i++)
        process->command[i] = hello->command[i] >= ' ' && hello->command[i] <= '~' ? hello->command[i] : '?';
    for (size_t i = 0, next = 0; i < HELLO_FD_COUNT; i++)
        process->fds[i] = hello->fds & 1U << i ? descriptors->fds[next++] : -1;
    keep_only_if_in_proc(&process->fds[HELLO_MAPS]);
    keep_only_if_in_proc(&process->fds[HELLO_STAT]);

    if ((process->header = map_segment(process->fds[HELLO_SEGMENT]))) {
        process->tail = process->header->tail;
        return process;
    }
    if (hello->segment_errno == EFBIG)
        problems_note(problems, "%s is not profiled, because its file size limit (ulimit -f) is under %zu MiB",
                      process->command, (sizeof(struct segment) >> 20) + 1);
    else
        problems_note(problems, "%s is not profiled, because it has no usable shared memory: %s", process->command,
                      strerror(hello->segment_errno ? hello->segment_errno : EINVAL));
    process_close(process);
    return NULL;
}

void code_file_drop(struct code_file *file) {
    if (!file || --file->holders)
        return;
    if (file->symbols)
        symbol_file_close(file->symbols);
    free(file);
}

static void drop_files(struct process *process) {
    for (uint32_t id = 0; id < process->files.count; id++)
        code_file_drop(*(struct code_file **)table_value(&process->files, id));
    table_release(&process->files);
}

void process_close(struct process *process) {
    drop_files(process);
    if (process->header)
        munmap(process->header, MAPPED_BYTES);
    for (size_t i = 0; i < HELLO_FD_COUNT; i++)
        release_fd(&process->fds[i]);
    free(process);
}

static bool has_exited(const struct process *process) {
    return poll(&(struct pollfd){process->fds[HELLO_PIDFD], POLLIN, 0}, 1, 0) > 0;
}

bool process_is_gone(const struct process *process) {
    /* The list of mappings belongs to one address space, and is empty once that has gone. */
    char byte;
    ssize_t length = pread(process->fds[HELLO_MAPS], &byte, 1, 0);
    return length == 0 || (length < 0 && errno == ESRCH) || has_exited(process);
}

bool process_is_running(const struct process *process) {
    char text[64];
    ssize_t length = pread(process->fds[HELLO_STAT], text, sizeof text, 0);
    const char *name_end = length > 2 ? memrchr(text, ')', (size_t)length - 2) : NULL;
    return length <= 0 || (name_end && name_end[2] == 'R');
}

void process_ring_doorbell(struct process *process) {
    atomic_fetch_add(&process->header->doorbell, 1);
    syscall(SYS_futex, &process->header->doorbell, FUTEX_WAKE, INT32_MAX);
}

unsigned process_types(const struct process *process) {
    return process->header->tracer & FUTEX_OWNER_DIED ? 0 : process->header->types;
}

void process_note_problems(const struct process *process) {
    if (process->header->tracer & FUTEX_OWNER_DIED && !process_is_gone(process))
        problems_note(process->problems, "the Go launcher's helper process was killed, so the app runs on unprofiled; "
                                         "restart the pod to profile it again");
    struct process_name sentence;
    for (size_t i = 0; i < MAX_PROBLEMS; i++)
        if (process_read_name(process, process->header->problems[i], &sentence))
            problems_note(process->problems, "%s: %s", process->command, sentence.first);
}

/* ---- The ring ---- */

static uint64_t ring_word(const struct process *process, uint64_t position) {
    const struct segment *segment = (const struct segment *)process->header;
    return atomic_load_explicit(&segment->ring[position % RING_WORDS], memory_order_acquire);
}

static bool is_record_at(const struct process *process, uint64_t position) {
    return ring_word(process, position) == ring_stamp(position);
}

/* A writer that died or jumped away leaves a record with no stamp, which would hold up those behind it. */
static bool skip_if_abandoned(struct process *process) {
    uint64_t head = process->header->head;
    if (head == process->tail)
        return false;
    if (process->stalled_at != process->tail || !process->stalled_since) {
        process->stalled_at = process->tail;
        process->stalled_since = clock_steady();
    }
    if (clock_steady() - process->stalled_since < STALL_LIMIT && !process_is_gone(process))
        return false;
    if (head - process->tail > RING_WORDS)
        process->tail = head;
    /* A record and its neighbour's stamp lie within this many words. */
    for (unsigned words = 0; words <= RECORD_WORDS + STACK_MAX_DEPTH && process->tail != head; words++)
        if (is_record_at(process, ++process->tail))
            return true;
    process->header->tail = process->tail;
    return false;
}

bool process_next_record(struct process *process, struct record *record, struct process_stack *stack) {
    if (process->header->head == process->tail ||
        (!is_record_at(process, process->tail) && !skip_if_abandoned(process)))
        return false;
    uint64_t fields[RECORD_WORDS - 1], position = process->tail + 1;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = ring_word(process, position++);
    memcpy(record, fields, sizeof *record);
    stack->depth = record->depth <= STACK_MAX_DEPTH ? record->depth : 0;
    for (unsigned i = 0; i < stack->depth; i++)
        stack->frames[i] = ring_word(process, position++);
    process->tail = position;
    atomic_store_explicit(&process->header->tail, position, memory_order_release);
    return true;
}

uint64_t process_take_lost(struct process *process, enum record_type type) {
    return process->header->lost[type] ? atomic_exchange(&process->header->lost[type], 0) : 0;
}

void process_skip_records(struct process *process) {
    process->header->tail = process->tail = process->header->head;
    for (enum record_type type = 0; type < RECORD_TYPE_COUNT; type++)
        process_take_lost(process, type);
}

static void free_pages(const struct process *process, size_t first, size_t end) {
    if (first < end)
        fallocate(process->fds[HELLO_SEGMENT], FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)(first * PAGE),
                  (off_t)((end - first) * PAGE));
}

/* The first page holds the header too, and a late writer can only be just past the tail. */
void process_trim_ring(struct process *process) {
    if (process->tail <= PAGE / 8)
        return;
    size_t tail = (offsetof(struct segment, ring) + process->tail % RING_WORDS * 8) / PAGE;
    free_pages(process, 1, tail);
    free_pages(process, tail + 2, MAPPED_BYTES / PAGE);
}

uint32_t process_read_wait(const struct process *process, uint32_t known, struct process_stack *stack) {
    uint32_t serial = process->header->wait.serial;
    if (serial % 2 == 0 || serial == known)
        return serial % 2 ? serial : 0;
    stack->depth = *(volatile uint32_t *)&process->header->wait.depth % (STACK_MAX_DEPTH + 1);
    memcpy(stack->frames, process->header->wait.frames, stack->depth * sizeof *stack->frames);
    atomic_thread_fence(memory_order_acquire);
    return process->header->wait.serial == serial ? serial : 0;
}

/* ---- The live heap ---- */

size_t process_read_heap(const struct process *process, heap_visitor *visit, void *context) {
    enum { HEADER_WORDS = sizeof(struct heap_block) / 8, CHUNK_WORDS = 4096 };
    uint64_t chunk[CHUNK_WORDS];
    uint32_t used = process->header->heap_used % (HEAP_WORDS + 1), place = 0;
    for (size_t at = 1; at && place < used; place += at) {
        size_t words = used - place < CHUNK_WORDS ? used - place : CHUNK_WORDS;
        off_t offset = (off_t)(offsetof(struct segment, heap) + (size_t)place * 8);
        if (pread(process->fds[HELLO_SEGMENT], chunk, words * 8, offset) != (ssize_t)words * 8)
            break;
        for (at = 0; at + HEADER_WORDS <= words;) {
            struct heap_block block;
            memcpy(&block, &chunk[at], sizeof block);
            const uint64_t *frames = &chunk[at + HEADER_WORDS];
            if (!block.capacity || block.capacity > STACK_MAX_DEPTH || at + HEADER_WORDS + block.capacity > words)
                break;
            /* A block that changed while it was copied has just been freed. */
            if (block.bytes && block.depth <= block.capacity &&
                block.checksum == heap_checksum(frames, block.depth, block.objects))
                visit(context, block.bytes, block.objects, frames, block.depth);
            at += HEADER_WORDS + block.capacity;
        }
    }
    return (size_t)place * 8;
}

/* ---- Names and files ---- */

bool process_read_name(const struct process *process, uint32_t place, struct process_name *name) {
    struct name head;
    char bytes[sizeof head + 2 * NAME_MAX_BYTES];
    if (place == 0 || place >= NAMES_WORDS ||
        pread(process->fds[HELLO_SEGMENT], bytes, sizeof bytes, (off_t)(MAPPED_BYTES + (size_t)place * 8)) !=
            sizeof bytes)
        return false;
    memcpy(&head, bytes, sizeof head);
    if (head.first_length > NAME_MAX_BYTES || head.second_length > NAME_MAX_BYTES)
        return false;
    name->flags = head.flags;
    name->first_length = head.first_length;
    name->second_length = head.second_length;
    *(char *)mempcpy(name->first, bytes + sizeof head, head.first_length) = '\0';
    *(char *)mempcpy(name->second, bytes + sizeof head + head.first_length, head.second_length) = '\0';
    return true;
}

static void name_program(const struct process *process, struct process_name *name) {
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", process->fds[HELLO_PROGRAM]);
    ssize_t length = readlink(link, name->first, NAME_MAX_BYTES);
    if (length > 0)
        name->first[length] = '\0';
    else
        snprintf(name->first, sizeof name->first, "%s", process->command);
}

static struct symbol_file *open_symbols(const struct process *process, const struct code_file *file, uint32_t flags,
                                        struct error *err) {
    if (flags & MODULE_IS_VDSO)
        return symbols_open_vdso(process->symbols, err);
    int root = process->fds[HELLO_ROOT];
    if (file->is_program)
        return symbols_open(process->symbols, process->fds[HELLO_PROGRAM], root, file->path, err);
    AUTO(release_fd) int fd = open_beneath(root, file->path, err);
    return fd < 0 ? NULL : symbols_open(process->symbols, fd, root, file->path, err);
}

static struct code_file *open_code_file(const struct process *process, struct process_name *name) {
    if (name->flags & MODULE_IS_VDSO)
        snprintf(name->first, sizeof name->first, "[vdso]");
    else if (name->flags & MODULE_IS_PROGRAM && !name->first[0])
        name_program(process, name);
    size_t path_size = strlen(name->first) + 1;
    struct code_file *file = calloc(1, sizeof *file + path_size);
    if (!file)
        return NULL;
    file->holders = 1;
    file->is_program = name->flags & MODULE_IS_PROGRAM;
    memcpy(file->path, name->first, path_size);
    for (size_t i = 0; i < name->second_length && i < sizeof file->build_id / 2; i++)
        sprintf(file->build_id + 2 * i, "%02x", (unsigned char)name->second[i]);

    struct error err;
    file->symbols = open_symbols(process, file, name->flags, &err);
    if (!file->symbols) {
        problems_note(process->problems, "%s has no function names%s: %s", file->path,
                      err.code == EACCES ? "; make it readable by all users in the image" : "", err.text);
    } else if (!file->build_id[0]) {
        snprintf(file->build_id, sizeof file->build_id, "%s", symbol_file_build_id(file->symbols));
    } else if (strcmp(file->build_id, symbol_file_build_id(file->symbols)) != 0) {
        problems_note(process->problems, "%s has no function names: it was replaced after the app loaded it",
                      file->path);
        symbol_file_close(TAKE(file->symbols));
    }
    return file;
}

struct code_file *process_code_file(struct process *process, uint32_t place) {
    uint32_t id = table_find(&process->files, &place, sizeof place);
    if (id != TABLE_NONE)
        return *(struct code_file **)table_value(&process->files, id);
    if (process->files.count == MAX_FILES)
        drop_files(process);
    struct process_name name;
    if (!process_read_name(process, place, &name) ||
        (id = table_add(&process->files, &place, sizeof place, NULL)) == TABLE_NONE)
        return NULL;
    return *(struct code_file **)table_value(&process->files, id) = open_code_file(process, &name);
}
