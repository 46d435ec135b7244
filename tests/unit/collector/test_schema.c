#include <string.h>

#include "collector/store/schema.h"
#include "tests/unit/check.h"

static struct error err;

static int64_t number(sqlite3 *db, const char *query) {
    int64_t result;
    assert_true(sql_number(db, query, &result, &err));
    return result;
}

static sqlite3 *first_version_with_a_row(void) {
    sqlite3 *db;
    assert_int_equal(sqlite3_open(":memory:", &db), SQLITE_OK);
    assert_true(schema_migrate(db, (const char *[]){schema_steps[0], NULL}, &err));
    assert_true(sql_run(db, "INSERT INTO deployments VALUES (1, 'k', 'p', 's', '{}', '', '', '', 5, 6)", &err));
    return db;
}

TEST(later_steps_apply_once_and_keep_the_data) {
    sqlite3 *db = first_version_with_a_row();
    const char *steps[] = {schema_steps[0], "ALTER TABLE deployments ADD COLUMN extra DEFAULT 1",
                           "UPDATE deployments SET extra = extra + seen", NULL};
    for (int start = 0; start < 2; start++)
        assert_true(schema_migrate(db, steps, &err));
    assert_int_equal(number(db, "PRAGMA user_version"), 3);
    assert_int_equal(number(db, "SELECT extra FROM deployments"), 7);
    steps[2] = NULL;
    assert_false(schema_migrate(db, steps, &err));
    assert_non_null(strstr(err.text, "version 3 and this collector knows up to 2"));
    release_store(&db);
}

TEST(a_step_that_fails_undoes_those_before_it) {
    sqlite3 *db = first_version_with_a_row();
    assert_false(
        schema_migrate(db, (const char *[]){schema_steps[0], "DELETE FROM deployments", "nonsense", NULL}, &err));
    assert_non_null(strstr(err.text, "migrating to schema version 3"));
    assert_int_equal(number(db, "PRAGMA user_version"), 1);
    assert_int_equal(number(db, "SELECT count(*) FROM deployments"), 1);
    release_store(&db);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(later_steps_apply_once_and_keep_the_data),
        cmocka_unit_test(a_step_that_fails_undoes_those_before_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
