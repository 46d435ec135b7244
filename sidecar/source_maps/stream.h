/* stream.h: reads a file, or the base64 inside one, a byte at a time from any place, in constant memory. All reading of
 * scripts and maps goes through it, so this is where their CPU time is bounded. */
#pragma once

#include <stdint.h>

#include "common/error.h"

enum { STREAM_END = -1, STREAM_BLOCK = 6 * 1024 };

struct extent {
    int fd; /* borrowed */
    uint32_t start, end;
    bool is_base64; /* then it ends at the first character that is not */
};

/* What the streams of one job share. After a failure they all seem to have ended. */
struct effort {
    int64_t deadline; /* by the thread's CPU clock */
    int failure;      /* ETIMEDOUT, or why a read failed */
    unsigned blocks;
};

struct stream {
    struct extent extent;
    struct effort *effort;
    uint32_t block_start, at, count;
    uint8_t block[STREAM_BLOCK];
};

/* Positions count decoded bytes from the extent's start. */
void stream_open(struct stream *stream, struct extent extent, uint32_t position, struct effort *effort);
bool stream_refill(struct stream *stream);
/* Returns how many bytes there were. */
size_t stream_read(struct stream *stream, char *out, size_t count);

static inline uint32_t stream_position(const struct stream *stream) {
    return stream->block_start + stream->at;
}

static inline int stream_peek(struct stream *stream) {
    return stream->at < stream->count || stream_refill(stream) ? stream->block[stream->at] : STREAM_END;
}

static inline int stream_next(struct stream *stream) {
    return stream->at < stream->count || stream_refill(stream) ? stream->block[stream->at++] : STREAM_END;
}
