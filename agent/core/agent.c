#include "agent/core/agent.h"

#include <string.h>
#include <sys/mman.h>

#include "agent/core/enroll.h"
#include "agent/core/room.h"
#include "agent/unwind/modules.h"

enum { RETRY_NS = 500 * 1000 * 1000 };

static const struct control no_sidecar;
const struct control *agent_control = &no_sidecar;
struct agent_process agent_process;

static char folder[FOLDER_MAX_BYTES];
static atomic_flag enrolling;
static uint32_t enrolled_epoch, last_generation;
static int64_t next_try;
static bool has_no_room;
/* These two outlive a fork, which wipes agent_process: the child maps its own segment in place of its parent's. */
static struct segment *latest, *inherited;

/* What a new segment's header starts with. */
static _Atomic uint32_t types = PROFILE_ALL_TYPES, flags, runtime_id;
static const char *_Atomic problems[MAX_PROBLEMS];

bool agent_is_ours(void) {
    return agent_process.pid && agent_process.pid == system_call(SYS_getpid);
}

bool agent_wants(uint32_t some_types) {
    return agent_control->wanted & types & some_types;
}

static void update_header(void) {
    struct segment *segment = agent_segment();
    if (!segment)
        return;
    segment->header.types = types;
    segment->header.flags = flags;
    segment->header.runtime = runtime_id;
    for (size_t i = 0; i < MAX_PROBLEMS && problems[i]; i++)
        segment_report(segment, problems[i]);
}

void agent_report(const char *sentence) {
    for (size_t i = 0; i < MAX_PROBLEMS; i++) {
        const char *present = NULL;
        if (atomic_compare_exchange_strong(&problems[i], &present, sentence)) {
            update_header();
            return;
        }
        if (present == sentence)
            return;
    }
}

static void change(_Atomic uint32_t *mask, uint32_t add, uint32_t remove) {
    atomic_fetch_or(mask, add);
    atomic_fetch_and(mask, ~remove);
    update_header();
}

void agent_set_types(uint32_t add, uint32_t remove) {
    change(&types, add, remove);
}

void agent_set_flags(uint32_t add, uint32_t remove) {
    change(&flags, add, remove);
}

void agent_set_runtime(enum runtime_id runtime) {
    runtime_id = runtime;
    update_header();
}

/* QEMU answers every madvise with success, even one that means nothing. */
static bool wipe_on_fork(void) {
    enum { NO_SUCH_ADVICE = -1 };
    return system_call(SYS_madvise, &agent_process, sizeof agent_process, MADV_WIPEONFORK) == 0 &&
           system_call(SYS_madvise, &agent_process, sizeof agent_process, NO_SUCH_ADVICE) != 0;
}

bool agent_find_sidecar(const char *library_path) {
    size_t length = strlen(library_path);
    while (length && library_path[length] != '/')
        length--;
    if (!length || length >= sizeof folder)
        return false;
    memcpy(folder, library_path, length);
    folder[length] = '\0';
    const struct control *control = control_map(folder);
    if (!control)
        return false;
    agent_control = control;
    room_note_library();
    room_note(control, sizeof *control);
    agent_process.outlives_fork = !wipe_on_fork();
    agent_process.pid = (int)system_call(SYS_getpid);
    return true;
}

const char *agent_folder(void) {
    return folder;
}

__attribute__((noinline)) static void register_now(uint32_t epoch) {
    struct segment *fresh, *old = agent_process.segment;
    struct enrolment enrolment = {.folder = folder,
                                  .reuse = inherited,
                                  .has_no_room = has_no_room || (!inherited && !room_is_left(sizeof *fresh)),
                                  .runtime = runtime_id,
                                  .types = types,
                                  .flags = flags};
    if (enroll(&enrolment, &fresh) != 0)
        return;
    if (!inherited)
        room_note(fresh, sizeof *fresh);
    latest = fresh;
    inherited = NULL;
    enrolled_epoch = epoch;
    agent_process.generation = ++last_generation;
    agent_process.segment = fresh;
    if (old) {
        /* Other threads may still be writing to the old segment, so it stays mapped. */
        modules_unpublish(false);
        segment_ring_doorbell(old);
        agent_report("the sidecar was restarted, so the heap profile lacks what was allocated before that; "
                     "restart the app for a whole one");
    }
    update_header();
}

static bool is_registered_with(uint32_t epoch) {
    return agent_process.segment && epoch == enrolled_epoch;
}

HOT void agent_keep_in_touch(void) {
    uint32_t epoch = agent_control->epoch;
    if (LIKELY(is_registered_with(epoch)) || epoch == NO_EPOCH || !agent_knows_process())
        return;
    int64_t now = agent_clock(CLOCK_MONOTONIC_COARSE);
    if (now < next_try || atomic_flag_test_and_set(&enrolling))
        return;
    next_try = now + RETRY_NS;
    if (!is_registered_with(epoch) && agent_is_ours())
        register_now(epoch);
    atomic_flag_clear(&enrolling);
}

void agent_say_there_is_no_room(void) {
    has_no_room = true;
    agent_keep_in_touch();
}

struct segment *agent_segment_for_last_words(void) {
    if (!agent_is_on_and_ours())
        return NULL;
    if (!agent_process.segment)
        register_now(agent_control->epoch);
    return agent_process.segment;
}

void agent_forked(void) {
    agent_process.segment = NULL;
    agent_process.pid = (int)system_call(SYS_getpid);
    /* Covered over, not unmapped: fork may have been called by a handler that interrupted a write to it. */
    inherited = latest;
    if (inherited)
        system_map(inherited, sizeof *inherited, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1);
    modules_unpublish(true);
    atomic_flag_clear(&enrolling);
    flags &= ~(uint32_t)SEGMENT_WATCHED;
    next_try = 0;
}

void agent_stop(const char *reason) {
    if (reason)
        agent_report(reason);
    agent_set_types(0, PROFILE_ALL_TYPES);
    agent_control = &no_sidecar;
}

void agent_unmap_segment(void) {
    agent_process.segment = NULL;
    bool has_interrupted_a_wait = latest && latest->header.wait.state != WAIT_NONE; /* whose end writes there */
    if (latest && !has_interrupted_a_wait)
        room_unmap(latest, sizeof *latest);
    latest = inherited = NULL;
}
