#include "sidecar/upload/queue.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/file.h"

enum { INODE_BYTES = 1024, FILE_NAME_DIGITS = 16 };

/* Written whole by one system call, before the change to the files that it describes. */
struct ledger {
    struct queue_counts counts;
    uint64_t last_id, last_settled_id;
};

struct queue {
    int folder, ledger_file;
    struct ledger ledger;
    TAILQ_HEAD(, queued) entries;
    size_t length, bytes, byte_limit;
};

struct file_name {
    char text[FILE_NAME_DIGITS + 1];
};

static struct file_name name_of(uint64_t id) {
    struct file_name name;
    snprintf(name.text, sizeof name.text, "%0*" PRIx64, FILE_NAME_DIGITS, id);
    return name;
}

static size_t cost_of(size_t size) {
    size_t page = (size_t)getpagesize();
    return (sizeof(struct envelope) + size + page - 1) / page * page + INODE_BYTES;
}

/* Only the first write can fail: it allocates the page that the others reuse. */
static bool save_ledger(const struct queue *queue) {
    return pwrite(queue->ledger_file, &queue->ledger, sizeof queue->ledger, 0) == sizeof queue->ledger;
}

static bool enlist(struct queue *queue, uint64_t id, const struct envelope *envelope) {
    struct queued *entry = malloc(sizeof *entry);
    if (!entry)
        return false;
    *entry = (struct queued){.id = id,
                             .container = envelope->container,
                             .type = envelope->type,
                             .size = envelope->size,
                             .weight = envelope->weight,
                             .since = clock_steady()};
    TAILQ_INSERT_TAIL(&queue->entries, entry, link);
    queue->length++;
    queue->bytes += cost_of(entry->size);
    return true;
}

static void count_outcome(struct queue *queue, uint64_t id, enum outcome outcome) {
    queue->ledger.counts.outcomes[outcome]++;
    queue->ledger.last_settled_id = id;
    save_ledger(queue);
    unlinkat(queue->folder, name_of(id).text, 0);
}

void queue_settle(struct queue *queue, struct queued *entry, enum outcome outcome) {
    count_outcome(queue, entry->id, outcome);
    TAILQ_REMOVE(&queue->entries, entry, link);
    queue->length--;
    queue->bytes -= cost_of(entry->size);
    free(entry);
}

/* ---- Adding ---- */

static bool drop_oldest(struct queue *queue) {
    struct queued *entry = TAILQ_FIRST(&queue->entries);
    while (entry && entry->sending)
        entry = TAILQ_NEXT(entry, link);
    if (!entry)
        return false;
    queue_settle(queue, entry, DROPPED_FULL);
    return true;
}

static bool make_room(struct queue *queue, size_t size, struct error *err) {
    size_t needed = cost_of(size);
    const struct queued *entry = NULL;
    TAILQ_FOREACH (entry, &queue->entries, link) {
        if (entry->sending)
            needed += cost_of(entry->size);
    }
    if (needed > queue->byte_limit)
        return error_set(err, EFBIG, "a profile of %zu bytes does not fit in the queue of %zu bytes", size,
                         queue->byte_limit);
    while (queue->bytes + cost_of(size) > queue->byte_limit && drop_oldest(queue))
        continue;
    return true;
}

