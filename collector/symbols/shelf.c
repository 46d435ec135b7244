#include "collector/symbols/shelf.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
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
#define FOR_THE_CAP "to stay within --max-symbols-mb"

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

enum kind { DRAFTS, WHOLE_FILES };

struct census {
    enum kind kind;
    struct holding *files;
    size_t count, capacity;
    struct table owners;
    int64_t bytes;
};

static void release_census(struct census *census) {
    free(census->files);
    table_release(&census->owners);
}

static void release_folder(DIR **folder) {
    if (*folder)
        closedir(*folder);
}

static int64_t counted_bytes(int64_t size) {
    return MAX(size, SHELF_LEAST_FILE_BYTES);
}

static bool count_file(struct census *census, const char *name, const struct stat *status) {
    struct holding file = {.bytes = counted_bytes(status->st_size),
                           .last_used = nanoseconds(census->kind == DRAFTS ? status->st_mtim : status->st_atim),
                           .owner = table_add(&census->owners, name, strcspn(name, "_"), NULL)};
    snprintf(file.name, sizeof file.name, "%s", name);
    if (file.owner == TABLE_NONE || !array_reserve(&census->files, &census->capacity, census->count + 1, sizeof file))
        return false;
    census->files[census->count++] = file;
    census->bytes += file.bytes;
    return true;
}

/* Whether the names differ only in their suffixes: they are then of one owner's build, or of one upload. */
static bool has_same_stem(const char *name, const char *other) {
    return strncmp(name, other, strcspn(name, ".") + 1) == 0;
}

/* Lists the files of the census's kind, but not those that `newcomer` replaces. That is a file's name, or "" for none.
 * Removes the drafts that have been silent for too long. */
static bool take_census(struct shelf *shelf, const char *newcomer, struct census *census, struct error *err) {
    if (table_add(&census->owners, newcomer, strcspn(newcomer, "_"), NULL) == TABLE_NONE)
        return error_no_memory(err);
    AUTO(release_folder) DIR *folder = opendir(shelf->path.data);
    if (!folder && errno != ENOENT)
        return error_set(err, EIO, "list the debug files: %s", strerror(errno));
    int64_t stale_before = clock_calendar() - SHELF_DRAFT_SECONDS * SECOND;
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *name = entry->d_name;
        enum kind kind = strstr(name, DRAFT_SUFFIX) ? DRAFTS : WHOLE_FILES;
        struct stat status;
        if (!strchr(name, '_') || kind != census->kind || has_same_stem(name, newcomer) ||
            fstatat(dirfd(folder), name, &status, 0) != 0)
            continue;
        if (kind == DRAFTS && nanoseconds(status.st_mtim) < stale_before)
            unlinkat(dirfd(folder), name, 0);
        else if (!count_file(census, name, &status))
            return error_no_memory(err);
    }
    return true;
}

/* Removes the files that must go, and returns what they counted as. */
static int64_t evict(struct shelf *shelf, const struct census *census, const char *reason) {
    int64_t freed = 0;
    for (size_t i = 0; i < census->count; i++) {
        const struct holding *file = &census->files[i];
        if (file->must_go && unlink(path_of(shelf, file->name).text) == 0) {
            log_warning("the debug file %s is evicted, %s", file->name, reason);
            shelf->evicted += census->kind == WHOLE_FILES;
            freed += file->bytes;
        }
    }
    return freed;
}

/* Evicts until at most `cap` bytes of the kind remain, and at least `lacking` have gone. Returns how many went. */
static int64_t shrink(struct shelf *shelf, enum kind kind, int64_t cap, int64_t lacking, const char *reason) {
    AUTO(release_census) struct census census = {.kind = kind};
    struct error err;
    if (!take_census(shelf, "", &census, &err)) {
        log_error("%s", err.text);
        return 0;
    }
    int64_t to_keep = MIN(cap, MAX(census.bytes - lacking, 0)), freed = 0;
    if (eviction_choose(census.files, census.count, census.owners.count, 0, to_keep))
        freed = evict(shelf, &census, reason);
    if (kind == WHOLE_FILES)
        shelf->bytes = census.bytes - freed;
    return freed;
}

static int64_t free_disk(const struct shelf *shelf) {
    struct statvfs disk;
    if (statvfs(shelf->path.data, &disk) != 0 || disk.f_blocks == 0 /* it does not say */)
        return INT64_MAX;
    return (int64_t)(disk.f_bavail * disk.f_frsize);
}

static int64_t spare_disk(const struct shelf *shelf) {
    return free_disk(shelf) - SHELF_RESERVE_BYTES;
}

/* Room is given back when the store needs it, and not set aside for the store's cap: on a disk that is shared, that cap
 * may be more than is free and yet never be reached. */
void shelf_give_way(struct shelf *shelf) {
    int64_t lacking = SHELF_GIVE_WAY_BYTES - free_disk(shelf);
    if (lacking <= 0)
        return;
    const char *reason = "to leave the disk to profiles";
    pthread_mutex_lock(&shelf->lock);
    lacking -= shrink(shelf, DRAFTS, shelf->max_bytes, lacking, reason);
    if (lacking > 0)
        shrink(shelf, WHOLE_FILES, shelf->max_bytes, lacking, reason);
    pthread_mutex_unlock(&shelf->lock);
}

static bool error_disk_full(struct error *err) {
    return error_set(err, ENOSPC,
                     "the collector's disk is too full for it, as debug files leave %d MiB free for profiles: enlarge "
                     "the volume, or lower collector.maxSymbolsMb",
                     SHELF_RESERVE_BYTES >> 20);
}

