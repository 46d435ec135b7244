/* objects.h: reads V8's heap without calling V8. Any word may be junk, and the collector may be at work, so every read
 * is checked and may fail. Signal-safe. */
#pragma once

#include "agent/core/writer.h"
#include "agent/runtimes/node/layout.h"
#include "agent/unwind/memory.h"

#pragma GCC visibility push(hidden)

/* Copies of memory, which save a remote reader a system call for each word. */
enum { V8_BLOCK_BYTES = 4096, V8_BLOCKS = 61, V8_KNOWN_MAPS = 61 };
struct v8_blocks {
    struct v8_copy { /* the caller's own, which comes first */
        uintptr_t start;
        size_t size;
        const void *bytes;
    } copy;
    uintptr_t starts[V8_BLOCKS];
    struct v8_known_map {
        uint64_t map;
        uint16_t type;
    } maps[V8_KNOWN_MAPS];
    uint8_t bytes[V8_BLOCKS][V8_BLOCK_BYTES];
};
/* Maps change only in a full collection, and the rest at any time. */
void v8_blocks_forget(struct v8_blocks *blocks);
void v8_blocks_forget_maps(struct v8_blocks *blocks);

/* Lasts for one sample. Start from {0}, and end with v8_reader_close. */
struct v8_reader {
    struct segment *segment;
    uint64_t isolate_salt; /* for keys that last as long as the isolate */
    uint64_t address_salt; /* for keys that hold an object's address; 0 while objects are moving */
    size_t scanned;        /* of sources and tables */
    bool is_unfinished;    /* an answer was cut short to save time, so it must not be cached */
    /* The isolate's thread may run meanwhile, and unmap a page between a probe and a read: the kernel must copy. */
    bool is_remote;
    bool has_tried_to_open;
    int memory_fd;
    struct v8_blocks *blocks; /* or NULL */
    struct prober prober;
};

struct v8_object {
    uintptr_t address; /* 0 for none */
    int type;
};

bool v8_read(struct v8_reader *reader, uintptr_t address, void *out, size_t size);
/* Through the kernel, and past `blocks`. Returns how many of the first bytes could be read. */
size_t v8_read_remote(struct v8_reader *reader, uintptr_t address, void *out, size_t size);
/* 0 if it cannot be read. */
uint64_t v8_word(struct v8_reader *reader, uintptr_t address);
void v8_reader_close(struct v8_reader *reader);

static inline bool v8_is_integer(uint64_t word) {
    return (uint32_t)word == 0;
}

static inline int32_t v8_integer(uint64_t word) {
    return (int32_t)(word >> 32);
}

/* What a tagged word points at, even if it has just been moved. */
struct v8_object v8_object_of(struct v8_reader *reader, uint64_t word);
struct v8_object v8_field(struct v8_reader *reader, struct v8_object object, int offset);
struct v8_object v8_element(struct v8_reader *reader, struct v8_object array, int index);
/* A small integer in a field; -1 if there is none. */
int32_t v8_integer_field(struct v8_reader *reader, struct v8_object object, int offset);

/* A string's characters, where they lie in one piece. */
struct v8_text {
    uintptr_t start;
    uint32_t length;
    unsigned width; /* 1 for Latin-1, 2 for UTF-16 */
};

bool v8_text_of(struct v8_reader *reader, struct v8_object string, struct v8_text *text);
/* Writes as much of any string as fits, in UTF-8 with no terminator. Returns the bytes; 0 for what is no string. */
size_t v8_copy_string(struct v8_reader *reader, struct v8_object string, char *out, size_t room);

#pragma GCC visibility pop