static bool write_entry(const struct queue *queue, uint64_t id, const struct envelope *envelope, const void *bytes,
                        struct error *err) {
    AUTO(release_fd) int fd = openat(queue->folder, name_of(id).text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(err, "create a file in the queue");
    if (!file_write_fd(fd, envelope, sizeof *envelope, err) || !file_write_fd(fd, bytes, envelope->size, err))
        return error_wrap(err, "write to the queue");
    return true;
}

static bool store(struct queue *queue, uint64_t id, const struct envelope *envelope, const void *bytes,
                  struct error *err) {
    if (!make_room(queue, envelope->size, err))
        return false;
    while (!write_entry(queue, id, envelope, bytes, err))
        if (err->code != ENOSPC || !drop_oldest(queue)) /* the volume may be smaller than the limit */
            return false;
    return enlist(queue, id, envelope) || error_no_memory(err);
}

bool queue_add(struct queue *queue, const struct envelope *envelope, const void *bytes, struct error *err) {
    uint64_t id = ++queue->ledger.last_id;
    queue->ledger.counts.made++;
    save_ledger(queue);
    if (store(queue, id, envelope, bytes, err))
        return true;
    bool had_no_room = err->code == EFBIG || err->code == ENOSPC;
    count_outcome(queue, id, had_no_room ? DROPPED_FULL : DROPPED_LOST);
    return false;
}

void queue_count_lost(struct queue *queue) {
    queue->ledger.counts.made++;
    count_outcome(queue, ++queue->ledger.last_id, DROPPED_LOST);
}

/* ---- Reading ---- */

static bool read_file(const struct queue *queue, uint64_t id, size_t offset, void *into, size_t count,
                      struct error *err) {
    AUTO(release_fd) int fd = openat(queue->folder, name_of(id).text, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : pread(fd, into, count, (off_t)offset);
    if (got < 0)
        return error_errno(err, "read from the queue");
    return (size_t)got == count || error_set(err, EIO, "a file in the queue is cut short");
}

static bool read_envelope(const struct queue *queue, uint64_t id, struct envelope *envelope, struct error *err) {
    if (!read_file(queue, id, 0, envelope, sizeof *envelope, err))
        return false;
    bool is_sound = envelope->type < PROFILE_TYPE_COUNT && memchr(envelope->language, 0, sizeof envelope->language) &&
                    memchr(envelope->name, 0, sizeof envelope->name);
    return is_sound || error_set(err, EIO, "a file in the queue is damaged");
}

static bool read_contents(const struct contents *contents, size_t offset, void *into, size_t count, struct error *err) {
    return read_file(contents->keeper, contents->id, sizeof(struct envelope) + offset, into, count, err);
}

bool queue_parcel(const struct queue *queue, const struct queued *entry, struct parcel *parcel, struct error *err) {
    if (!read_envelope(queue, entry->id, &parcel->envelope, err))
        return false;
    parcel->envelope.container = (uint32_t)entry->container; /* it is used as an index, and a file can be damaged */
    parcel->contents = (struct contents){.size = entry->size, .read = read_contents, .keeper = queue, .id = entry->id};
    return true;
}

/* ---- Opening ---- */

static int is_entry_name(const struct dirent *file) {
    return strlen(file->d_name) == FILE_NAME_DIGITS && strspn(file->d_name, "0123456789abcdef") == FILE_NAME_DIGITS;
}

static void recover_entry(struct queue *queue, const char *name, size_t container_count) {
    uint64_t id = strtoull(name, NULL, 16);
    struct envelope envelope = {0};
    struct stat file;
    bool whole = read_envelope(queue, id, &envelope, &(struct error){0}) &&
                 fstatat(queue->folder, name, &file, 0) == 0 &&
                 (size_t)file.st_size - sizeof envelope == envelope.size && envelope.container < container_count;
    bool counted_but_not_removed = id == queue->ledger.last_settled_id;
    if (counted_but_not_removed || !whole || !enlist(queue, id, &envelope))
        unlinkat(queue->folder, name, 0);
    if (id > queue->ledger.last_id)
        queue->ledger.last_id = id;
}

/* Accounts for what the last worker had in hand when it died. */
static void balance_counts(struct queue *queue) {
    struct queue_counts *counts = &queue->ledger.counts;
    uint64_t known = counts->outcomes[OUTCOME_OK] + queue_counts_dropped(counts) + queue->length;
    if (counts->made > known)
        counts->outcomes[DROPPED_LOST] += counts->made - known;
    else
        counts->made = known;
    counts->interrupted_windows += counts->open_windows;
    counts->open_windows = 0;
}

static bool recover(struct queue *queue, size_t container_count) {
    if (pread(queue->ledger_file, &queue->ledger, sizeof queue->ledger, 0) != sizeof queue->ledger)
        queue->ledger = (struct ledger){0};
    struct dirent **files = NULL;
    int count = scandirat(queue->folder, ".", &files, is_entry_name, alphasort);
    if (count < 0)
        return false;
    for (int i = 0; i < count; i++) {
        recover_entry(queue, files[i]->d_name, container_count);
        free(files[i]);
    }
    free(files);
    balance_counts(queue);
    return save_ledger(queue);
}

static bool open_files(struct queue *queue, const char *folder) {
    queue->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (queue->folder < 0)
        return false;
    queue->ledger_file = openat(queue->folder, "ledger", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return queue->ledger_file >= 0;
}

struct queue *queue_open(const char *folder, size_t byte_limit, size_t container_count, struct error *err) {
    if (!file_make_folders(folder, 0700, err))
        return NULL;
    struct queue *queue = malloc(sizeof *queue);
    if (!queue) {
        error_no_memory(err);
        return NULL;
    }
    *queue = (struct queue){.ledger_file = -1, .byte_limit = byte_limit};
    TAILQ_INIT(&queue->entries);
    if (open_files(queue, folder) && recover(queue, container_count))
        return queue;
    error_errno(err, "open the queue in %s", folder);
    queue_close(queue);
    return NULL;
}

void queue_close(struct queue *queue) {
    if (!queue)
        return;
    for (struct queued *entry = TAILQ_FIRST(&queue->entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        free(entry);
    }
    release_fd(&queue->folder);
    release_fd(&queue->ledger_file);
    free(queue);
}

/* ---- Counts ---- */

struct queued *queue_oldest(const struct queue *queue) {
    return TAILQ_FIRST(&queue->entries);
}

uint64_t queue_last_id(const struct queue *queue) {
    return queue->ledger.last_id;
}

size_t queue_length(const struct queue *queue) {
    return queue->length;
}

size_t queue_bytes(const struct queue *queue) {
    return queue->bytes;
}

size_t queue_byte_limit(const struct queue *queue) {
    return queue->byte_limit;
}

const struct queue_counts *queue_counts(const struct queue *queue) {
    return &queue->ledger.counts;
}

void queue_count_failed_attempt(struct queue *queue) {
    queue->ledger.counts.failed_attempts++;
    save_ledger(queue);
}

void queue_count_window_opened(struct queue *queue) {
    queue->ledger.counts.open_windows++;
    save_ledger(queue);
}

void queue_count_window_closed(struct queue *queue, bool empty) {
    queue->ledger.counts.open_windows--;
    queue->ledger.counts.empty_windows += empty;
    save_ledger(queue);
}

uint64_t queue_counts_dropped(const struct queue_counts *counts) {
    uint64_t dropped = 0;
    for (enum outcome outcome = DROPPED_FULL; outcome < OUTCOME_COUNT; outcome++)
        dropped += counts->outcomes[outcome];
    return dropped;
}

const char *outcome_name(enum outcome outcome) {
    static const char *const names[OUTCOME_COUNT] = {"ok", "full", "refused", "expired", "shutdown", "lost"};
    return names[outcome];
}
