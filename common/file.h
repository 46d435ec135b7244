/* file.h: reads and writes whole files. */
#pragma once

#include <sys/types.h>

#include "common/buffer.h"
#include "common/error.h"

/* These append to `out`, and fail with EFBIG past `limit` bytes. */
MUST_USE bool file_read(const char *path, size_t limit, struct buffer *out, struct error *err);
MUST_USE bool file_read_fd(int fd, size_t limit, struct buffer *out, struct error *err);

MUST_USE bool file_write_fd(int fd, const void *bytes, size_t count, struct error *err);
/* Writes beside `path` and renames, so that a reader sees the old file or the whole new one. */
MUST_USE bool file_replace(const char *path, const void *bytes, size_t count, mode_t mode, struct error *err);
/* As mkdir -p. */
MUST_USE bool file_make_folders(const char *path, mode_t mode, struct error *err);
/* As rm -rf: it follows no link, and leaves what it cannot remove. */
void file_remove_tree(const char *path);
/* The path of `relative`, taken from the folder of the running program. */
MUST_USE bool file_beside_program(const char *relative, struct buffer *out, struct error *err);
