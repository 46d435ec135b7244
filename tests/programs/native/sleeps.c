/* Waits a known time in each call, while another process sends signals. */
#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/select.h>
#include <sys/wait.h>

#include "tests/programs/native/work.h"

#define A_SECOND (&(struct timespec){1, 0})

static long in_sleep(void) {
    return sleep(1);
}

static long in_usleep(void) {
    return usleep(999999);
}

static long in_nanosleep(void) {
    return nanosleep(A_SECOND, NULL);
}

static long in_nanosleep_in_place(void) {
    struct timespec time = {1, 0};
    return nanosleep(&time, &time);
}

static long in_clock_nanosleep(void) {
    return clock_nanosleep(CLOCK_MONOTONIC, 0, A_SECOND, A_SECOND);
}

static long in_poll(void) {
    return poll(NULL, 0, 1000);
}

static long in_ppoll(void) {
    return ppoll(NULL, 0, A_SECOND, NULL);
}

static long in_select(void) {
    return select(0, NULL, NULL, NULL, &(struct timeval){1, 0});
}

static long in_pselect(void) {
    return pselect(0, NULL, NULL, NULL, A_SECOND, NULL);
}

static long in_sem_timedwait(void) {
    sem_t never;
    struct timespec until;
    sem_init(&never, 0, 0);
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec++;
    return sem_timedwait(&never, &until) != -1 || errno != ETIMEDOUT;
}

static long (*const waits[])(void) = {in_sleep,           in_usleep,       in_nanosleep, in_nanosleep_in_place,
                                      in_clock_nanosleep, in_poll,         in_ppoll,     in_select,
                                      in_pselect,         in_sem_timedwait};
enum { WAITS = sizeof waits / sizeof *waits };

/* Each wait is in a process of its own, which gets the signals until it ends. */
static void wait_under(int signal, int other_signal, void (*judge)(long result, double took)) {
    pid_t children[WAITS];
    int start[2]; /* or on a slow machine the first wait could be over before the last fork */
    CHECK(pipe(start) == 0);
    for (int i = 0; i < WAITS; i++) {
        children[i] = fork();
        if (children[i] == 0) {
            close(start[1]);
            CHECK(read(start[0], &(char){0}, 1) == 0);
            double began = seconds(CLOCK_MONOTONIC);
            errno = 0;
            long result = waits[i]();
            judge(result || errno == EINTR, seconds(CLOCK_MONOTONIC) - began);
            _exit(0);
        }
    }
    close(start[1]);
    for (int left = WAITS, turn = 0; left; turn++) {
        CHECK(turn < 300); /* a wait that began again each time would never end */
        nap(0.1);
        for (int i = 0, status; i < WAITS; i++) {
            if (children[i] && waitpid(children[i], &status, WNOHANG) == children[i]) {
                CHECK(status == 0);
                children[i] = 0;
                left--;
            } else if (children[i]) {
                CHECK(kill(children[i], signal) == 0 && kill(children[i], other_signal) == 0);
            }
        }
    }
}

static void was_whole(long was_interrupted, double took) {
    CHECK(!was_interrupted && took >= 0.999);
}

static void ignores_sigurg(void) {
    wait_under(SIGURG, 0, was_whole);
}

static void was_cut_short(long was_interrupted, double took) {
    CHECK(was_interrupted && took > 0);
}

static void nothing(int signal) {
    (void)signal;
}

static void is_woken_by(int signal) {
    struct sigaction action = {.sa_handler = nothing};
    sigfillset(&action.sa_mask);
    sigaction(signal, &action, NULL);
    wait_under(SIGURG, signal, was_cut_short);
}

/* The kernel delivers the lower signal first, so the app's comes before ours in one, and after it in the other. */
static void is_woken_by_lower_signal(void) {
    is_woken_by(SIGUSR1);
}

static void is_woken_by_higher_signal(void) {
    is_woken_by(SIGWINCH);
}

/* io_uring_enter's number, in the register from which libc took the number of this call. */
static void polls_as_many_as_a_ring_call(void) {
    static struct pollfd unused[426];
    memset(unused, 0xff, sizeof unused);
    pid_t parent = getpid();
    if (fork() == 0) {
        nap(0.1);
        _exit(kill(parent, SIGURG));
    }
    CHECK(poll(unused, sizeof unused / sizeof *unused, 500) == 0);
}

int main(int argc, char **argv) {
    static const struct scene scenes[] = {SCENE(ignores_sigurg),
                                          SCENE(is_woken_by_lower_signal),
                                          SCENE(is_woken_by_higher_signal),
                                          SCENE(polls_as_many_as_a_ring_call),
                                          {0}};
    return play(scenes, argc, argv);
}
