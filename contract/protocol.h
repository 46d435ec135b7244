/* protocol.h: what an agent and its sidecar share. Both come from one image, so they always match.
 *
 * The container's folder holds the agent, a socket and a control file. A process maps the control file read-only,
 * makes a segment (a sealed memfd), sends it over the socket with a `hello`, and closes every descriptor.
 *
 *   the sidecar --- control: which windows are open ---> every process of the container
 *   the sidecar <-- hello, with descriptors ------------ each process, at its start and after fork
 *   the sidecar <-- segment: what was sampled ---------- each process
 *
 * Only touched pages cost memory. The sidecar believes nothing in a segment without checking it. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "contract/profile_types.h"
#include "contract/runtimes.h"
#include "contract/sample_labels.h"

#define PROTOCOL_SOCKET "agent.sock"
#define PROTOCOL_CONTROL "control"
/* A hello with the second is no registration. It hands over a library, as its HELLO_PROGRAM. */
enum { PROTOCOL_MAGIC = 0x70700001, PROTOCOL_LIBRARY_MAGIC = 0x70700002 };

/* The agent's hooks that serve only some types. The sidecar hides them where those types are not wanted. */
#define SECTION_OF_MEMORY_HOOKS "podprof_memory_hooks"
#define SECTION_OF_WAIT_HOOKS "podprof_wait_hooks"
#define SECTION_OF_LOCK_HOOKS "podprof_lock_hooks"

enum {
    CPU_PERIOD_NS = 10 * 1000 * 1000,
    HEAP_PERIOD_BYTES = 512 * 1024,
    STACK_MAX_DEPTH = 512,
    MAX_THREADS = 8192,
    MAX_LABELS = 16, /* of one sample */
};

/* One for each container; only the sidecar writes it. */
struct control {
    _Atomic uint32_t epoch;   /* changes when a new supervisor, which knows no process, starts */
    _Atomic uint32_t wanted;  /* the types that the user asked for */
    _Atomic uint32_t allowed; /* the same, but none while paused */
    _Atomic uint32_t open;    /* the types with a window open */
    _Atomic uint32_t opened;  /* counts the windows of thread state, each of which starts from nothing */
    uint32_t is_local;        /* under `podprof run`, where PID 1 is the machine's and not the app's */
};

/* ---- Registration ---- */

/* The descriptors that go with a hello, in this order. Any may be missing. */
enum hello_fd { HELLO_SEGMENT, HELLO_PIDFD, HELLO_ROOT, HELLO_PROGRAM, HELLO_MAPS, HELLO_STAT, HELLO_FD_COUNT };

struct hello {
    uint32_t magic;
    uint32_t fds;          /* a bit for each enum hello_fd that is attached */
    uint32_t pid;          /* in the container. A second hello from a live pid replaces the first: it has exec'd */
    int32_t segment_errno; /* why there is no segment */
    char command[KERNEL_NAME_BYTES];
};

/* ---- Frames: a form (2 bits), the place of a name (22 bits) and a value (40 bits) ---- */

enum frame_form {
    FRAME_MARKER, /* value: an enum marker */
    FRAME_NATIVE, /* name: a module. value: an address as its ELF file counts them; return addresses less one */
    FRAME_NAMED,  /* name: a function that exists only in the process. value: a line */
    FRAME_LABEL,  /* name: a key and its value. These follow the root, and become the sample's labels */
};

enum marker {
    MARKER_UNKNOWN_CODE,
    MARKER_TRUNCATED,
    MARKER_NO_STACK,
    MARKER_AGENT,
    MARKER_MMAP,
    MARKER_SIGNAL_BLOCKED,
    MARKER_NAMES_FULL,
    MARKER_NOT_SAMPLED, /* CPU time that is on the clock, but that no sample caught */
    MARKER_FUTEX,       /* a leaf: the wait counts as contention only if its stack is in a known lock */
    MARKER_COUNT
};

#define FRAME_VALUE_MASK ((UINT64_C(1) << 40) - 1)

static inline uint64_t frame_make(enum frame_form form, uint32_t name, uint64_t value) {
    return (uint64_t)form << 62 | (uint64_t)name << 40 | (value & FRAME_VALUE_MASK);
}

static inline uint64_t frame_marker(enum marker marker) {
    return frame_make(FRAME_MARKER, 0, marker);
}

static inline enum frame_form frame_form(uint64_t frame) {
    return (enum frame_form)(frame >> 62);
}

