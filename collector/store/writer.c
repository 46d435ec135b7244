#include "collector/store/writer.h"

#include <sys/statvfs.h>

struct sql store_about_series(sqlite3 *db, const char *text, struct series series, struct error *err) {
    struct sql sql = sql_prepare(db, text, err);
    sql_bind_number(&sql, ":deployment", series.deployment);
    sql_bind_number(&sql, ":type", series.type);
    sql_bind_number(&sql, ":hour", HOUR);
    sql_bind_number(&sql, ":day", DAY);
    return sql;
}

bool store_measure(struct store_writer *store, struct error *err) {
    int64_t bytes;
    if (!sql_number(store->db,
                    "SELECT (page_count - freelist_count) * page_size"
                    " FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
                    &bytes, err))
        return false;
    store->bytes = bytes;
    return true;
}

bool store_check_room(sqlite3 *db, size_t bytes, struct error *err) {
    struct statvfs disk;
    if (statvfs(sqlite3_db_filename(db, "main"), &disk) != 0 || disk.f_blocks == 0 /* it does not say */ ||
        disk.f_bavail * disk.f_frsize >= STORE_RESERVE_BYTES + bytes)
        return true;
    int64_t reusable;
    return sql_number(db, "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size", &reusable,
                      err) &&
           ((size_t)reusable >= 2 * bytes || sql_disk_full(err));
}