static bool error_over_share(const struct shelf *shelf, enum kind kind, struct error *err) {
    return error_set(err, EDQUOT,
                     "it does not fit this namespace's share of the %" PRId64
                     " MiB for %s raise collector.maxSymbolsMb (--max-symbols-mb)",
                     shelf->max_bytes >> 20, kind == DRAFTS ? "uploads under way: try later, or" : "debug files:");
}

/* Chooses the files that must go for a newcomer of that name and size. It evicts none. */
static bool plan_room(struct shelf *shelf, const char *newcomer, int64_t size, struct census *census,
                      struct error *err) {
    return take_census(shelf, newcomer, census, err) &&
           (eviction_choose(census->files, census->count, census->owners.count, counted_bytes(size),
                            shelf->max_bytes) ||
            error_over_share(shelf, census->kind, err));
}

int64_t shelf_room(const struct shelf *shelf) {
    return MIN(MIN(shelf->max_bytes, SYMBOLS_MAX_FILE_BYTES), spare_disk(shelf));
}

/* ---- Adding ---- */

static bool error_writing(struct error *err, int code) {
    if (code == ENOSPC || code == EDQUOT || code == ENOENT /* the draft has just given way */)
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

/* With the lock held. Other files go only once this one is in place. */
static bool publish(struct shelf *shelf, const char *path, int64_t size, const char *owner,
                    const struct debug_contents *contents, struct error *err) {
    const struct shelf_file with_lines = file_named(owner, contents->build_id, true);
    const struct shelf_file without_lines = file_named(owner, contents->build_id, false);
    if (!contents->has_lines && access(path_of(shelf, with_lines.name).text, F_OK) == 0)
        return unlink(path) == 0 || error_writing(err, errno);
    const char *name = contents->has_lines ? with_lines.name : without_lines.name;
    AUTO(release_census) struct census others = {.kind = WHOLE_FILES};
    if (!plan_room(shelf, name, size, &others, err))
        return false;
    if (rename(path, path_of(shelf, name).text) != 0)
        return error_writing(err, errno);
    if (contents->has_lines)
        unlink(path_of(shelf, without_lines.name).text);
    shelf->bytes = others.bytes - evict(shelf, &others, FOR_THE_CAP) + counted_bytes(size);
    shelf->stored++;
    return sync_path(shelf->path.data, err);
}

/* The declared size serves only to refuse early what could never be kept. */
static bool begin_draft(struct shelf *shelf, int64_t file_size, const char *path, struct error *err) {
    if (file_size > shelf->max_bytes)
        return error_over_share(shelf, WHOLE_FILES, err);
    if (!file_make_folders(shelf->path.data, 0700, err))
        return error_writing(err, err->code);
    AUTO(release_fd) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return fd >= 0 || error_writing(err, errno);
}

static bool make_room_for_draft(struct shelf *shelf, const char *path, int64_t size, struct error *err) {
    AUTO(release_census) struct census others = {.kind = DRAFTS};
    pthread_mutex_lock(&shelf->lock);
    bool has_room = plan_room(shelf, strrchr(path, '/') + 1, size, &others, err);
    if (has_room)
        evict(shelf, &others, "to make room for another upload");
    pthread_mutex_unlock(&shelf->lock);
    return has_room;
}

static bool write_piece(struct shelf *shelf, const char *path, const struct shelf_piece *piece,
                        const struct buffer *bytes, struct error *err) {
    int64_t offset = piece->offset;
    AUTO(release_fd) int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 && errno != ENOENT)
        return error_writing(err, errno);
    if (fd < 0 || lseek(fd, 0, SEEK_END) < offset || lseek(fd, offset, SEEK_SET) < 0)
        return error_set(err, ENOENT, "the collector lacks the earlier pieces of this upload: start it again");
    if (!make_room_for_draft(shelf, path, offset + (int64_t)bytes->length, err))
        return false;
    if (piece->file_size - offset > spare_disk(shelf))
        return error_disk_full(err);
    if (!file_write_fd(fd, bytes->data, bytes->length, err))
        return error_writing(err, err->code);
    /* Piece by piece, or the store's next sync could wait behind a whole file. */
    return fdatasync(fd) == 0 || error_writing(err, errno);
}

static bool finish_draft(struct shelf *shelf, const char *path, const struct shelf_piece *piece,
                         struct debug_contents *contents, struct error *err) {
    if (!inspect(path, contents, err))
        return false;
    pthread_mutex_lock(&shelf->lock);
    bool is_published = publish(shelf, path, piece->file_size, piece->namespace, contents, err);
    pthread_mutex_unlock(&shelf->lock);
    return is_published;
}

bool shelf_add_piece(struct shelf *shelf, const struct shelf_piece *piece, const struct buffer *bytes,
                     struct debug_contents *contents, struct error *err) {
    struct path draft = draft_path(shelf, piece);
    bool is_last = piece->offset + (int64_t)bytes->length == piece->file_size;
    if ((piece->offset > 0 || begin_draft(shelf, piece->file_size, draft.text, err)) &&
        write_piece(shelf, draft.text, piece, bytes, err) &&
        (!is_last || finish_draft(shelf, draft.text, piece, contents, err)))
        return true;
    if (err->code != ENOENT)
        unlink(draft.text);
    return false;
}

const char *shelf_clear_downloads(struct shelf *shelf) {
    struct error err;
    file_remove_tree(shelf->downloads.data);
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
    bool is_added = publish(shelf, path, status.st_size, SHELF_SHARED, &contents, err);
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
    file_remove_tree(shelf->downloads.data);
    shrink(shelf, DRAFTS, 0, 0, "as its upload was cut off");
    shrink(shelf, WHOLE_FILES, max_bytes, 0, FOR_THE_CAP); /* it may have been lowered */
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