static inline uint32_t frame_name(uint64_t frame) {
    return frame >> 40 & 0x3fffff;
}

/* ---- Names: pairs of texts, which are added and never changed. A name's place counts 8-byte words; 0 is none. ----
 * A function is its name and its file. A module is its path and its build id (raw). A problem is a sentence. */

enum { NAME_MAX_BYTES = 1024, NAMES_WORDS = 512 * 1024 };
#define MODULE_IS_PROGRAM 1 /* read it through HELLO_PROGRAM */
#define MODULE_IS_VDSO 2

struct name {
    uint16_t first_length, second_length;
    uint32_t flags;
    char text[];
};

/* ---- The ring: many writers, one reader. Positions count 8-byte words and never wrap. ---- */

enum { RING_WORDS = 128 * 1024 };

enum record_type {
    RECORD_CPU,        /* amount: nanoseconds */
    RECORD_ALLOC,      /* amount: bytes */
    RECORD_CONTENTION, /* amount: nanoseconds */
    /* For goroutines and other tasks, which have no states as threads do below. */
    RECORD_WALL,    /* amount: nanoseconds */
    RECORD_THREADS, /* amount: tasks. One with no stack ends a list, which replaces the list before it */
    /* A thread's state from now until its next record. amount: the time, by the process's own clock. */
    RECORD_BLOCKED,
    RECORD_RUNNING, /* has no stack: the thread's CPU samples stand for it */
    RECORD_ENDED,
    RECORD_TYPE_COUNT
};

#define RECORD_IN_WAIT 1 /* CPU time inside the call that the header's `wait` describes */

/* In the ring: a stamp, which is written last, then this, then the frames from the leaf to the root. */
struct record {
    uint64_t amount;
    uint32_t count; /* the samples, objects or waits that it stands for */
    uint16_t thread;
    uint16_t depth : 10, type : 4, flags : 2;
};
enum { RECORD_WORDS = 1 + sizeof(struct record) / 8 };

static inline uint64_t ring_stamp(uint64_t position) {
    return position ^ UINT64_C(0xc3a5c85c97cb3127);
}

/* ---- The live heap: blocks laid end to end, each keeping its size for ever. A free one has no bytes. ---- */

enum { HEAP_WORDS = 2 * 1024 * 1024 };

struct heap_block {
    _Atomic uint64_t bytes; /* written last */
    uint32_t objects;
    uint16_t depth, capacity; /* frames */
    uint64_t checksum;        /* lets the reader see that the block changed under it */
    uint64_t frames[];
};

static inline uint64_t heap_checksum(const uint64_t *frames, unsigned depth, uint32_t objects) {
    uint64_t sum = objects;
    for (unsigned i = 0; i < depth; i++)
        sum = (sum << 7 | sum >> 57) + frames[i];
    return sum;
}

/* ---- What a dying process leaves for the fuse ---- */

enum fault_place { FAULT_NONE, FAULT_IN_START, FAULT_IN_HANDLER, FAULT_IN_HOOK, FAULT_IN_HELPER, FAULT_PLACE_COUNT };

/* A fault in podprof's code, or in what it had called. The app's own faults are never written here. The app's handler
 * may yet recover from it, so it counts only if the process ends soon after. */
struct fault {
    _Atomic uint32_t place; /* enum fault_place; written last */
    int32_t signal, code;   /* of its siginfo_t */
    uint32_t offset;        /* of the instruction in the agent's file; 0 if it was in other code */
    uint64_t address;       /* that could not be used */
    int64_t second;         /* by CLOCK_REALTIME */
};

/* A seccomp filter kills with no handler run. So for the length of each of its own short system calls, a thread keeps
 * the call's number, plus one, in one of this many words. A kill from outside can also, rarely, find one set. */
enum { CALL_MARKS = 32 };

/* ---- The segment ----
 *
 *   header  68 KiB   head, tail, names_used, heap_used | what was lost | problems | a fault | the announced wait
 *
 *                              tail: the sidecar has read up to here             head: writers claim from here
 *                              v                                                 v
 *   ring     1 MiB   | free    | stamp record frames... | stamp record frames... | free    |    and round again
 *                                               |
 *                              .----------------'  a frame holds the place of a name
 *                              v                                                 v names_used
 *   names    4 MiB   | unused  | lengths flags texts    | lengths flags texts    | untouched          |
 *
 *                                                                                v heap_used
 *   heap    16 MiB   | bytes objects frames... | 0: free, same size | bytes ...  | untouched          |
 *
 * The sidecar writes `tail`, `doorbell` and `asked`, zeroes `lost` and `direct`, and gives back the pages of an
 * idle ring, which then read as zero. A record is whole once its stamp matches its position. */

