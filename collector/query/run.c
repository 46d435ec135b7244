/* Runs a query on one state of the store. */
#include "collector/query/query.h"
#include "collector/symbols/rename.h"

bool query_run(sqlite3 *db, struct query *query, query_function *answer, struct buffer *out, struct error *err) {
    buffer_clear(out);
    return sql_run(db, "BEGIN", err) && sql_end_transaction(db, answer(db, query, out, err), err) &&
           (!out->failed || error_no_memory(err));
}

/* Only a run of the query shows which addresses need names. If debug files then give some, it runs again. */
bool query_run_with_names(sqlite3 *db, struct query *query, query_function *answer, struct buffer *out,
                          struct error *err) {
    AUTO(naming_end) struct naming naming = naming_begin(query->names, query->selection.namespace);
    query->editor = (struct pprof_editor){rename_frames, &naming};
    bool is_done;
    do
        is_done = query_run(db, query, answer, out, err);
    while (is_done && naming_await_more(&naming, &query->is_unwanted));
    query->editor = (struct pprof_editor){0};
    return is_done;
}
