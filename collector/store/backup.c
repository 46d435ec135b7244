#include "collector/store/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "collector/store/schema.h"
#include "common/file.h"

enum { SETTLE_ATTEMPTS = 600, SETTLE_PAUSE_MILLISECONDS = 100 };

static bool copy_all(int from, int to, struct error *err) {
    char chunk[64 * 1024];
    for (ssize_t count; (count = TEMP_FAILURE_RETRY(read(from, chunk, sizeof chunk)));) {
        if (count < 0)
            return error_errno(err, "read");
        if (!file_write_fd(to, chunk, (size_t)count, err))
            return false;
    }
    return fsync(to) == 0 || errno == EINVAL /* a pipe */ || error_errno(err, "sync");
}

/* Opens a read transaction on `reader` at a moment when the log holds nothing that the file lacks. SQLite then leaves
 * the file alone until the transaction ends: later uploads stay in the log. */
static bool freeze_file(sqlite3 *reader, sqlite3 *gate, struct error *err) {
    for (int attempt = 0; attempt < SETTLE_ATTEMPTS; attempt++) {
        if (!sql_run(gate, "BEGIN IMMEDIATE", err))
            return false;
        int logged = 0, copied = 0;
        bool is_settled =
            sqlite3_wal_checkpoint_v2(reader, NULL, SQLITE_CHECKPOINT_PASSIVE, &logged, &copied) == SQLITE_OK &&
            logged == copied;
        bool is_fine = !is_settled || sql_run(reader, "BEGIN; SELECT count(*) FROM sqlite_schema", err);
        if (!sql_end_transaction(gate, is_fine, err))
            return false;
        if (is_settled)
            return true;
        sqlite3_sleep(SETTLE_PAUSE_MILLISECONDS);
    }
    return error_set(err, EAGAIN, "the store's log could not be written to its file: is the disk full?");
}

bool store_backup(const char *folder, const char *path, struct error *err) {
    /* Declared first and so closed last: closing any descriptor of a file drops this process's locks on it. */
    AUTO(release_fd) int file = -1;
    AUTO(release_store) sqlite3 *reader = store_open(folder, STORE_GUEST, err);
    AUTO(release_store) sqlite3 *gate = reader ? store_open(folder, STORE_GUEST, err) : NULL;
    if (!gate || !freeze_file(reader, gate, err))
        return false;
    if ((file = open(sqlite3_db_filename(reader, "main"), O_RDONLY | O_CLOEXEC)) < 0)
        return error_errno(err, "open the store");
    if (strcmp(path, "-") == 0)
        return copy_all(file, STDOUT_FILENO, err);
    AUTO(release_fd) int out = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (out < 0)
        return error_errno(err, "create %s", path);
    if (copy_all(file, out, err))
        return true;
    unlink(path);
    return error_wrap(err, "%s", path);
}

/* SQLite reads what is missing from the last page as zeros, and its own check does not look inside a profile. */
static bool check_length(sqlite3 *backup, struct error *err) {
    int64_t wanted;
    struct stat file;
    if (stat(sqlite3_db_filename(backup, "main"), &file) != 0)
        return error_errno(err, "measure it");
    return sql_number(backup, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size", &wanted, err) &&
           (file.st_size >= wanted || error_set(err, EINVAL, "it is cut short"));
}

static bool check_backup(sqlite3 *backup, struct error *err) {
    int64_t version, is_whole;
    return schema_version(backup, schema_steps, &version, err) && (version || error_set(err, EINVAL, "it is empty")) &&
           check_length(backup, err) &&
           sql_number(backup, "SELECT quick_check = 'ok' FROM pragma_quick_check(1)", &is_whole, err) &&
           (is_whole || error_set(err, EINVAL, "it is damaged")) && schema_migrate(backup, schema_steps, err);
}

static bool restore_from(const char *folder, const char *staged, struct error *err) {
    AUTO(release_store) sqlite3 *backup = NULL;
    if (sqlite3_open_v2(staged, &backup, SQLITE_OPEN_READWRITE, NULL) != SQLITE_OK)
        return sql_fail(backup, err);
    if (!check_backup(backup, err))
        return error_wrap(err, "the backup is not usable");
    AUTO(release_store) sqlite3 *store = store_open(folder, STORE_OWNER, err);
    if (!store)
        return false;
    sqlite3_backup *copy = sqlite3_backup_init(store, "main", backup, "main");
    int status = copy ? sqlite3_backup_step(copy, -1) : SQLITE_ERROR;
    if (sqlite3_backup_finish(copy) == SQLITE_OK && status == SQLITE_DONE)
        return true;
    return error_set(err, EIO, "the store is unchanged: %s", sqlite3_errstr(status));
}

bool store_restore(const char *folder, const char *path, struct error *err) {
    AUTO(release_fd) int in = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (in < 0)
        return error_errno(err, "open %s", path);
    AUTO(buffer_release) struct buffer staged = {0};
    if (!buffer_printf(&staged, "%s/restore-XXXXXX", folder))
        return error_no_memory(err);
    if (!file_make_folders(folder, 0700, err))
        return false;
    AUTO(release_fd) int out = mkostemp(staged.data, O_CLOEXEC);
    if (out < 0)
        return error_errno(err, "create a file in %s", folder);
    bool restored = copy_all(in, out, err) && restore_from(folder, staged.data, err);
    unlink(staged.data);
    return restored;
}
