#include "collector/symbols/shelf.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>
#include <sys/statvfs.h>

#include "collector/symbols/eviction.h"
#include "collector/symbols/symbolizer.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "common/metrics.h"
#include "common/symbols/collector_terms.h"
#include "common/table.h"

#define HEX_DIGITS "0123456789abcdef"
#define DRAFT_SUFFIX ".part"
enum { MAX_FOLDER_DEPTH = 8 };

struct shelf {
    pthread_mutex_t lock; /* from a look at the folder until the file that it made room for is there */
    struct buffer path, downloads;
    int64_t max_bytes;
    _Atomic int64_t bytes, stored, evicted;
};

struct path {
    char text[PATH_MAX];
};

static struct path path_of(const struct shelf *shelf, const char *name) {
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s", shelf->path.data, name);
    return path;
}

/* ---- Names ---- */

static bool is_made_of(const char *text, const char *letters, size_t longest) {
    return strspn(text, letters) == strlen(text) && strlen(text) <= longest;
}

bool shelf_is_namespace(const char *text) {
    return is_made_of(text, "abcdefghijklmnopqrstuvwxyz0123456789-", SHELF_MAX_NAMESPACE);
}

bool shelf_is_upload_id(const char *text) {
    return *text && is_made_of(text, HEX_DIGITS, SHELF_MAX_UPLOAD_ID);
}

bool shelf_is_build_id(const char *text) {
    return *text && is_made_of(text, HEX_DIGITS, (size_t)2 * ELF_MAX_BUILD_ID);
}

static struct shelf_file file_named(const char *owner, const char *build_id, bool has_lines) {
    struct shelf_file file = {0};
    snprintf(file.name, sizeof file.name, "%s_%s.%s", owner, build_id, has_lines ? "dwarf" : "symtab");
    return file;
}

bool shelf_is_same_owner(const struct shelf_file *file, const struct shelf_file *other) {
    return strncmp(file->name, other->name, strcspn(file->name, "_") + 1) == 0;
}

static struct path draft_path(const struct shelf *shelf, const struct shelf_piece *piece) {
    char name[NAME_MAX + 1];
    snprintf(name, sizeof name, "%s_%s_%" PRId64 DRAFT_SUFFIX, piece->namespace, piece->upload_id, piece->file_size);
    return path_of(shelf, name);
}

static int64_t nanoseconds(struct timespec time) {
    return time.tv_sec * SECOND + time.tv_nsec;
}

/* ---- Room ---- */

struct census {
    struct holding *files;
    size_t count, capacity;
    struct table owners;
};

static void release_census(struct census *census) {
    free(census->files);
    table_release(&census->owners);
}

static void release_folder(DIR **folder) {
    if (*folder)
        closedir(*folder);
}

/* A draft counts with the size that it will have. */
static bool count_file(struct census *census, const char *name, const struct stat *status) {
    struct holding file = {.owner = table_add(&census->owners, name, strcspn(name, "_"), NULL),
                           .last_used = nanoseconds(status->st_atim),
                           .is_draft = strstr(name, DRAFT_SUFFIX)};
    file.bytes =
        MAX(file.is_draft ? strtoll(strrchr(name, '_') + 1, NULL, 10) : status->st_size, SHELF_LEAST_FILE_BYTES);
    snprintf(file.name, sizeof file.name, "%s", name);
    if (file.owner == TABLE_NONE || !array_reserve(&census->files, &census->capacity, census->count + 1, sizeof file))
        return false;
    census->files[census->count++] = file;
    return true;
}

/* Removes the drafts that have not been written to since `stale_before`, and counts the other files. */
static bool take_census(struct shelf *shelf, int64_t stale_before, struct census *census, struct error *err) {
    AUTO(release_folder) DIR *folder = opendir(shelf->path.data);
    if (!folder && errno != ENOENT)
        return error_set(err, EIO, "list the debug files: %s", strerror(errno));
    int64_t bytes = 0;
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        struct stat status;
        if (!strchr(entry->d_name, '_') || fstatat(dirfd(folder), entry->d_name, &status, 0) != 0)
            continue;
        if (strstr(entry->d_name, DRAFT_SUFFIX) && nanoseconds(status.st_mtim) < stale_before)
            unlinkat(dirfd(folder), entry->d_name, 0);
        else if (count_file(census, entry->d_name, &status))
            bytes += census->files[census->count - 1].bytes;
        else
            return error_no_memory(err);
    }
    shelf->bytes = bytes;
    return true;
}

static int64_t stale_before(void) {
    return clock_calendar() - SHELF_DRAFT_SECONDS * SECOND;
}

/* Only for the metric. */
static void recount(struct shelf *shelf) {
    AUTO(release_census) struct census census = {0};
    take_census(shelf, stale_before(), &census, &(struct error){0});
}

