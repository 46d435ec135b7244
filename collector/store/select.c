#include "collector/store/select.h"

struct sql select_by(sqlite3 *db, const char *text, const struct selection *selection, struct error *err) {
    struct sql sql = sql_prepare(db, text, err);
    sql_bind_text(&sql, ":project", selection->project);
    sql_bind_text(&sql, ":namespace", selection->namespace);
    sql_bind_text(&sql, ":service", selection->service);
    sql_bind_text(&sql, ":version", selection->version);
    sql_bind_text(&sql, ":zone", selection->zone);
    sql_bind_text(&sql, ":pod", selection->pod);
    sql_bind_text(&sql, ":ended", selection->ended);
    sql_bind_text(&sql, ":readable", selection->readable);
    sql_bind_number(&sql, ":type", selection->type);
    sql_bind_number(&sql, ":from", selection->from);
    sql_bind_number(&sql, ":to", selection->to);
    sql_bind_number(&sql, ":by_age", selection->by_age);
    sql_bind_number(&sql, ":min_age", selection->min_age);
    sql_bind_number(&sql, ":max_age", selection->max_age);
    sql_bind_number(&sql, ":hour", HOUR);
    sql_bind_number(&sql, ":day", DAY);
    return sql;
}

bool select_needs_singles(const struct selection *selection) {
    return selection->pod || selection->ended || selection->by_age;
}
