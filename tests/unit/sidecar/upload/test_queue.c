#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

#include "common/base64.h"
#include "sidecar/backends/shared/body.h"
#include "sidecar/upload/queue.h"
#include "tests/unit/sidecar/scratch.h"

enum { LIMIT = 64 * 1024, SIZE = 10000 }; /* four fit, with pages of 4 KiB */

static char bytes[LIMIT];

static struct queue *open_queue(void) {
    struct queue *queue = queue_open(scratch, LIMIT, 1, &(struct error){0});
    assert_non_null(queue);
    return queue;
}

static bool add(struct queue *queue, size_t size) {
    return queue_add(queue, &(struct envelope){.size = size, .name = "the name"}, bytes, &(struct error){0});
}

static void assert_all_accounted_for(const struct queue *queue) {
    const struct queue_counts *counts = queue_counts(queue);
    assert_int_equal(counts->made, counts->outcomes[OUTCOME_OK] + queue_counts_dropped(counts) + queue_length(queue));
}

TEST(a_full_queue_drops_the_oldest_that_is_not_being_sent) {
    struct queue *queue = open_queue();
    for (int i = 0; i < 4; i++)
        assert_true(add(queue, SIZE));
    assert_int_equal(queue_counts_dropped(queue_counts(queue)), 0);
    queue_oldest(queue)->sending = true;
    assert_true(add(queue, SIZE));
    assert_int_equal(queue_oldest(queue)->id, 1);
    assert_int_equal(TAILQ_NEXT(queue_oldest(queue), link)->id, 3);
    assert_in_range(queue_bytes(queue), 4 * SIZE, LIMIT);

    assert_false(add(queue, LIMIT)); /* and it pushes nothing out in vain */
    assert_int_equal(queue_length(queue), 4);
    assert_int_equal(queue_counts(queue)->outcomes[DROPPED_FULL], 2);
    assert_all_accounted_for(queue);
    queue_close(queue);
}

TEST(the_next_worker_finds_the_profiles_and_counts_what_is_broken) {
    struct queue *queue = open_queue();
    for (int i = 0; i < 4; i++)
        assert_true(add(queue, SIZE));
    queue_settle(queue, queue_oldest(queue), OUTCOME_OK);
    queue_count_window_opened(queue);
    queue_close(queue);
    assert_int_equal(truncate(in_scratch("0000000000000003"), SIZE / 2), 0);

    queue = open_queue();
    struct parcel parcel;
    assert_true(queue_parcel(queue, queue_oldest(queue), &parcel, &(struct error){0}));
    assert_string_equal(parcel.envelope.name, "the name");
    assert_int_equal(queue_length(queue), 2);
    assert_int_equal(queue_counts(queue)->outcomes[OUTCOME_OK], 1);
    assert_int_equal(queue_counts(queue)->outcomes[DROPPED_LOST], 1);
    assert_int_equal(queue_counts(queue)->interrupted_windows, 1);
    assert_int_equal(queue_counts(queue)->open_windows, 0);
    queue_close(queue);
}

/* The child counts each profile into a pipe before it adds it. */
static void churn_until_killed(int report) {
    struct queue *queue = open_queue();
    for (unsigned round = 0; write(report, "", 1) == 1; round++)
        if (add(queue, SIZE) && round % 3)
            queue_settle(queue, queue_oldest(queue), OUTCOME_OK);
    _exit(1);
}

TEST(a_kill_at_any_instant_neither_loses_count_nor_counts_twice) {
    uint64_t made = 0;
    for (unsigned round = 0; round < 100; round++) {
        int pipe_ends[2];
        assert_int_equal(pipe(pipe_ends), 0);
        pid_t child = fork();
        if (child == 0)
            churn_until_killed(pipe_ends[1]);
        close(pipe_ends[1]);
        ssize_t begun = read(pipe_ends[0], bytes, 1);
        usleep(round * 7);
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        begun += read(pipe_ends[0], bytes, sizeof bytes);
        close(pipe_ends[0]);

        struct queue *queue = open_queue();
        assert_all_accounted_for(queue);
        assert_in_range(queue_counts(queue)->made - made, begun - 1, begun);
        assert_in_range(queue_counts(queue)->outcomes[DROPPED_LOST], 0, round + 1);
        made = queue_counts(queue)->made;
        queue_close(queue);
    }
}

TEST(a_body_reads_the_same_in_pieces_of_any_size) {
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)(i * 131 + i / 256);
    struct queue *queue = open_queue();
    struct body body = {0};
    struct buffer wanted = {0};
    static const size_t sizes[] = {1, 2, 3, 0, 30001};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        assert_true(add(queue, sizes[i]));
    for (struct queued *entry = queue_oldest(queue); entry; entry = TAILQ_NEXT(entry, link)) {
        struct parcel parcel;
        assert_true(queue_parcel(queue, entry, &parcel, &(struct error){0}));
        body_write_profile(&body, NULL, &parcel.contents);
        buffer_append_text(&wanted, wanted.length ? ",\"" : "\"");
        base64_encode(&wanted, bytes, entry->size);
        buffer_append_text(&wanted, "\"");
    }
    assert_int_equal(body_size(&body), wanted.length);
    static const size_t steps[] = {7, 1021, 16384, LIMIT};
    static char got[LIMIT];
    struct error err;
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        memset(got, 0, sizeof got);
        for (size_t at = 0, left; (left = wanted.length - at); at += left < steps[i] ? left : steps[i])
            assert_true(body_read(&body, at, got + at, left < steps[i] ? left : steps[i], &err));
        assert_string_equal(got, wanted.data);
    }
    assert_false(body_read(&body, wanted.length, got, 1, &err));
    buffer_release(&wanted);
    body_release(&body);
    queue_close(queue);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_full_queue_drops_the_oldest_that_is_not_being_sent),
        SCRATCH_TEST(the_next_worker_finds_the_profiles_and_counts_what_is_broken),
        SCRATCH_TEST(a_kill_at_any_instant_neither_loses_count_nor_counts_twice),
        SCRATCH_TEST(a_body_reads_the_same_in_pieces_of_any_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