static int64_t spare_disk(const struct shelf *shelf) {
    struct statvfs disk;
    if (statvfs(shelf->path.data, &disk) != 0 || disk.f_blocks == 0 /* it does not say */)
        return SYMBOLS_MAX_FILE_BYTES;
    return (int64_t)(disk.f_bavail * disk.f_frsize) - SHELF_RESERVE_BYTES;
}

static bool error_disk_full(struct error *err) {
    return error_set(err, ENOSPC,
                     "the collector's disk is too full for it, as debug files leave %d MiB free for profiles: enlarge "
                     "the volume, or lower collector.maxSymbolsMb",
                     SHELF_RESERVE_BYTES >> 20);
}

/* The file takes `bytes` of the cap, and `disk_bytes` more of the disk. Nothing is evicted in vain. */
static bool make_room(struct shelf *shelf, const char *owner, int64_t bytes, int64_t disk_bytes, int64_t stale,
                      struct error *err) {
    AUTO(release_census) struct census census = {0};
    if (table_add(&census.owners, owner, strlen(owner), NULL) == TABLE_NONE)
        return error_no_memory(err);
    if (!take_census(shelf, stale, &census, err))
        return false;
    if (!eviction_choose(census.files, census.count, census.owners.count, bytes, shelf->max_bytes))
        return error_set(err, EDQUOT,
                         "it does not fit this namespace's share of the %" PRId64
                         " MiB for debug files: raise collector.maxSymbolsMb (--max-symbols-mb)",
                         shelf->max_bytes >> 20);
    int64_t freed = 0;
    for (size_t i = 0; i < census.count; i++)
        freed += census.files[i].must_go ? census.files[i].bytes : 0;
    if (disk_bytes && disk_bytes > spare_disk(shelf) + freed)
        return error_disk_full(err);
    for (const struct holding *file = census.files; file < census.files + census.count; file++) {
        if (file->must_go && unlink(path_of(shelf, file->name).text) == 0) {
            log_warning("the debug file %s is evicted, to stay within --max-symbols-mb", file->name);
            shelf->evicted++;
            shelf->bytes -= file->bytes;
        }
    }
    shelf->bytes += bytes;
    return true;
}

int64_t shelf_room(const struct shelf *shelf) {
    return MIN(MIN(shelf->max_bytes, SYMBOLS_MAX_FILE_BYTES), spare_disk(shelf));
}

/* ---- Adding ---- */

static bool error_writing(struct error *err, int code) {
    if (code == ENOSPC || code == EDQUOT)
        return error_disk_full(err);
    return error_set(err, EIO, "store the debug file: %s", strerror(code));
}