enum { MAX_PROBLEMS = 8 };

#define SEGMENT_WATCHED 1 /* a helper thread writes the threads' states */
#define SEGMENT_EXITING 2 /* it is ending of its own accord */
#define SEGMENT_BATCHES 4 /* it holds records back until their window closes: the sidecar waits for `answered` */

/* The state of the announced wait:
 *
 *   0                                            there is none
 *   | 1 | a position in `ahead`              |   it came with its stack
 *   | 0 | direct | asked | its call | name   |   it did not; `name` is the place of the call's
 *
 * The sidecar sets `asked` in a wait that it has sampled, and the process then writes `answer` as the wait ends. In a
 * direct wait the agent makes the system call in place of libc. */
enum { WAIT_NONE = 0, WAIT_IS_ASKED = 1 << 29, WAIT_IS_DIRECT = 1 << 30, DIRECT_CALLS = 12 };
enum { WAIT_AHEAD_WORDS = 8 * 1024 };
#define WAIT_HAS_STACK (1U << 31)

struct wait_stack {
    _Atomic uint32_t serial; /* odd while it changes */
    uint32_t depth;
    uint64_t frames[STACK_MAX_DEPTH];
};

static inline uint32_t wait_next_serial(uint32_t serial) {
    return ((serial | 1) + 1) % WAIT_HAS_STACK;
}

static inline uint32_t wait_make_direct(uint32_t name, unsigned call) {
    return WAIT_IS_DIRECT | call * NAMES_WORDS | name;
}

static inline bool wait_is_direct(uint32_t state) {
    return (state & (WAIT_HAS_STACK | WAIT_IS_DIRECT)) == WAIT_IS_DIRECT;
}

static inline unsigned wait_direct_call(uint32_t state) {
    return state % WAIT_IS_ASKED / NAMES_WORDS % DIRECT_CALLS;
}

struct segment_header {
    _Atomic uint64_t head, tail;
    _Atomic uint64_t lost[RECORD_TYPE_COUNT]; /* the amounts that found the ring full */
    _Atomic uint64_t heap_lost;               /* live bytes that have no block */
    _Atomic uint64_t watched_until;           /* the thread states hold up to this time */
    _Atomic uint32_t doorbell;                /* a futex: the sidecar adds one and wakes it when `control` changes */
    _Atomic uint32_t answered;                /* the last doorbell that the process has acted on */
    _Atomic uint32_t types;                   /* those that this process can give */
    _Atomic uint32_t tracer; /* a robust futex, which the kernel marks when the launcher's helper dies */
    _Atomic uint32_t runtime, flags;
    _Atomic uint32_t names_used, heap_used; /* words */
    char name[KERNEL_NAME_BYTES];           /* the process's, which it may change */
    _Atomic uint32_t problems[MAX_PROBLEMS];
    struct fault fault;
    _Atomic uint16_t calls[CALL_MARKS];

    /* A process with one thread has no helper, so it says where it is about to wait. */
    struct {
        _Atomic uint32_t state;
        volatile uint32_t direct[DIRECT_CALLS]; /* for each call that is direct just now, its state; else 0 */
        _Atomic uint32_t ahead_written;         /* words, ever */
        struct wait_stack answer;
        uint64_t ahead[WAIT_AHEAD_WORDS]; /* a ring of stacks, each after its depth */
    } wait;
};

/* False once the stack of a wait in that state has been written over. */
static inline bool wait_stack_is_kept(const struct segment_header *header, uint32_t state) {
    return (header->wait.ahead_written - state) % WAIT_HAS_STACK <= WAIT_AHEAD_WORDS;
}

/* The next wait then takes its stack, if it can afford to. */
static inline void wait_end_direct_runs(struct segment_header *header) {
    for (unsigned call = 0; call < DIRECT_CALLS; call++)
        header->wait.direct[call] = 0;
}

struct segment {
    struct segment_header header;
    _Alignas(64) _Atomic uint64_t ring[RING_WORDS];
    uint64_t names[NAMES_WORDS];
    uint64_t heap[HEAP_WORDS];
};
