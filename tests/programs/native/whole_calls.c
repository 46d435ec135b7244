/* A program with no signal handlers may take it that a blocking call moves every byte. This one counts those that do
 * not, and checks what arrives. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "tests/programs/native/work.h"

enum { BLOCK_BYTES = 1 << 20 };
static unsigned char block[BLOCK_BYTES];

static void check_stream(int fd, int flags) {
    static unsigned char got[BLOCK_BYTES];
    for (size_t at = 0;;) {
        long count = flags ? recv(fd, got, sizeof got, flags) : read(fd, got, sizeof got - at);
        if (count == 0)
            _exit(0);
        CHECK(count > 0 && (!flags || count == sizeof got) && memcmp(got, block + at, (size_t)count) == 0);
        at = (at + (size_t)count) % sizeof got;
    }
}

static void stream(int ends[2], long (*put)(int fd), int flags) {
    for (size_t i = 0; i < sizeof block; i++)
        block[i] = (unsigned char)(i % 251);
    if (fork() == 0) {
        close(ends[1]);
        check_stream(ends[0], flags);
    }
    while (seconds(CLOCK_PROCESS_CPUTIME_ID) < amount)
        CHECK(put(ends[1]) == sizeof block);
    int status;
    CHECK(close(ends[1]) == 0 && wait(&status) > 0 && status == 0);
}

static long by_write(int fd) {
    return write(fd, block, sizeof block);
}

static long by_send(int fd) {
    return send(fd, block, sizeof block, 0);
}

static long by_writev(int fd) {
    return writev(fd, (struct iovec[]){{block, 1000}, {block + 1000, sizeof block - 1000}}, 2);
}

static void writes(void) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    stream(ends, by_write, 0);
}

static void gathers(void) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    stream(ends, by_writev, 0);
}

static void sends(void) {
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    stream(ends, by_send, MSG_WAITALL);
}

static long by_sendmsg(int fd) {
    struct iovec parts[] = {{block, 300000}, {block, 0}, {block + 300000, sizeof block - 300000}};
    return sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 3}, 0);
}

/* Under a hail of a signal that it ignores. */
static void sends_messages(void) {
    int ends[2];
    pid_t self = getpid();
    if (fork() == 0) {
        while (getppid() == self && kill(self, SIGWINCH) == 0)
            usleep(200);
        _exit(0);
    }
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    stream(ends, by_sendmsg, 0);
}

static long by_sendfile(int fd) {
    static int file;
    if (!file)
        CHECK((file = memfd_create("block", 0)) > 0 && write(file, block, sizeof block) == sizeof block);
    return sendfile(fd, file, &(off_t){0}, sizeof block);
}

static void sends_file(void) {
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    stream(ends, by_sendfile, 0);
}

enum { ENDLESS_BYTES = 2000 << 20 };
static int endless[2];

/* One write that lasts for many samples. Halfway, the reader does that. */
static long write_until(void *(*reader)(void *)) {
    char *zeros = mmap(NULL, ENDLESS_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, endless) == 0);
    spawn(reader, NULL);
    return write(endless[1], zeros, ENDLESS_BYTES);
}

static void read_half(void) {
    for (long got = 0; got < ENDLESS_BYTES / 2;)
        got += read(endless[0], block, sizeof block);
    nap(0.1);
}

static void *hang_up(void *unused) {
    read_half();
    close(endless[0]);
    return unused;
}

/* It gets a short count, and no SIGPIPE. */
static void loses_peer(void) {
    CHECK(write_until(hang_up) >= ENDLESS_BYTES / 2);
}

static void *exec_to_compute(void *unused) {
    read_half();
    execl("/proc/self/exe", "whole_calls", "computes", NULL);
    return unused;
}

static void is_replaced(void) {
    write_until(exec_to_compute);
}

FRAME void computes(void) {
    burn(1.5);
}

static void reads_zeros(void) {
    int fd = open("/dev/zero", O_RDONLY);
    while (seconds(CLOCK_PROCESS_CPUTIME_ID) < amount)
        CHECK(read(fd, block, sizeof block) == sizeof block);
}

/* Each is shorter than the buffer, and must stay apart from the next. */
static void takes_datagrams(void) {
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    while (seconds(CLOCK_PROCESS_CPUTIME_ID) < amount) {
        CHECK(send(ends[1], block, 50000, 0) == 50000 && send(ends[1], block, 1, 0) == 1);
        CHECK(recv(ends[0], block, sizeof block, MSG_WAITALL) == 50000 && recv(ends[0], block, 9, MSG_WAITALL) == 1);
    }
}

static void on_alarm(int number) {
    (void)number;
}

/* Its own signal must still end the call, with a true count. */
static void is_interrupted(void) {
    int ends[2];
    CHECK(pipe(ends) == 0 && fcntl(ends[1], F_SETPIPE_SZ, sizeof block / 2) > 0);
    CHECK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL) == 0);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL) == 0);
    while (seconds(CLOCK_PROCESS_CPUTIME_ID) < amount) {
        long count = write(ends[1], block, sizeof block);
        CHECK(count > 0 && read(ends[0], block, sizeof block) == count);
    }
}

static void draws(void) {
    while (seconds(CLOCK_PROCESS_CPUTIME_ID) < amount)
        CHECK(getrandom(block, sizeof block, 0) == sizeof block);
}

int main(int argc, char **argv) {
    static const struct scene scenes[] = {SCENE(writes),
                                          SCENE(gathers),
                                          SCENE(sends),
                                          SCENE(sends_messages),
                                          SCENE(sends_file),
                                          SCENE(loses_peer),
                                          SCENE(is_replaced),
                                          SCENE(computes),
                                          SCENE(reads_zeros),
                                          SCENE(takes_datagrams),
                                          SCENE(is_interrupted),
                                          SCENE(draws),
                                          {0}};
    return play(scenes, argc, argv);
}
