#include "sidecar/source_maps/stream.h"

#include <errno.h>
#include <openssl/evp.h>
#include <string.h>
#include <sys/param.h>

#include "common/base64.h"
#include "common/clock.h"

enum { BLOCKS_BETWEEN_CLOCKS = 32, ENCODED_BLOCK = STREAM_BLOCK / 3 * 4 };

void stream_open(struct stream *stream, struct extent extent, uint32_t position, struct effort *effort) {
    stream->extent = extent;
    stream->effort = effort;
    stream->block_start = position;
    stream->at = stream->count = 0;
}

static size_t read_raw(struct stream *stream, uint64_t offset, void *out, size_t room) {
    offset += stream->extent.start;
    if (offset >= stream->extent.end)
        return 0;
    ssize_t count = pread(stream->extent.fd, out, MIN(room, stream->extent.end - offset), (off_t)offset);
    if (count < 0)
        stream->effort->failure = errno;
    return count < 0 ? 0 : (size_t)count;
}

static size_t read_base64(struct stream *stream) {
    char encoded[ENCODED_BLOCK + 4];
    encoded[read_raw(stream, (uint64_t)stream->block_start / 3 * 4, encoded, ENCODED_BLOCK)] = '\0';
    size_t digits = strspn(encoded, BASE64_DIGITS);
    memset(encoded + digits, 'A', 3); /* OpenSSL takes only whole groups */
    return EVP_DecodeBlock(stream->block, (uint8_t *)encoded, (int)roundup(digits, 4)) < 0 ? 0 : digits * 3 / 4;
}

bool stream_refill(struct stream *stream) {
    struct effort *effort = stream->effort;
    if (++effort->blocks % BLOCKS_BETWEEN_CLOCKS == 0 && clock_read(CLOCK_THREAD_CPUTIME_ID) > effort->deadline)
        effort->failure = ETIMEDOUT;
    if (effort->failure)
        return false;
    uint32_t position = stream_position(stream);
    stream->at = stream->extent.is_base64 ? position % 3 : 0;
    stream->block_start = position - stream->at;
    stream->count =
        stream->extent.is_base64 ? read_base64(stream) : read_raw(stream, position, stream->block, STREAM_BLOCK);
    return stream->at < stream->count;
}

size_t stream_read(struct stream *stream, char *out, size_t count) {
    size_t done = 0;
    while (done < count && stream_peek(stream) != STREAM_END) {
        size_t part = MIN(count - done, stream->count - stream->at);
        memcpy(out + done, stream->block + stream->at, part);
        stream->at += part;
        done += part;
    }
    return done;
}
