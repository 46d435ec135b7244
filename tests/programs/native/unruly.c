/* unruly SCENE FOLDER: a container that breaks the agent's protocol. What lasts goes on until stdin is closed. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "agent/core/enroll.h"
#include "agent/core/writer.h"
#include "tests/programs/native/work.h"

static const char *folder;
static uint64_t state = 1;

static uint64_t next_random(void) {
    state ^= state << 13;
    state ^= state >> 7;
    return state ^= state << 17;
}

/* Waits that long, unless stdin is closed. */
static int goes_on_after(int milliseconds) {
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, milliseconds) == 0;
}

static int connect_to_sidecar(void) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/" PROTOCOL_SOCKET, folder);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    CHECK(connect(fd, (struct sockaddr *)&address, sizeof address) == 0);
    return fd;
}

static void send_with(const void *bytes, size_t size, int fd, int copies) {
    int connection = connect_to_sidecar();
    send_descriptor(connection, bytes, size, fd, (size_t)copies);
    close(connection);
}

static struct segment *join(uint32_t flags) {
    struct segment *segment;
    while (enroll(&(struct enrolment){.folder = folder, .types = PROFILE_ALL_TYPES, .flags = flags}, &segment) != 0)
        nap(0.01);
    for (const struct control *control = control_map(folder); !(control->open & PROFILE_BIT(PROFILE_CPU));)
        nap(0.01);
    return segment;
}

static void garbage(void) {
    for (int i = 0; i < 50; i++)
        connect_to_sidecar(); /* and say nothing */
    int ends[2];
    CHECK(pipe(ends) == 0);
    for (int i = 0; i < 500; i++) {
        uint64_t noise[40];
        for (size_t word = 0; word < 40; word++)
            noise[word] = next_random();
        if (i % 2)
            memcpy(noise, &(struct hello){PROTOCOL_MAGIC, (1U << HELLO_FD_COUNT) - 1, 1, i, "\x1b[2J\xff"},
                   sizeof(struct hello));
        send_with(noise, 1 + next_random() % sizeof noise, ends[0], i % 3 ? HELLO_FD_COUNT : (int)(next_random() % 40));
    }
}

static void shrinks(void) {
    int fd = memfd_create("unsealed", 0);
    CHECK(ftruncate(fd, sizeof(struct segment)) == 0);
    send_with(&(struct hello){PROTOCOL_MAGIC, 1U << HELLO_SEGMENT, 1, 0, "shrinks"}, sizeof(struct hello), fd, 1);
    nap(0.3);
    CHECK(ftruncate(fd, 0) == 0);
}

static void scribble(void *memory, size_t words, int count) {
    while (count--)
        ((uint64_t *)memory)[next_random() % words] = next_random() >> next_random() % 64;
}

/* Records that are well framed but senseless, as fast as the ring takes them, and noise in all the rest. */
static void scribbles(void) {
    struct segment *segment = join(0);
    while (goes_on_after(2)) {
        for (int i = 0; i < 500; i++) {
            uint64_t frames[1024], bits = next_random();
            struct record record = {next_random() >> bits % 64, bits >> 32, bits >> 8, bits % 97, bits >> 24, 0};
            for (unsigned depth = 0; depth < record.depth; depth++)
                frames[depth] = frame_make(next_random() % 4, next_random() % 50, next_random() >> next_random() % 64);
            record.type %= RECORD_TYPE_COUNT;
            segment_push(segment, record, frames);
        }
        scribble(segment->names, 64, 4);
        scribble(segment->heap, 256, 4);
        scribble(&segment->header.lost, 20, 1);
        segment->header.types = PROFILE_ALL_TYPES;
        segment->header.flags &= SEGMENT_WATCHED;
    }
    scribble(&segment->header, 2, 4);
    nap(0.3);
}

/* The test has put broken files, a pipe and a loop of links in the working folder. */
static void names_broken_files(void) {
    struct segment *segment = join(0);
    char path[NAME_MAX_BYTES], here[NAME_MAX_BYTES / 2];
    CHECK(getcwd(here, sizeof here));
    while (goes_on_after(100)) {
        for (int file = 0; file < 40; file++) {
            size_t length = (size_t)snprintf(path, sizeof path, "%s/%d", here, file);
            uint32_t name = segment_add_name(segment, path, length, "", 0, 0);
            uint64_t frames[] = {frame_make(FRAME_NATIVE, name, 0x1000 + next_random() % 0x2000)};
            segment_push(segment, (struct record){CPU_PERIOD_NS, 1, 0, 1, RECORD_CPU, 0}, frames);
        }
    }
}

/* A thread runs for one second and is blocked for nine. The news of the change lies behind an unfinished record. */
static void stalls(void) {
    struct segment *segment = join(SEGMENT_WATCHED);
    const uint64_t second = 1000 * 1000 * 1000, no_stack = frame_marker(MARKER_NO_STACK);
    segment_push(segment, (struct record){second, 1, 0, 0, RECORD_RUNNING, 0}, NULL);
    segment->header.head += RECORD_WORDS;
    segment_push(segment, (struct record){2 * second, 1, 0, 1, RECORD_BLOCKED, 0}, &no_stack);
    segment->header.watched_until = 11 * second;
    while (segment->header.tail != segment->header.head)
        nap(0.01);
}

/* They start and end one at a time: thousands at once would starve the tests that run beside this one. */
static void multiplies(void) {
    static pid_t children[5000];
    const size_t count = sizeof children / sizeof *children;
    int tried[2];
    CHECK(pipe(tried) == 0);
    for (size_t i = 0; i < count; i++) {
        struct segment *segment;
        if ((children[i] = fork()) == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            enroll(&(struct enrolment){.folder = folder, .types = PROFILE_ALL_TYPES}, &segment);
            CHECK(write(tried[1], "", 1) == 1);
            pause();
        }
        CHECK(children[i] > 0 && read(tried[0], &(char){0}, 1) == 1);
    }
    goes_on_after(-1);
    for (size_t i = 0; i < count; i++)
        CHECK(kill(children[i], SIGKILL) == 0 && waitpid(children[i], NULL, 0) == children[i]);
}

int main(int argc, char **argv) {
    static const struct scene scenes[] = {
        SCENE(garbage),
        SCENE(shrinks),
        SCENE(scribbles),
        SCENE(names_broken_files),
        SCENE(stalls),
        SCENE(multiplies),
        {0},
    };
    CHECK(argc == 3);
    folder = argv[2];
    return play(scenes, 2, argv);
}
