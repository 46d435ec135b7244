#include "tests/unit/check.h"

#include <errno.h>
#include <string.h>

#include "sidecar/source_maps/namesakes.h"
#include "sidecar/source_maps/script_text.h"
#include "tests/unit/symbols/made_elf.h"

static int read_text(const char *text, struct namesakes *out) {
    int fd = file_holding(text, strlen(text));
    struct error err = {0};
    bool is_read = namesakes_read(out, (struct extent){.fd = fd, .end = (uint32_t)strlen(text)},
                                  &(struct effort){.deadline = INT64_MAX}, &err);
    close(fd);
    return is_read ? 0 : err.code;
}

#define OTHER "class Other { run() {} }"

TEST(only_a_method_with_a_namesake_gets_its_class) {
    /* `@` stands where V8 says that the function starts. */
    static const struct {
        const char *code, *name, *class;
    } cases[] = {
        {"class A { run@() {} }" OTHER, "run", "A"},
        {OTHER "class A extends mix(B, { x() {} }) { static async *run@() {} }", "run", "A"},
        {"class A { run@() {} } function run() {}", "run", "A"},
        {"var A = class _A { run@() {} };" OTHER, "run", "A"},
        {"module.exports = class A { run@() {} };" OTHER, "run", "A"},
        {"class A { size = 1\n run = @async (a) => {} }" OTHER, "run", "A"},
        {"class A { get run@() {} }" OTHER, "get run", "A"},
        {"class A { #run@() {} } class B { #run() {} }", "#run", "A"},
        {"class A { make() { return class B { run@() {} }; } run() {} }", "run", "B"},
        {"class A { make() { return class B { run() {} }; } run@() {} }", "run", "A"},
        {"#!/bin/node '\nlet a = '}é😀', b = /[/}]\\//, c = `}${{ a: `}` }.a}{`; // }\n/* } */" OTHER
         "class Ä { x() { return a++ / 2 + b.in / 3 + /}/.y; } run@() {} }",
         "run", "Ä"},
        {"\xef\xbb\xbf" OTHER "class A { run@() {} }", "run", "A"},
        {"class A { run@() {} }", "run", ""},
        {"class A { get run@() {} set run(a) {} }", "get run", ""},
        {"class A { run@() {} } class B { x = run(1); y = new run(); z() { run(); } }", "run", ""},
        {"class A { run@() {} } let a = 'class B { run() {} }', b = a.class\n{ run() }", "run", ""},
        {"class A { run() { return function other@() {}; } }" OTHER, "other", ""},
        {"export default class { run@() {} }" OTHER, "run", ""},
        {OTHER "function run@() {}", "run", ""},
        {"class A { constructor@() {} } class B { constructor() {} }", "A", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[256] = "";
        uint32_t start = 0, units = 0;
        size_t length = 0;
        for (const char *at = cases[i].code; *at; at++) {
            start = *at == '@' ? units : start;
            if (*at != '@')
                units += utf16_units((unsigned char)(text[length++] = *at));
        }
        struct namesakes namesakes = {0};
        struct method_owner owner;
        assert_int_equal(read_text(text, &namesakes), 0);
        namesakes_find(&namesakes, cases[i].name, start, &owner);
        if (strcmp(owner.name, cases[i].class) != 0)
            fail_msg("%s: wanted \"%s\", got \"%s\"", cases[i].code, cases[i].class, owner.name);
        if (*owner.name)
            assert_int_equal(namesakes.script_length, units - (text[0] == '\xef'));
        namesakes_release(&namesakes);
    }
}

TEST(a_script_that_is_not_understood_gives_no_guesses) {
    static const char *const scripts[] = {OTHER "class A { run() {}", OTHER OTHER "}", OTHER OTHER "`${"};
    struct namesakes namesakes = {0};
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        assert_int_equal(read_text(scripts[i], &namesakes), EBADMSG);
        assert_int_equal(namesakes.count, 0);
    }
    struct buffer many = {0};
    for (size_t i = 0; i < NAMESAKES_MAX_FUNCTIONS; i++)
        buffer_append_text(&many, OTHER);
    assert_int_equal(read_text(buffer_text(&many), &namesakes), E2BIG);
    buffer_release(&many);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_a_method_with_a_namesake_gets_its_class),
                                       cmocka_unit_test(a_script_that_is_not_understood_gives_no_guesses)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
