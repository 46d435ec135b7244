/* Maps that no tool would write, and the rules for names and paths. Real tools' are in the integration tests. */
#include "tests/unit/check.h"

#include <errno.h>
#include <string.h>

#include "common/clock.h"
#include "sidecar/source_maps/function_head.h"
#include "sidecar/source_maps/original.h"
#include "sidecar/source_maps/paths.h"
#include "tests/unit/symbols/made_elf.h"

TEST(only_the_word_that_declares_a_name_is_taken) {
    /* `@` stands before the function's start, and `^` before the word. */
    static const struct {
        const char *code, *name;
    } cases[] = {
        {"function ^a@(b){", "a"},
        {"async function* ^a @(b){", "a"},
        {"var ^a=@b=>b", "a"},
        {"var ^a=@async a=>a", "a"},
        {"^a = async function @(b){", "a"},
        {"{c:1,^a:@()=>1}", "a"},
        {"}static ^#a@(){", "#a"},
        {"^a.prototype.run=function@(){", "a.run"},
        {"class ^a extends b{c(){return{}}constructor@(){", "a"},
        {"^a=class extends b.c{constructor@(){", "a"},
        {"@class ^a extends b{}", "a"},
        {"a(@a=>1)", "a"},
        {"a==function@(){", "a"},
        {"ba=@()=>1", "a"},
        {"b.run=function@(){", "a.run"},
        {"class a{};class b{constructor@(){", "a"},
        {"a=@b=>1", "(anonymous:1)"},
        {"@()=>1", "a"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[64] = "";
        size_t start = 0, word = SIZE_MAX, length = 0;
        for (const char *at = cases[i].code; *at; at++) {
            if (*at == '@')
                start = length;
            else if (*at == '^')
                word = length;
            else
                text[length++] = *at;
        }
        struct function_head head = function_head_find(text, start, cases[i].name);
        if ((head.word_bytes ? head.word : SIZE_MAX) != word)
            fail_msg("%s: got %zu bytes at %zu", cases[i].code, head.word_bytes, head.word);
    }
}

TEST(sources_are_resolved_from_the_map) {
    static const char *const cases[][2] = {
        {"a.ts", "/app/dist/a.ts"},        {"../src/./a.ts", "/app/src/a.ts"},
        {"../../../../a.ts", "/a.ts"},     {"/src//a.ts", "/src/a.ts"},
        {"file:///src/a.ts", "/src/a.ts"}, {"webpack://shop/./a.ts", "webpack://shop/./a.ts"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer path = {0};
        path_resolve(&path, "/app/dist/app.js.map", cases[i][0]);
        assert_string_equal(buffer_text(&path), cases[i][1]);
        buffer_release(&path);
    }
}

static const char script[] = "function ab(){}function cd(){}";
enum { FIRST_FUNCTION = 11, SECOND_FUNCTION = 26, ROOM = 4096 };
#define MAP(mappings) "{\"version\":3,\"sources\":[\"a.ts\"],\"names\":[\"pr\\u0069ce\"],\"mappings\":\"" mappings "\"}"
#define SECTION(column, map) "{\"offset\":{\"line\":0,\"column\":" #column "},\"map\":" map "}"

static struct map_index index_of(const char *map) {
    return (struct map_index){.script = {file_holding(script, strlen(script)), .end = strlen(script)},
                              .map = {file_holding(map, strlen(map)), .end = strlen(map)}};
}

static void release(struct map_index *index) {
    close(index->script.fd);
    close(index->map.fd);
    map_index_release(index);
}

TEST(a_bad_map_is_refused_with_its_cause) {
    static const struct {
        const char *name, *map;
        size_t room;
        int code;
    } cases[] = {
        {"good", MAP("AAAA,SAASA"), ROOM, 0},
        {"guarded, with a byte order mark", "\xef\xbb\xbf)]}'\n" MAP("AAAA"), ROOM, 0},
        {"no room", MAP("AAAA"), 8, ENOMEM},
        {"empty", "", ROOM, EBADMSG},
        {"no mappings", "{\"version\":3}", ROOM, EBADMSG},
        {"version 2", "{\"version\":2,\"mappings\":\"\"}", ROOM, EBADMSG},
        {"two fields", MAP("AA"), ROOM, EBADMSG},
        {"no such source", MAP("ACAA"), ROOM, EBADMSG},
        {"no such name", MAP("AAAAC"), ROOM, EBADMSG},
        {"a line before the first", MAP("AADA"), ROOM, EBADMSG},
        {"backwards", MAP("SAAA,DAAA"), ROOM, EBADMSG},
        {"an endless number", MAP("gggggggggA"), ROOM, EBADMSG},
        {"sections out of order", "{\"sections\":[" SECTION(15, MAP("AAAA")) "," SECTION(0, MAP("AAAA")) "]}", ROOM,
         EBADMSG},
        {"sections in a section", "{\"sections\":[" SECTION(0, "{\"sections\":[]}") "]}", ROOM, EBADMSG},
        {"a name inside a word", MAP("AAAA,UAASA"), ROOM, ESTALE},
        {"past the last line", MAP("AAAA;;AAAA"), ROOM, ESTALE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct map_index index = index_of(cases[i].map);
        struct error err = {0};
        bool is_built = map_index_build(&index, cases[i].room, &(struct effort){.deadline = INT64_MAX}, &err);
        release(&index);
        if (is_built != !cases[i].code || err.code != cases[i].code)
            fail_msg("%s: got %d (%s)", cases[i].name, err.code, err.text);
    }
}

TEST(code_with_no_mapping_does_not_borrow_its_neighbours) {
    struct map_index index = index_of(MAP("AAEA,SAASA"));
    struct effort effort = {.deadline = INT64_MAX};
    struct original found = {0};
    assert_true(map_index_build(&index, ROOM, &effort, &(struct error){0}));
    assert_false(
        original_find(&index, "/m", (struct script_frame){"cd", {SECOND_FUNCTION, 0}, 0, NULL}, &effort, &found));
    assert_true(
        original_find(&index, "/m", (struct script_frame){"ab", {FIRST_FUNCTION, 0}, 0, NULL}, &effort, &found));
    assert_string_equal(found.name.data, "price");
    assert_string_equal(found.file.data, "/a.ts");
    assert_int_equal(found.line, 3);
    original_release(&found);
    release(&index);
}

TEST(reading_stops_at_the_deadline) {
    static char map[4 << 20];
    memset(map, ' ', sizeof map - 1);
    struct map_index index = index_of(map);
    struct effort effort = {.deadline = clock_read(CLOCK_THREAD_CPUTIME_ID)};
    assert_false(map_index_build(&index, ROOM, &effort, &(struct error){0}));
    assert_int_equal(effort.failure, ETIMEDOUT);
    assert_true(effort.blocks * STREAM_BLOCK < sizeof map / 8);
    release(&index);
}

TEST(a_frames_line_survives_any_distance) {
    static const uint32_t cases[][3] = {
        {1, 0, 0}, {1, 50000000, 50000000}, {200000, 9000, 9000}, {INT32_MAX, 0, 0}, {4000000, 4000000, 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t position = frame_position(cases[i][0], cases[i][1]);
        assert_int_equal(frame_line(position), cases[i][0]);
        assert_int_equal(frame_distance(position), cases[i][2]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_word_that_declares_a_name_is_taken),
        cmocka_unit_test(sources_are_resolved_from_the_map),
        cmocka_unit_test(a_bad_map_is_refused_with_its_cause),
        cmocka_unit_test(code_with_no_mapping_does_not_borrow_its_neighbours),
        cmocka_unit_test(reading_stops_at_the_deadline),
        cmocka_unit_test(a_frames_line_survives_any_distance),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
