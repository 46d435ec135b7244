#include <string.h>

#include "common/symbols/rust_modules.h"
#include "tests/unit/check.h"

#define UNIT "src/main.rs/@/shop.98b07c42-cgu.0"

TEST(a_file_stands_for_its_module_or_for_none) {
    static const struct {
        const char *path, *unit, *module;
    } cases[] = {
        {"/rustc/5980/library/core/src/ptr/mod.rs", UNIT, "core::ptr::"},
        {"/rustc/5980/library/alloc/src/vec/into_iter.rs", UNIT, "alloc::vec::into_iter::"},
        {"/cargo/registry/src/index-1949/serde_json-1.0.1/src/de.rs", UNIT, "serde_json::de::"},
        {"/cargo/registry/src/index-1949/sha-1-0.10.0-rc.1/src/lib.rs", UNIT, "sha_1::"},
        {"/app/src/main.rs", UNIT, "shop::"},
        {"/app/src/basket/total.rs", UNIT, "shop::basket::total::"},
        {"src/basket.rs", UNIT, "shop::basket::"},
        {"/app/crates/price-list/src/tax.rs", UNIT, "price_list::tax::"},
        {"/app/tool.rs", "tool.rs/@/tool.1-cgu.0", "tool::"},
        {"/app/src/basket.rs", "src/main.rs/@/3kq0incremental", "app::basket::"},
        {"/app/target/release/build/shop-12/out/made.rs", UNIT, ""},
        {"/src/lib.rs", UNIT, ""},
        {"/app/src/helper.c", UNIT, ""},
        {"", "", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char module[64];
        rust_module_of_file(cases[i].path, cases[i].unit, "/app", module, sizeof module);
        if (strcmp(module, cases[i].module) != 0)
            fail_msg("%s: wanted \"%s\", got \"%s\"", cases[i].path, cases[i].module, module);
    }
}

TEST(a_long_module_is_cut) {
    char module[8];
    rust_module_of_file("/app/src/basket/total.rs", UNIT, "/app", module, sizeof module);
    assert_string_equal(module, "shop::b");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_file_stands_for_its_module_or_for_none),
                                       cmocka_unit_test(a_long_module_is_cut)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
