#include <errno.h>
#include <string.h>

#include "common/gzip.h"
#include "common/pprof/pprof.h"
#include "tests/unit/check.h"

static struct error err;

/* One sample, in `leaf` inlined into main, of a program loaded at `base`. */
static struct buffer one_sample(const char *leaf, const char *unit, int64_t amount, uint64_t base, int64_t age) {
    struct pprof profile = {.time_nanos = 1000 + age, .duration_nanos = 10};
    pprof_add_column(&profile, "samples", "count");
    pprof_add_column(&profile, "cpu", unit);
    pprof_add_comment(&profile, "a note");
    uint32_t mapping = pprof_add_mapping(
        &profile,
        (struct pprof_mapping){.start = base, .limit = base + 4096, .file = pprof_string(&profile, "/a/app")});
    struct pprof_line lines[] = {
        {pprof_add_function(&profile, (struct pprof_function){.name = pprof_string(&profile, leaf)}), 7},
        {pprof_add_function(&profile, (struct pprof_function){.name = pprof_string(&profile, "main")}), 9}};
    uint32_t stack[] = {pprof_add_location(&profile, mapping, base + 16, lines, 2),
                        pprof_add_location(&profile, mapping, base + 32, NULL, 0)};
    struct pprof_label label = {.key = pprof_string(&profile, PPROF_PROCESS_AGE), .number = age};
    pprof_add_sample(&profile, stack, 2, pprof_add_labels(&profile, &label, 1), (int64_t[]){1, amount});
    struct buffer file = {0};
    assert_true(pprof_write(&profile, &file, &err));
    pprof_release(&profile);
    return file;
}

static bool merge(struct pprof *profile, struct buffer file, struct pprof_merging how) {
    bool merged = pprof_merge(profile, file.data, file.length, &how, &err);
    buffer_release(&file);
    return merged;
}

static const char *frame_name(const struct pprof *profile, uint32_t location) {
    return pprof_text(profile, pprof_function(profile, pprof_location(profile, location)->lines[0].function)->name);
}

TEST(samples_add_up_whatever_the_order_of_their_labels) {
    struct pprof profile = {0};
    pprof_add_column(&profile, "space", "bytes");
    uint32_t frame = pprof_add_frame(&profile, "f", NULL, 0);
    struct pprof_label one = {.key = pprof_string(&profile, "a"), .number = 1};
    struct pprof_label two = {.key = pprof_string(&profile, "b"), .text = pprof_string(&profile, "x")};
    pprof_add_sample(&profile, &frame, 1, pprof_add_labels(&profile, (struct pprof_label[]){one, two}, 2),
                     &(int64_t){3});
    pprof_add_sample(&profile, &frame, 1, pprof_add_labels(&profile, (struct pprof_label[]){two, one}, 2),
                     &(int64_t){4});
    pprof_add_sample(&profile, &frame, 1, 0, &(int64_t){INT64_MAX});
    assert_int_equal(profile.samples.count, 2);
    assert_int_equal(pprof_sample(&profile, 0).values[0], 7);
    assert_int_equal(pprof_total(&profile), INT64_MAX);
    assert_string_equal(pprof_text(&profile, pprof_string_bytes(&profile, "a\xff\0b", 4)), "a??b");
    pprof_release(&profile);
}

TEST(processes_loaded_at_other_addresses_merge) {
    struct pprof profile = {0};
    assert_true(merge(&profile, one_sample("f", "nanoseconds", 5, 0x1000, 1), (struct pprof_merging){0}));
    assert_true(merge(&profile, one_sample("f", "nanoseconds", 6, 0x9000, 1), (struct pprof_merging){0}));
    assert_int_equal(profile.samples.count, 1);
    assert_int_equal(profile.comments.count, 1);
    assert_int_equal(profile.duration_nanos, 20);
    assert_int_equal(pprof_total(&profile), 11);
    const struct pprof_location *leaf = pprof_location(&profile, pprof_sample(&profile, 0).locations[0]);
    assert_int_equal(leaf->address, 0x1010);
    assert_int_equal(leaf->lines[1].line, 9);
    assert_true(
        merge(&profile, one_sample("f", "nanoseconds", 4, 0x5000, 1), (struct pprof_merging){.subtract = true}));
    assert_int_equal(pprof_sample(&profile, 0).values[1], 7);
    pprof_release(&profile);
}

TEST(other_units_merge_only_as_amounts) {
    struct pprof profile = {0};
    assert_true(merge(&profile, one_sample("f", "nanoseconds", 5, 0, 1), (struct pprof_merging){0}));
    assert_false(merge(&profile, one_sample("f", "microseconds", 2, 0, 1), (struct pprof_merging){0}));
    assert_int_equal(err.code, EDOM);
    assert_int_equal(pprof_total(&profile), 5);
    pprof_release(&profile);
    const struct pprof_merging amounts = {.amount_only = true};
    assert_true(merge(&profile, one_sample("f", "microseconds", 2, 0, 1), amounts));
    assert_true(merge(&profile, one_sample("f", "nanoseconds", 5, 0, 1), amounts));
    assert_false(merge(&profile, one_sample("f", "bytes", 5, 0, 1), amounts));
    assert_int_equal(pprof_total(&profile), 2005);
    pprof_release(&profile);
}

