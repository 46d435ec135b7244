/* stream.h: reads HotSpot's compressed integers, in which it keeps inlining and line numbers. */
#pragma once

#include "agent/runtimes/java/layout.h"

struct java_stream {
    struct prober *prober;
    uintptr_t at;
    bool failed;
};

static inline unsigned stream_byte(struct java_stream *stream) {
    stream->failed |= !memory_readable(stream->prober, stream->at, 1);
    return stream->failed ? 0 : *(const uint8_t *)stream->at++;
}

/* Pack200's UNSIGNED5, which from Java 20 leaves out the zero byte. */
static inline uint32_t stream_unsigned(struct java_stream *stream) {
    enum { FIRST_CONTINUING_BYTE = 192, BITS = 6, MAX_BYTES = 5 };
    uint32_t sum = 0, excluded = java_layout.version >= 20;
    for (unsigned i = 0; i < MAX_BYTES; i++) {
        uint32_t byte = stream_byte(stream);
        sum += (byte - excluded) << (BITS * i);
        if (byte < FIRST_CONTINUING_BYTE)
            break;
    }
    return sum;
}

static inline uint32_t stream_signed(struct java_stream *stream) {
    uint32_t zigzag = stream_unsigned(stream);
    return zigzag >> 1 ^ -(zigzag & 1);
}
