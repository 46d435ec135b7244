#include "common/gzip.h"

#include <errno.h>
#include <limits.h>
#include <stdint.h>
#include <string.h>

enum { GZIP_WINDOW_BITS = MAX_WBITS + 16, MEMORY_LEVEL = 8, STEP_BYTES = 16 * 1024 };

bool gzip_has_magic(const void *bytes, size_t count) {
    return count >= 2 && memcmp(bytes, "\x1f\x8b", 2) == 0;
}

/* Gives `step` up to `most` bytes of room in `out`, and returns zlib's status. */
static int pump(z_stream *stream, int (*step)(z_streamp, int), int flush, struct buffer *out, size_t most) {
    if (!buffer_reserve(out, STEP_BYTES))
        return Z_MEM_ERROR;
    size_t room = out->capacity - out->length - 1;
    room = room < most ? room : most;
    room = room < INT_MAX ? room : INT_MAX;
    stream->next_out = (Bytef *)out->data + out->length;
    stream->avail_out = (uInt)room;
    int status = step(stream, flush);
    buffer_commit(out, room - stream->avail_out);
    return status;
}

void gzip_begin(struct gzip_writer *writer, struct buffer *out) {
    *writer = (struct gzip_writer){.out = out};
    out->failed |= deflateInit2(&writer->stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                                Z_DEFAULT_STRATEGY) != Z_OK;
}

void gzip_write(struct gzip_writer *writer, const void *bytes, size_t count) {
    writer->out->failed |= count > INT_MAX;
    writer->stream.next_in = (Bytef *)bytes;
    writer->stream.avail_in = (uInt)count;
    while (writer->stream.avail_in && !writer->out->failed)
        writer->out->failed = pump(&writer->stream, deflate, Z_NO_FLUSH, writer->out, SIZE_MAX) != Z_OK;
}

bool gzip_finish(struct gzip_writer *writer, struct error *err) {
    int status = Z_OK;
    while (status == Z_OK)
        status = pump(&writer->stream, deflate, Z_FINISH, writer->out, SIZE_MAX);
    deflateEnd(&writer->stream);
    return status == Z_STREAM_END || error_no_memory(err);
}

bool gzip_compress(struct buffer *out, const void *bytes, size_t count, struct error *err) {
    struct gzip_writer writer;
    gzip_begin(&writer, out);
    gzip_write(&writer, bytes, count);
    return gzip_finish(&writer, err);
}

static void release_inflater(z_stream *stream) {
    inflateEnd(stream);
}

bool gzip_expand(struct buffer *out, const void *bytes, size_t count, size_t limit, struct error *err) {
    AUTO(release_inflater) z_stream stream = {.next_in = (Bytef *)bytes, .avail_in = (uInt)count};
    if (count > INT_MAX || inflateInit2(&stream, GZIP_WINDOW_BITS) != Z_OK)
        return error_no_memory(err);
    for (size_t start = out->length;;) {
        size_t allowed = limit - (out->length - start);
        int status = pump(&stream, inflate, Z_NO_FLUSH, out, allowed < SIZE_MAX ? allowed + 1 : allowed);
        if (out->length - start > limit)
            return error_set(err, EFBIG, "the gzip data expands past the limit of %zu bytes", limit);
        if (status == Z_STREAM_END && stream.avail_in == 0)
            return true;
        if (status == Z_STREAM_END) /* a file may hold several members */
            status = inflateReset(&stream);
        if (status == Z_MEM_ERROR)
            return error_no_memory(err);
        if (status != Z_OK)
            return error_set(err, EINVAL, "the gzip data is broken: %s", stream.msg ? stream.msg : "it ends early");
    }
}