TEST(names_only_unfolds_inlining_and_ages_select_samples) {
    struct pprof profile = {0};
    const struct pprof_merging how = {.names_only = true, .by_age = true, .min_age = 10, .max_age = 20};
    for (int64_t age = 9; age <= 20; age++)
        assert_true(merge(&profile, one_sample("f", "bytes", 1, 0, age), how));
    assert_int_equal(profile.samples.count, 1);
    struct pprof_sample sample = pprof_sample(&profile, 0);
    assert_int_equal(sample.values[1], 10);
    assert_int_equal(sample.depth, 3);
    assert_string_equal(frame_name(&profile, sample.locations[0]), "f");
    assert_string_equal(frame_name(&profile, sample.locations[1]), "main");
    assert_string_equal(frame_name(&profile, sample.locations[2]), "[app]");
    pprof_release(&profile);
}

#define BYTES(literal) literal, sizeof(literal) - 1
#define HEAD "\x32\x00\x0a\x00" /* the empty string, and one sample type */

TEST(a_broken_file_names_its_fault) {
    static const struct {
        const char *bytes;
        size_t size;
        const char *fault;
    } cases[] = {
        {BYTES(""), "empty"},
        {BYTES("\x1f\x8b\x08"), "ends early"},
        {BYTES("\x12\x7f"), "encoding is broken"},
        {BYTES("\x32\x01x"), "first string"},
        {BYTES("\x32\x00"), "no sample type"},
        {BYTES(HEAD "\x68\x05"), "string 5 of only 1"},
        {BYTES(HEAD "\x12\x00"), "0 values for 1"},
        {BYTES(HEAD "\x12\x04\x08\x03\x10\x01"), "location 3 is used but not defined"},
        {BYTES(HEAD "\x22\x00"), "location id 0 is reserved"},
        {BYTES(HEAD "\x2a\x02\x08\x09\x2a\x02\x08\x09"), "function id 9 is used twice"},
        {BYTES(HEAD "\x22\x04\x08\x01\x22\x00"), "function 0 is used but not defined"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct pprof profile = {0};
        if (pprof_merge(&profile, cases[i].bytes, cases[i].size, NULL, &err) || !strstr(err.text, cases[i].fault))
            fail_msg("wanted \"%s\", got \"%s\"", cases[i].fault, err.text);
        assert_int_equal(pprof_bytes(&profile), 0);
    }
}

TEST(scattered_ids_and_unpacked_numbers_are_read) {
    struct pprof_summary summary;
    assert_true(pprof_summarize(BYTES(HEAD "\x22\x02\x08\x63\x22\x02\x08\x01\x12\x06\x08\x01\x08\x63\x10\x2a"),
                                &summary, &err));
    assert_int_equal(summary.total, 42);
    assert_int_equal(summary.max_age, -1);
}

TEST(small_files_that_would_fill_memory_are_refused) {
    static const struct {
        size_t size;
        const char *fault;
    } cases[] = {{PPROF_MAX_BYTES + 2, "expands past the limit"}, {PPROF_MAX_BYTES / 4, "decoding it takes more"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer plain = {0}, file = {0};
        while (plain.length < cases[i].size)
            buffer_append(&plain, BYTES("\x12\x00"));
        assert_true(gzip_compress(&file, plain.data, plain.length, &err));
        struct pprof_summary summary;
        assert_false(pprof_summarize(file.data, file.length, &summary, &err));
        assert_int_equal(err.code, EFBIG);
        assert_non_null(strstr(err.text, cases[i].fault));
        buffer_release(&plain);
        buffer_release(&file);
    }
}

TEST(inlining_cannot_multiply_a_small_file) {
    static const struct {
        size_t depth, samples;
        const char *fault;
    } cases[] = {{65, 1, "a stack has more"}, {64, 257, "its stacks have more"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct pprof profile = {0};
        struct pprof_line lines[PPROF_MAX_INLINED];
        uint32_t stack[65];
        pprof_add_column(&profile, "cpu", "nanoseconds");
        for (size_t line = 0; line < COUNT_OF(lines); line++)
            lines[line] = (struct pprof_line){.function = pprof_add_function(&profile, (struct pprof_function){0})};
        for (size_t sample = 0; sample < cases[i].samples; sample++) {
            for (size_t frame = 0; frame < cases[i].depth; frame++)
                stack[frame] = pprof_add_location(&profile, 0, frame ? 0 : sample, lines, COUNT_OF(lines));
            pprof_add_sample(&profile, stack, cases[i].depth, 0, &(int64_t){1});
        }
        struct buffer file = {0};
        assert_true(pprof_write(&profile, &file, &err));
        pprof_release(&profile);
        assert_false(merge(&profile, file, (struct pprof_merging){.names_only = true}));
        assert_non_null(strstr(err.text, cases[i].fault));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_add_up_whatever_the_order_of_their_labels),
        cmocka_unit_test(processes_loaded_at_other_addresses_merge),
        cmocka_unit_test(other_units_merge_only_as_amounts),
        cmocka_unit_test(names_only_unfolds_inlining_and_ages_select_samples),
        cmocka_unit_test(a_broken_file_names_its_fault),
        cmocka_unit_test(scattered_ids_and_unpacked_numbers_are_read),
        cmocka_unit_test(small_files_that_would_fill_memory_are_refused),
        cmocka_unit_test(inlining_cannot_multiply_a_small_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
