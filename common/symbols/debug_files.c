#include "common/symbols/debug_files.h"

#include <errno.h>
#include <limits.h>
#include <lzma.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>
#include <zlib.h>

#include "common/symbols/beneath.h"

#define DEBUG_FOLDER "/usr/lib/debug"
enum { CHUNK_BYTES = 16 << 10, MAX_CHECKSUM_BYTES = 256 << 20, MAX_XZ_ADDRESS_SPACE = 80 << 20 };

struct hunt {
    int root_fd;
    const char *build_id;
    const struct elf_file *stripped;
    struct elf_file *found;
    bool mismatch;
};

PRINTF_LIKE(2) static bool try_path(struct hunt *hunt, const char *format, ...);
static bool try_path(struct hunt *hunt, const char *format, ...) {
    char path[PATH_MAX];
    struct error err;
    va_list arguments;
    va_start(arguments, format);
    bool fits = (size_t)vsnprintf(path, sizeof path, format, arguments) < sizeof path;
    va_end(arguments);
    int fd = fits ? open_beneath(hunt->root_fd, path, &err) : -1;
    if (fd < 0 || !elf_file_open(hunt->found, fd, &err))
        return false;
    const struct stat *ours = &hunt->stripped->status, *theirs = &hunt->found->status;
    bool same_build = strcmp(hunt->found->build_id, hunt->build_id) == 0;
    if (same_build && (ours->st_ino != theirs->st_ino || ours->st_dev != theirs->st_dev))
        return true;
    hunt->mismatch |= !same_build;
    elf_file_close(hunt->found);
    return false;
}

static bool try_build_id(struct hunt *hunt) {
    return hunt->build_id[0] &&
           try_path(hunt, DEBUG_FOLDER "/.build-id/%.2s/%s.debug", hunt->build_id, hunt->build_id + 2);
}

bool debug_file_find(const struct elf_file *file, int root_fd, const char *path, struct elf_file *debug,
                     bool *mismatch) {
    struct hunt hunt = {.root_fd = root_fd, .build_id = file->build_id, .stripped = file, .found = debug};
    char name[NAME_MAX + 1];
    elf_file_string(file, &file->parts[ELF_DEBUG_LINK], 0, name, sizeof name);
    const char *slash = strrchr(path, '/');
    int folder = slash ? (int)(slash - path) : 0;
    bool found = try_build_id(&hunt) || (name[0] && (try_path(&hunt, "%.*s/%s", folder, path, name) ||
                                                     try_path(&hunt, "%.*s/.debug/%s", folder, path, name) ||
                                                     try_path(&hunt, DEBUG_FOLDER "/%.*s/%s", folder, path, name)));
    *mismatch = !found && hunt.mismatch;
    return found;
}

bool debug_file_find_shared(const struct elf_file *debug, int root_fd, struct elf_file *shared) {
    const struct elf_span *link = &debug->parts[ELF_DEBUG_ALT_LINK];
    char path[PATH_MAX], build_id[2 * ELF_MAX_BUILD_ID + 1];
    unsigned char id[ELF_MAX_BUILD_ID];
    elf_file_string(debug, link, 0, path, sizeof path);
    uint64_t id_at = strlen(path) + 1, id_size = link->size - id_at;
    if (!path[0] || !id_size || id_size > sizeof id || !elf_file_read(debug, link->offset + id_at, id, id_size))
        return false;
    for (size_t i = 0; i < id_size; i++)
        snprintf(build_id + 2 * i, 3, "%02x", id[i]);
    struct hunt hunt = {.root_fd = root_fd, .build_id = build_id, .stripped = debug, .found = shared};
    return try_build_id(&hunt) || try_path(&hunt, "%s", path);
}

bool debug_file_verify(const struct elf_file *file, const struct elf_file *debug) {
    if (file->build_id[0])
        return true;
    const struct elf_span *link = &file->parts[ELF_DEBUG_LINK];
    unsigned char chunk[CHUNK_BYTES];
    uint32_t wanted, sum = 0;
    if (link->size < sizeof wanted || debug->size > MAX_CHECKSUM_BYTES ||
        !elf_file_read(file, link->offset + link->size - sizeof wanted, &wanted, sizeof wanted))
        return false;
    for (uint64_t at = 0; at < debug->size; at += sizeof chunk) {
        size_t count = MIN(sizeof chunk, debug->size - at);
        if (!elf_file_read(debug, at, chunk, count))
            return false;
        sum = crc32(sum, chunk, count);
    }
    return sum == wanted;
}

bool debug_file_unpack_mini(const struct elf_file *file, size_t budget, struct buffer *out, struct error *err) {
    const struct elf_span *packed = &file->parts[ELF_MINI_DEBUG];
    unsigned char chunk[CHUNK_BYTES];
    /* The decoder reserves a large dictionary, but touches only as much of it as it has written out. */
    size_t limit = budget / 2;
    AUTO(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret result =
        packed->size > limit ? LZMA_MEMLIMIT_ERROR : lzma_stream_decoder(&stream, MAX_XZ_ADDRESS_SPACE, 0);
    for (uint64_t at = 0; result == LZMA_OK;) {
        if (!stream.avail_in) {
            stream.next_in = chunk, stream.avail_in = MIN(sizeof chunk, packed->size - at);
            if (!elf_file_read(file, packed->offset + at, chunk, stream.avail_in))
                break;
            at += stream.avail_in;
        }
        if (out->length + CHUNK_BYTES >= limit || !buffer_reserve(out, CHUNK_BYTES)) {
            result = LZMA_MEMLIMIT_ERROR;
            break;
        }
        stream.next_out = (uint8_t *)out->data + out->length, stream.avail_out = CHUNK_BYTES;
        result = lzma_code(&stream, LZMA_RUN);
        buffer_commit(out, CHUNK_BYTES - stream.avail_out);
    }
    if (result == LZMA_MEMLIMIT_ERROR || result == LZMA_MEM_ERROR)
        return error_set(err, EFBIG, "its MiniDebugInfo does not fit the memory budget");
    return result == LZMA_STREAM_END || error_set(err, EBADMSG, "its MiniDebugInfo is damaged");
}
