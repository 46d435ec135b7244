/* process.h: one app process, as its descriptors and its segment's header show it. The app can write anything in the
 * segment at any moment. So here, and in ring.h, live_heap.h and names.h, each value is copied once and checked, and
 * each loop has a bound. */
#pragma once

#include "sidecar/profiling/code_files.h"
#include "sidecar/profiling/ending.h"
#include "sidecar/profiling/script_files.h"
#include "sidecar/supervisor/intake.h"

/* Only the header and the ring are mapped. The rest is read with pread, which makes no pages where there are holes. */
#define PROCESS_MAPPED_BYTES offsetof(struct segment, names)

struct process {
    uint64_t id;
    uint32_t pid;
    char command[sizeof((struct hello){0}.command) + 1];
    int64_t arrived;
    int64_t cpu_time;     /* as of the last process_read_cpu_time that could tell */
    uint64_t start_ticks; /* likewise; else 0 */
    int fds[HELLO_FD_COUNT];
    struct segment_header *header;
    struct code_files files;
    struct script_files scripts;
    struct problems *problems;
    /* ring.c's. `tail` is our own copy of the header's, which the app could change. */
    uint64_t tail, stalled_at;
    int64_t stalled_since;
};

/* Takes the descriptors, and keeps the two pointers. NULL, with a problem noted, if the process cannot be profiled. */
struct process *process_open(const struct intake_message *message, struct descriptors *descriptors,
                             struct symbols *symbols, struct problems *problems);
void process_close(struct process *process);
/* The descriptor of its root folder, borrowed, before process_open; -1 if it sent none. */
int process_root_in(const struct hello *hello, const struct descriptors *descriptors);

/* True once it has exited or run another program. */
bool process_is_gone(const struct process *process);
/* Whether its segment holds a fault, or marks a system call. */
bool process_has_last_words(const struct process *process);
/* For one that is gone. It leaves `elder_arrived` as 0. */
struct ending process_read_ending(const struct process *process);
/* Whether its first thread is on a CPU or waiting for one. */
bool process_is_running(const struct process *process);
void process_read_cpu_time(struct process *process);
/* As it is now, and printable. */
struct process_name {
    char text[KERNEL_NAME_BYTES];
} process_name(const struct process *process);
enum runtime_id process_runtime(const struct process *process);
/* The profile types that it can give. */
unsigned process_types(const struct process *process);
void process_ring_doorbell(struct process *process);
/* Notes what its agent has reported. */
void process_note_problems(const struct process *process);

struct process_stack {
    unsigned depth;
    uint64_t frames[STACK_MAX_DEPTH];
};

/* A sample of the announced wait (contract/protocol.h). */
struct process_wait {
    uint32_t serial; /* of the last answer */
    uint32_t state;
};

/* Whether its stack comes only once it has ended. */
static inline bool process_wait_is_asked(struct process_wait wait) {
    return wait.state != WAIT_NONE && !(wait.state & WAIT_HAS_STACK);
}

/* Asks for the stack, if the wait has come without. */
struct process_wait process_sample_wait(const struct process *process);
/* For one that was asked. */
bool process_wait_goes_on(const struct process *process, struct process_wait wait);
/* False if its stack is not there: not yet, or no longer. */
bool process_read_wait(const struct process *process, struct process_wait wait, struct process_stack *stack);
