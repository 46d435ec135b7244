/* process.h: reads one app process's segment. The app can write anything there at any moment, so each value is copied
 * once and checked, and each loop has a bound. */
#pragma once

#include "common/table.h"
#include "sidecar/profiling/problems.h"
#include "sidecar/supervisor/intake.h"
#include "sidecar/symbols/symbols.h"

/* An ELF file that a process has loaded. A window keeps it after the process has gone. */
struct code_file {
    unsigned holders;
    struct symbol_file *symbols; /* NULL if it cannot be read */
    bool is_program;
    char build_id[129], path[];
};
void code_file_drop(struct code_file *file);

struct process {
    uint64_t id;
    uint32_t pid;
    char command[sizeof((struct hello){0}.command) + 1];
    int64_t arrived;
    int fds[HELLO_FD_COUNT];
    struct segment_header *header;
    /* private */
    struct symbols *symbols;
    struct problems *problems;
    uint64_t tail, stalled_at;
    int64_t stalled_since;
    struct table files;
};

/* Takes the descriptors, and keeps the two pointers. NULL, with a problem noted, if the process cannot be profiled. */
struct process *process_open(const struct intake_message *message, struct descriptors *descriptors,
                             struct symbols *symbols, struct problems *problems);
void process_close(struct process *process);

/* True once it has exited or run another program. */
bool process_is_gone(const struct process *process);
/* Whether its first thread is on a CPU or waiting for one. */
bool process_is_running(const struct process *process);
/* The profile types that it can give. */
unsigned process_types(const struct process *process);
void process_ring_doorbell(struct process *process);
/* Notes what its agent has reported. */
void process_note_problems(const struct process *process);

struct process_stack {
    unsigned depth;
    uint64_t frames[STACK_MAX_DEPTH];
};

/* False when the ring holds no more. */
bool process_next_record(struct process *process, struct record *record, struct process_stack *stack);
void process_skip_records(struct process *process);
/* The amount that has found the ring full since the last call. */
uint64_t process_take_lost(struct process *process, enum record_type type);
/* Gives the app back the memory of an idle ring. */
void process_trim_ring(struct process *process);
/* The announced wait's serial, or 0 if there is none. Reads its stack unless the serial is `known`. */
uint32_t process_read_wait(const struct process *process, uint32_t known, struct process_stack *stack);

typedef void heap_visitor(void *context, uint64_t bytes, uint32_t objects, const uint64_t *frames, unsigned depth);
/* Returns how many bytes of the segment it read. */
size_t process_read_heap(const struct process *process, heap_visitor *visit, void *context);

struct process_name {
    uint32_t flags;
    size_t first_length, second_length;
    char first[NAME_MAX_BYTES + 1], second[NAME_MAX_BYTES + 1];
};
bool process_read_name(const struct process *process, uint32_t place, struct process_name *name);
/* The module that is named at `place`, or NULL. Borrowed until the next call. */
struct code_file *process_code_file(struct process *process, uint32_t place);
