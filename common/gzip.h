/* gzip.h: RFC 1952, through zlib. Each call appends to `out`. */
#pragma once

#include <zlib.h>

#include "common/buffer.h"
#include "common/error.h"

bool gzip_has_magic(const void *bytes, size_t count);
MUST_USE bool gzip_compress(struct buffer *out, const void *bytes, size_t count, struct error *err);
/* Fails with EFBIG as soon as the result passes `limit` bytes, and with EINVAL on broken input. */
MUST_USE bool gzip_expand(struct buffer *out, const void *bytes, size_t count, size_t limit, struct error *err);

/* Compresses piece by piece, so that the plain bytes are never held whole. Finish whatever was begun. */
struct gzip_writer {
    struct buffer *out;
    z_stream stream;
};
void gzip_begin(struct gzip_writer *writer, struct buffer *out);
void gzip_write(struct gzip_writer *writer, const void *bytes, size_t count);
MUST_USE bool gzip_finish(struct gzip_writer *writer, struct error *err);
