/* names.h: turns a method and a bytecode index into a frame. A name is copied at once, so its class may then be
 * unloaded. Signal-safe; any address may be junk. */
#pragma once

#include "agent/runtimes/java/layout.h"

#pragma GCC visibility push(hidden)

/* For one stack. */
struct java_reader {
    struct segment *segment;
    uint64_t salt; /* differs for each segment, as the places of names do */
    struct prober prober;
};

static inline uint64_t java_mix(uint64_t a, uint64_t b) {
    __uint128_t product = (__uint128_t)(a ^ 0xa0761d6478bd642fU) * (b ^ 0xe7037ed1a0b428dbU);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

struct java_reader java_reader_for(struct segment *segment);

/* A frame and a link of up to 26 bits, remembered by a well-mixed key. The cache forgets freely. */
bool java_recall(uint64_t key, uint64_t *frame, uint32_t *link);
void java_remember(uint64_t key, uint64_t frame, uint32_t link);

/* 0 if there is no method at the address. */
uint64_t java_method_frame(struct java_reader *reader, uintptr_t address, uint32_t bci);
/* The same for an interpreter's frame, at the first of two bytecode pointers that lies in the method. */
uint64_t java_interpreted_frame(struct java_reader *reader, uintptr_t address, uintptr_t bcp, uintptr_t other_bcp);
/* A frame that is no method: `text` in brackets. */
uint64_t java_label(struct java_reader *reader, const char *text, size_t length);
#define JAVA_LABEL(reader, literal) java_label(reader, literal, sizeof(literal) - 1)

bool java_frame_begins(const struct segment *segment, uint64_t frame, const char *prefix);

#pragma GCC visibility pop
