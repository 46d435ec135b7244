/* Waits in one kind of call, very often, and prints how many times it saw EINTR. Nothing sends it a signal.
 *
 *   waits KIND CPU_SECONDS [beside_ring | with_handler]
 */
#include <errno.h>
#include <liburing.h>
#include <linux/aio_abi.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include "tests/programs/native/work.h"

enum { WAIT_NS = 60 * 1000, CHAIN_LINKS = 200 };
#define BRIEFLY (&(struct timespec){0, WAIT_NS})

static struct io_uring ring;

static struct timespec soon(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    time.tv_nsec += WAIT_NS;
    return (struct timespec){time.tv_sec + time.tv_nsec / 1000000000, time.tv_nsec % 1000000000};
}

static void start_ring_timeout(long nanoseconds) {
    io_uring_cq_advance(&ring, io_uring_cq_ready(&ring));
    struct __kernel_timespec time = {0, nanoseconds};
    io_uring_prep_timeout(io_uring_get_sqe(&ring), &time, 0, 0);
    CHECK(io_uring_submit(&ring) == 1);
}

/* A chain with one completion, at its end. The kernel works through it on this thread's time, inside the wait. */
static void give_ring_work(void) {
    static int timer;
    timer = timer ? timer : timerfd_create(CLOCK_MONOTONIC, 0);
    CHECK(timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 4L * WAIT_NS}, NULL) == 0);
    io_uring_cq_advance(&ring, io_uring_cq_ready(&ring));
    for (int link = 0; link < CHAIN_LINKS; link++) {
        struct io_uring_sqe *entry = io_uring_get_sqe(&ring);
        io_uring_prep_poll_add(entry, timer, POLLIN);
        entry->flags = IOSQE_IO_LINK | IOSQE_CQE_SKIP_SUCCESS;
    }
    struct __kernel_timespec time = {0, WAIT_NS};
    io_uring_prep_timeout(io_uring_get_sqe(&ring), &time, 0, 0);
    CHECK(io_uring_submit(&ring) == CHAIN_LINKS + 1);
}

/* Each returns an errno. */
#define WAIT(name) static int in_##name(void)
#define ERRNO_OF(call) ((call) < 0 ? errno : 0)

WAIT(ring_by_library) {
    struct io_uring_cqe *completion;
    give_ring_work();
    return -io_uring_wait_cqe(&ring, &completion);
}

WAIT(ring_by_libc) {
    give_ring_work();
    return ERRNO_OF(syscall(SYS_io_uring_enter, ring.ring_fd, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0));
}

WAIT(nanosleep) {
    return ERRNO_OF(nanosleep(BRIEFLY, NULL));
}

WAIT(usleep) {
    return ERRNO_OF(usleep(WAIT_NS / 1000));
}

WAIT(clock_nanosleep) {
    struct timespec until = soon(CLOCK_MONOTONIC);
    return clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

WAIT(poll) {
    return ERRNO_OF(poll(NULL, 0, 1));
}

WAIT(ppoll) {
    return ERRNO_OF(ppoll(NULL, 0, BRIEFLY, NULL));
}

WAIT(select) {
    return ERRNO_OF(select(0, NULL, NULL, NULL, &(struct timeval){0, WAIT_NS / 1000}));
}

WAIT(sem_timedwait) {
    sem_t never;
    struct timespec until = soon(CLOCK_REALTIME);
    sem_init(&never, 0, 0);
    return ERRNO_OF(sem_timedwait(&never, &until));
}

WAIT(epoll) {
    static int fd;
    fd = fd ? fd : epoll_create1(0);
    return ERRNO_OF(epoll_pwait2(fd, &(struct epoll_event){0}, 1, BRIEFLY, NULL));
}

WAIT(sigtimedwait) {
    sigset_t none;
    sigemptyset(&none);
    return ERRNO_OF(sigtimedwait(&none, NULL, BRIEFLY));
}

WAIT(io_getevents) {
    static aio_context_t context;
    CHECK(context || syscall(SYS_io_setup, 1, &context) == 0);
    return ERRNO_OF(syscall(SYS_io_getevents, context, 1, 1, &(struct io_event){0}, BRIEFLY));
}

WAIT(socket_with_timeout) {
    static int ends[2];
    CHECK(ends[0] || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 1}, sizeof(struct timeval));
    return ERRNO_OF(recv(ends[0], &(char){0}, 1, 0));
}

static void on_term(int signal) {
    _exit(signal);
}

int main(int argc, char **argv) {
#define KIND(name)                                                                                                     \
    { #name, in_##name }
    static const struct {
        const char *name;
        int (*wait)(void);
    } kinds[] = {KIND(ring_by_library),    KIND(ring_by_libc), KIND(nanosleep),    KIND(usleep),
                 KIND(clock_nanosleep),    KIND(poll),         KIND(ppoll),        KIND(select),
                 KIND(sem_timedwait),      KIND(epoll),        KIND(sigtimedwait), KIND(io_getevents),
                 KIND(socket_with_timeout)},
      *kind = kinds;
    CHECK(argc > 2);
    while (strcmp(kind->name, argv[1]) != 0)
        CHECK(++kind < kinds + sizeof kinds / sizeof *kinds);
    int is_beside_ring = argc > 3 && strcmp(argv[3], "beside_ring") == 0;
    if (argc > 3 && strcmp(argv[3], "with_handler") == 0)
        signal(SIGTERM, on_term);
    if (is_beside_ring || strncmp(kind->name, "ring", 4) == 0)
        CHECK(io_uring_queue_init(2 * CHAIN_LINKS, &ring, 0) == 0);

    long waits = 0, interrupted = 0;
    for (double limit = strtod(argv[2], NULL); seconds(CLOCK_THREAD_CPUTIME_ID) < limit; waits++) {
        if (is_beside_ring)
            start_ring_timeout(WAIT_NS / 2); /* its completion makes the kernel leave the wait, and start it again */
        interrupted += kind->wait() == EINTR;
    }
    printf("{\"waits\": %ld, \"interrupted\": %ld}\n", waits, interrupted);
}
