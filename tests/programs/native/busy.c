/* Programs that allocate or wait so often that the agent takes its cheapest ways. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "tests/programs/native/work.h"

enum { KIB = 1 << 10, MIB = 1 << 20, BUSY_CALLS = 2000 };

/* ---- Memory ---- */

#define ALLOCATOR(name, ending)                                                                                        \
    FRAME void name(size_t mebibytes) {                                                                                \
        for (size_t i = 0; i < mebibytes * KIB; i++)                                                                   \
            ending(keep(malloc(KIB)));                                                                                 \
        NO_TAIL_CALL();                                                                                                \
    }
ALLOCATOR(churn_much, free)
ALLOCATOR(churn_little, free)
ALLOCATOR(leak, keep)

FRAME void torrent(void) {
    for (int round = 0; round < 200; round++) {
        churn_much(60);
        churn_little(20);
        leak(1);
    }
}

FRAME void leak_a_drop(void) {
    keep(malloc(64 * KIB));
    NO_TAIL_CALL();
}

/* 800 MiB, which is never touched, among 2,000 times as much garbage. */
FRAME void drip(void) {
    for (int drop = 0; drop < 800 * 16; drop++) {
        for (int i = 0; i < 2000; i++)
            free(keep(malloc(64 * KIB)));
        leak_a_drop();
    }
}

/* ---- Waits ---- */

static double in_long_waits, in_short_waits;

#define WAITER(name, total, duration)                                                                                  \
    FRAME void name(void) {                                                                                            \
        double began = seconds(CLOCK_MONOTONIC);                                                                       \
        nap(duration);                                                                                                 \
        (total) += seconds(CLOCK_MONOTONIC) - began;                                                                   \
    }
WAITER(ask_slowly, in_long_waits, 300e-6)
WAITER(ask_quickly, in_short_waits, 50e-6)

FRAME void short_waits(void) {
    while (in_long_waits + in_short_waits < amount) {
        ask_slowly();
        ask_quickly();
    }
    printf("{\"ask_slowly\": %f, \"ask_quickly\": %f}\n", in_long_waits, in_short_waits);
}

static int line[2];

FRAME void ask(void) {
    burn(0.0002);
    CHECK(read(line[0], &(char){0}, 1) == 1);
    NO_TAIL_CALL();
}

#define ASKER(name)                                                                                                    \
    FRAME void name(void) {                                                                                            \
        ask();                                                                                                         \
        keep(#name);                                                                                                   \
    }
ASKER(check_stock)
ASKER(charge_card)

/* The two differ only in one return address. The last answer never comes. */
static void hangs(void) {
    enum { ROUNDS = 1000 };
    static const char answers[2 * ROUNDS - 1];
    CHECK(pipe(line) == 0 && write(line[1], answers, sizeof answers) == sizeof answers);
    for (;;) {
        check_stock();
        charge_card();
    }
}

FRAME void read_zeros(void) {
    static char block[64 * KIB];
    int zeros = open("/dev/zero", O_RDONLY);
    while (seconds(CLOCK_PROCESS_CPUTIME_ID) < amount)
        for (int i = 0; i < BUSY_CALLS; i++)
            CHECK(read(zeros, block, sizeof block) == sizeof block);
}

/* ---- Each of these first makes a call busy, and then needs it to do something unusual ---- */

static int ends[2];

static void exchange(void) {
    char byte = 'x';
    CHECK(write(ends[0], &byte, 1) == 1 && poll(&(struct pollfd){ends[1], POLLIN, 0}, 1, 1000) == 1);
    CHECK(read(ends[1], &byte, 1) == 1 && byte == 'x');
}

static void get_busy(void) {
    CHECK(ends[0] || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    for (int i = 0; i < BUSY_CALLS; i++)
        exchange();
}

static long read_nothing(void) {
    return read(ends[1], &(char){0}, 1);
}

static void results_and_errors(void) {
    get_busy();
    int set = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    CHECK(epoll_ctl(set, EPOLL_CTL_ADD, ends[1], &event) == 0);
    sigset_t none;
    sigemptyset(&none);
    for (int i = 0; i < BUSY_CALLS; i++) {
        char text[8] = "";
        errno = EDOM;
        CHECK(send(ends[0], "a", 1, 0) == 1 && sendto(ends[0], "b", 1, 0, NULL, 0) == 1);
        CHECK(writev(ends[0], (struct iovec[]){{"c", 1}, {"d", 1}}, 2) == 2);
        CHECK(epoll_wait(set, &event, 1, -1) == 1 && epoll_pwait(set, &event, 1, -1, &none) == 1);
        CHECK(recv(ends[1], text, 4, MSG_PEEK) == 4 && recvfrom(ends[1], text, 8, 0, NULL, NULL) == 4);
        CHECK(strcmp(text, "abcd") == 0 && errno == EDOM);
        CHECK(recv(ends[1], text, 1, MSG_DONTWAIT) == -1 && errno == EAGAIN);
        CHECK(read(-1, text, 1) == -1 && errno == EBADF && poll(keep(NULL), 1, 0) == -1 && errno == EFAULT);
    }
}

static sigjmp_buf way_out;

static void ignore(int signal) {
    (void)signal;
}

static void jump_out(int signal) {
    siglongjmp(way_out, signal);
}

static void alarm_soon(void (*handler)(int)) {
    CHECK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler}, NULL) == 0);
    const struct timeval period = {.tv_usec = 20 * 1000};
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL) == 0);
}

static void interrupted(void) {
    get_busy();
    alarm_soon(ignore);
    CHECK(read_nothing() == -1 && errno == EINTR && poll(NULL, 0, -1) == -1 && errno == EINTR);
    if (!sigsetjmp(way_out, 1)) {
        alarm_soon(jump_out);
        read_nothing();
        CHECK(0);
    }
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL) == 0);
    get_busy();
}

static void leave_well(void *unused) {
    (void)unused;
    _exit(0);
}

static void cancels_itself(void) {
    get_busy();
    pthread_cleanup_push(leave_well, NULL);
    CHECK(pthread_cancel(pthread_self()) == 0);
    read_nothing();
    pthread_cleanup_pop(0);
    CHECK(0);
}

static void *wait_for_ever(void *unused) {
    read_nothing();
    return unused;
}

static void cancels_a_new_thread(void) {
    get_busy();
    pthread_t thread = spawn(wait_for_ever, NULL);
    nap(0.05);
    void *result = NULL;
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
}

static void forks(void) {
    get_busy();
    pid_t child = fork();
    int status = 0;
    CHECK(child == 0 || (waitpid(child, &status, 0) == child && status == 0));
    get_busy();
}

int main(int argc, char **argv) {
    static const struct scene scenes[] = {
        SCENE(torrent),
        SCENE(drip),
        SCENE(short_waits),
        SCENE(hangs),
        SCENE(read_zeros),
        SCENE(results_and_errors),
        SCENE(interrupted),
        SCENE(cancels_itself),
        SCENE(cancels_a_new_thread),
        SCENE(forks),
        {0},
    };
    return play(scenes, argc, argv);
}