static bool sync_path(const char *path, struct error *err) {
    AUTO(release_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    return (fd >= 0 && fsync(fd) == 0) || error_writing(err, errno);
}

static bool inspect(const char *path, struct debug_contents *contents, struct error *err) {
    AUTO(release_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 ? symbolizer_inspect(fd, contents, err) && sync_path(path, err) : error_writing(err, errno);
}

/* With the lock held. */
static bool publish(struct shelf *shelf, const char *path, const char *owner, const struct debug_contents *contents,
                    struct error *err) {
    if (rename(path, path_of(shelf, file_named(owner, contents->build_id, contents->has_lines).name).text) != 0)
        return error_writing(err, errno);
    shelf->stored++;
    return sync_path(shelf->path.data, err);
}

static bool begin_draft(struct shelf *shelf, const struct shelf_piece *piece, const char *path, struct error *err) {
    if (!file_make_folders(shelf->path.data, 0700, err))
        return error_writing(err, err->code);
    pthread_mutex_lock(&shelf->lock);
    unlink(path);
    bool has_room = make_room(shelf, piece->namespace, MAX(piece->file_size, SHELF_LEAST_FILE_BYTES), piece->file_size,
                              stale_before(), err);
    AUTO(release_fd) int fd = has_room ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    bool has_begun = has_room && (fd >= 0 || error_writing(err, errno));
    pthread_mutex_unlock(&shelf->lock);
    return has_begun;
}

static bool write_piece(const struct shelf *shelf, const char *path, int64_t offset, const struct buffer *bytes,
                        struct error *err) {
    AUTO(release_fd) int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 && errno != ENOENT)
        return error_writing(err, errno);
    if (fd < 0 || lseek(fd, 0, SEEK_END) < offset || lseek(fd, offset, SEEK_SET) < 0)
        return error_set(err, ENOENT, "the collector lacks the earlier pieces of this upload: start it again");
    if ((int64_t)bytes->length > spare_disk(shelf))
        return error_disk_full(err);
    if (!file_write_fd(fd, bytes->data, bytes->length, err))
        return error_writing(err, err->code);
    /* Piece by piece, or the store's next sync could wait behind a whole file. */
    return fdatasync(fd) == 0 || error_writing(err, errno);
}

static bool finish_draft(struct shelf *shelf, const char *path, const char *owner, struct debug_contents *contents,
                         struct error *err) {
    if (!inspect(path, contents, err))
        return false;
    pthread_mutex_lock(&shelf->lock);
    bool is_published = publish(shelf, path, owner, contents, err);
    recount(shelf); /* it may have replaced a file */
    pthread_mutex_unlock(&shelf->lock);
    return is_published;
}

bool shelf_add_piece(struct shelf *shelf, const struct shelf_piece *piece, const struct buffer *bytes,
                     struct debug_contents *contents, struct error *err) {
    struct path draft = draft_path(shelf, piece);
    bool is_last = piece->offset + (int64_t)bytes->length == piece->file_size;
    if ((piece->offset > 0 || begin_draft(shelf, piece, draft.text, err)) &&
        write_piece(shelf, draft.text, piece->offset, bytes, err) &&
        (!is_last || finish_draft(shelf, draft.text, piece->namespace, contents, err)))
        return true;
    if (err->code != ENOENT && unlink(draft.text) == 0)
        recount(shelf);
    return false;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind, UNUSED struct FTW *place) {
    remove(path);
    return 0;
}

static void remove_downloads(const struct shelf *shelf) {
    nftw(shelf->downloads.data, remove_entry, MAX_FOLDER_DEPTH, FTW_DEPTH | FTW_PHYS);
}

const char *shelf_clear_downloads(struct shelf *shelf) {
    struct error err;
    remove_downloads(shelf);
    if (!file_make_folders(shelf->downloads.data, 0700, &err))
        log_error("%s", err.text);
    return shelf->downloads.data;
}

bool shelf_add_download(struct shelf *shelf, const char *path, const char *build_id, struct error *err) {
    struct debug_contents contents = {0};
    struct stat status;
    if (strncmp(path, shelf->downloads.data, shelf->downloads.length) != 0 ||
        strstr(path + shelf->downloads.length, "..") || lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return error_set(err, EIO, "the download left no file");
    if (!inspect(path, &contents, err))
        return error_wrap(err, "its file is of no use");
    if (strcmp(contents.build_id, build_id) != 0)
        return error_set(err, EINVAL, "its file is of another build, %s", contents.build_id);
    pthread_mutex_lock(&shelf->lock);
    bool is_added =
        make_room(shelf, SHELF_SHARED, MAX(status.st_size, SHELF_LEAST_FILE_BYTES), 0, stale_before(), err) &&
        publish(shelf, path, SHELF_SHARED, &contents, err);
    pthread_mutex_unlock(&shelf->lock);
    return is_added;
}

/* ---- Finding ---- */

static bool find_kind(struct shelf *shelf, struct shelf_file file, struct shelf_file *out) {
    struct path path = path_of(shelf, file.name);
    struct stat status;
    if (stat(path.text, &status) != 0)
        return false;
    utimensat(AT_FDCWD, path.text, (struct timespec[]){{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}}, 0);
    file.inode = (int64_t)status.st_ino;
    file.written = nanoseconds(status.st_mtim);
    *out = file;
    return true;
}

bool shelf_find(struct shelf *shelf, const char *owner, const char *build_id, struct shelf_file *out) {
    return find_kind(shelf, file_named(owner, build_id, true), out) ||
           find_kind(shelf, file_named(owner, build_id, false), out);
}

int shelf_open_file(struct shelf *shelf, const struct shelf_file *file, struct error *err) {
    int fd = open(path_of(shelf, file->name).text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        error_errno(err, "open it");
    return fd;
}

/* ---- The shelf ---- */

/* The folder is made only when it is needed, so that a collector with a full disk still starts. */
struct shelf *shelf_open(const char *data_folder, int64_t max_bytes, struct error *err) {
    struct shelf *shelf = malloc(sizeof *shelf);
    if (shelf)
        *shelf = (struct shelf){.lock = PTHREAD_MUTEX_INITIALIZER, .max_bytes = max_bytes};
    if (!shelf || !buffer_printf(&shelf->path, "%s/symbols", data_folder) ||
        !buffer_printf(&shelf->downloads, "%s/symbols/downloads", data_folder)) {
        shelf_close(shelf);
        error_no_memory(err);
        return NULL;
    }
    remove_downloads(shelf);
    if (!make_room(shelf, "", 0, 0, INT64_MAX, err)) /* the cap may have been lowered */
        log_error("%s", err->text);
    return shelf;
}

void shelf_close(struct shelf *shelf) {
    if (!shelf)
        return;
    buffer_release(&shelf->path);
    buffer_release(&shelf->downloads);
    free(shelf);
}

void shelf_metrics(const struct shelf *shelf, struct buffer *out) {
    metrics_single(out, "podprof_collector_debug_file_bytes", "gauge", "What counts against --max-symbols-mb.",
                   (double)shelf->bytes);
    const char *name = "podprof_collector_debug_files_total";
    metrics_describe(out, name, "counter", "Debug files, by what became of them.");
    metrics_value(out, name, METRIC_LABELS("event", "stored"), (double)shelf->stored);
    metrics_value(out, name, METRIC_LABELS("event", "evicted"), (double)shelf->evicted);
}
