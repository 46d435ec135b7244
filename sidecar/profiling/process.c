#include "sidecar/profiling/process.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "common/clock.h"
#include "sidecar/profiling/names.h"
#include "sidecar/profiling/proc_stat.h"

enum { SEGMENT_MIB = (sizeof(struct segment) >> 20) + 1, MOST_CPU_TICKS = 1 << 29 };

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
    void *memory = mmap(NULL, PROCESS_MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* Reading anything but a file of /proc, such as a pipe, could block. */
static void keep_only_if_in_proc(int *fd) {
    if (*fd >= 0 && !is_on(*fd, PROC_SUPER_MAGIC))
        close(TAKE_FD(*fd));
}

static bool is_from_an_agent(const struct hello *hello, const struct descriptors *descriptors) {
    return hello->magic == PROTOCOL_MAGIC && hello->fds >> HELLO_FD_COUNT == 0 &&
           (size_t)__builtin_popcount(hello->fds) == descriptors->count;
}

static void take_descriptors(struct process *process, const struct hello *hello, const struct descriptors *attached) {
    for (size_t i = 0, next = 0; i < HELLO_FD_COUNT; i++)
        process->fds[i] = hello->fds & 1U << i ? attached->fds[next++] : -1;
    keep_only_if_in_proc(&process->fds[HELLO_MAPS]);
    keep_only_if_in_proc(&process->fds[HELLO_STAT]);
}

int process_root_in(const struct hello *hello, const struct descriptors *descriptors) {
    bool has_root = is_from_an_agent(hello, descriptors) && hello->fds & 1U << HELLO_ROOT;
    return has_root ? descriptors->fds[__builtin_popcount(hello->fds & ((1U << HELLO_ROOT) - 1))] : -1;
}

static void copy_printable(char *out, const char *text, size_t limit) {
    for (size_t i = 0; i < limit && text[i]; i++)
        out[i] = text[i] >= ' ' && text[i] <= '~' ? text[i] : '?';
}

/* Nothing more will be heard of the process, so the note has to last. */
static void note_missing_segment(const struct process *process, int cause) {
    char why[PROBLEM_MAX_BYTES];
    if (cause == EFBIG)
        snprintf(why, sizeof why, "its file size limit (ulimit -f) is under %d MiB; raise that limit", SEGMENT_MIB);
    else if (cause == ENOMEM)
        snprintf(why, sizeof why,
                 "there is no room for the %d MiB that the agent maps, most likely under its address-space limit "
                 "(ulimit -v); raise or remove that limit",
                 SEGMENT_MIB);
    else if (cause == EMFILE)
        snprintf(why, sizeof why, "it has too few descriptors to spare; raise its limit on open files (ulimit -n)");
    else if (cause == ENFILE)
        snprintf(why, sizeof why, "the node has too many open files; raise its fs.file-max");
    else if (cause == EPERM || cause == EACCES || cause == ENOSYS)
        snprintf(why, sizeof why, "its sandbox refuses it shared memory (%s); allow memfd_create and file seals there",
                 strerror(cause));
    else
        snprintf(why, sizeof why, "it has no usable shared memory: %s", strerror(cause ? cause : EINVAL));
    problems_note_for_good(process->problems, "%s is not profiled, because %s", process->command, why);
}

struct process *process_open(const struct intake_message *message, struct descriptors *descriptors,
                             struct symbols *symbols, struct problems *problems) {
    const struct hello *hello = &message->hello;
    struct process *process = calloc(1, sizeof *process);
    if (!process || !is_from_an_agent(hello, descriptors)) {
        problems_note(problems, process ? "something in the container that is not podprof's agent wrote to its socket"
                                        : "the sidecar ran out of memory; raise podprof.dev/sidecar-memory");
        descriptors_close(descriptors);
        free(process);
        return NULL;
    }
    *process =
        (struct process){.id = message->id, .pid = hello->pid, .arrived = message->arrived, .problems = problems};
    copy_printable(process->command, hello->command, sizeof hello->command);
    take_descriptors(process, hello, descriptors);
    process->files = (struct code_files){.segment_fd = process->fds[HELLO_SEGMENT],
                                         .root_fd = process->fds[HELLO_ROOT],
                                         .program_fd = process->fds[HELLO_PROGRAM],
                                         .command = process->command,
                                         .symbols = symbols,
                                         .problems = problems,
                                         .by_place.value_size = sizeof(struct code_file *)};

    process->header = map_segment(process->fds[HELLO_SEGMENT]);
    if (process->header) {
        process->tail = process->header->tail;
        return process;
    }
    note_missing_segment(process, hello->segment_errno);
    process_close(process);
    return NULL;
}

void process_close(struct process *process) {
    code_files_release(&process->files);
    script_files_release(&process->scripts);
    if (process->header)
        munmap(process->header, PROCESS_MAPPED_BYTES);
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
    char text[64]; /* "PID (NAME) STATE ..." */
    ssize_t length = pread(process->fds[HELLO_STAT], text, sizeof text, 0);
    const char *name_end = length > 2 ? memrchr(text, ')', (size_t)length - 2) : NULL;
    return length <= 0 || (name_end && name_end[2] == 'R');
}

/* Leaves errno as ESRCH if the process has been reaped. */
static bool read_stat(const struct process *process, struct proc_stat *stat) {
    char text[PROC_STAT_MAX_BYTES] = "";
    errno = 0;
    return pread(process->fds[HELLO_STAT], text, sizeof text - 1, 0) > 0 && proc_stat_parse(text, stat);
}

void process_read_cpu_time(struct process *process) {
    struct proc_stat stat;
    if (!read_stat(process, &stat))
        return;
    process->start_ticks = stat.start_ticks;
    /* Bounded, so that the sum of a container's cannot overflow. */
    process->cpu_time = (int64_t)MIN(stat.cpu_ticks, MOST_CPU_TICKS) * (SECOND / sysconf(_SC_CLK_TCK));
}

struct process_name process_name(const struct process *process) {
    struct process_name name = {""};
    copy_printable(name.text, process->header->name, sizeof name.text - 1);
    return name;
}

enum runtime_id process_runtime(const struct process *process) {
    uint32_t claimed = process->header->runtime;
    return claimed < RUNTIME_COUNT ? claimed : RUNTIME_NATIVE;
}

bool process_has_last_words(const struct process *process) {
    for (size_t i = 0; i < CALL_MARKS; i++)
        if (process->header->calls[i])
            return true;
    return process->header->fault.place != FAULT_NONE;
}

struct ending process_read_ending(const struct process *process) {
    struct proc_stat stat = {0};
    bool is_reaped = !read_stat(process, &stat) && errno == ESRCH;
    struct ending ending = {.runtime = process_runtime(process),
                            .arrived = process->arrived,
                            .noticed = clock_steady(),
                            .noticed_second = clock_calendar() / SECOND,
                            .was_replaced = !is_reaped && !stat.is_ending && !has_exited(process),
                            .was_exiting = process->header->flags & SEGMENT_EXITING,
                            .wait_status = stat.wait_status};
    memcpy(ending.program, process->command, sizeof ending.program);
    memcpy(&ending.fault, &process->header->fault, sizeof ending.fault);
    for (size_t i = 0; i < CALL_MARKS; i++)
        ending.calls[i] = process->header->calls[i];
    return ending;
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
        problems_note(process->problems, "the launcher's helper process was killed, so the app runs on unprofiled; "
                                         "restart the pod to profile it again");
    struct name_pair sentence;
    for (size_t i = 0; i < MAX_PROBLEMS; i++)
        if (names_read(process->fds[HELLO_SEGMENT], process->header->problems[i], &sentence))
            problems_note(process->problems, "%s: %s", process->command, sentence.first);
}

struct process_wait process_sample_wait(const struct process *process) {
    enum { TRIES = 4 };
    struct segment_header *header = process->header;
    wait_end_direct_runs(header);
    struct process_wait wait = {0};
    for (int tries = 0; tries < TRIES; tries++) {
        wait = (struct process_wait){.serial = header->wait.answer.serial, .state = header->wait.state};
        if (!process_wait_is_asked(wait) ||
            atomic_compare_exchange_strong(&header->wait.state, &wait.state, wait.state | WAIT_IS_ASKED))
            break;
    }
    return wait;
}

bool process_wait_goes_on(const struct process *process, struct process_wait wait) {
    return process->header->wait.state == (wait.state | WAIT_IS_ASKED) &&
           process->header->wait.answer.serial == wait.serial;
}

static bool read_stack_ahead(const struct segment_header *header, uint32_t state, struct process_stack *stack) {
    const volatile uint64_t *words = header->wait.ahead;
    stack->depth = words[state % WAIT_AHEAD_WORDS] % (STACK_MAX_DEPTH + 1);
    for (unsigned i = 0; i < stack->depth; i++)
        stack->frames[i] = words[(state + 1 + i) % WAIT_AHEAD_WORDS];
    atomic_thread_fence(memory_order_acquire);
    return wait_stack_is_kept(header, state);
}

static bool read_answer(const struct wait_stack *answer, uint32_t serial, struct process_stack *stack) {
    if (answer->serial != serial)
        return false;
    stack->depth = *(const volatile uint32_t *)&answer->depth % (STACK_MAX_DEPTH + 1);
    memcpy(stack->frames, answer->frames, stack->depth * sizeof *stack->frames);
    atomic_thread_fence(memory_order_acquire);
    return answer->serial == serial;
}

bool process_read_wait(const struct process *process, struct process_wait wait, struct process_stack *stack) {
    if (process_wait_is_asked(wait))
        return read_answer(&process->header->wait.answer, wait_next_serial(wait.serial), stack);
    return read_stack_ahead(process->header, wait.state, stack);
}
