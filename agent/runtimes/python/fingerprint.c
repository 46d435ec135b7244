#include "agent/runtimes/python/fingerprint.h"

#include "agent/core/thread.h"
#include "agent/runtimes/python/cache.h"
#include "agent/runtimes/python/interpreter.h"

/* A thread that allocates has whole frames, which tracemalloc reads unchecked. So a page that was probed lately is not
 * probed again, which would be most of the cost of a sample that is left out. */
static struct reader lasting_reader;

void python_fingerprint_forget_pages(void) {
    lasting_reader = (struct reader){0};
}

static uint64_t hash_in(uint64_t hash, uintptr_t code, uintptr_t instruction) {
    return scramble(hash + code) + instruction;
}

static uint64_t hash_frames(struct reader *reader, unsigned most) {
    struct python_frame frame = {.previous = python_own_position(reader).frame};
    uint64_t hash = 0;
    for (unsigned i = 0; i < most && frame.previous && python_read_frame(reader, frame.previous, &frame); i++)
        hash = hash_in(hash, frame.code, frame.instruction);
    return hash;
}

/* The end frees the frames of daemon threads under them. */
static bool is_finalizing(void) {
    return word_in((const char *)python.runtime, python.layout.at.runtime_finalizing);
}

uint64_t python_fingerprint(void) {
    enum { FRAMES = 3 };
    if (!python_is_loaded(&(struct prober){0}))
        return 0;
    return is_finalizing() ? hash_frames(&(struct reader){0}, FRAMES) : hash_frames(&lasting_reader, FRAMES);
}

static uint64_t hash_whole_frames(void) {
    const struct python_offsets *at = &python.layout.at;
    uintptr_t instruction_mask = python.layout.minor < 11 ? UINT32_MAX : UINTPTR_MAX;
    const char *frame = (const char *)python_own_position(&(struct reader){.is_trusting = true}).frame;
    uint64_t hash = 0;
    for (unsigned i = 0; frame && i < STACK_MAX_DEPTH; i++, frame = (const char *)word_in(frame, at->frame_previous))
        hash = hash_in(hash, word_in(frame, at->frame_code), word_in(frame, at->frame_instruction) & instruction_mask);
    return hash;
}

/* A thread that has let go of the GIL has whole frames, even if this is its signal handler. */
uint64_t python_whole_fingerprint(void) {
    if (!python_is_loaded(&(struct prober){0}))
        return 0;
    bool is_at_rest = python.gil_holder && !python.gil_holder() && !is_finalizing();
    uint64_t hash = is_at_rest ? hash_whole_frames() : hash_frames(&(struct reader){0}, STACK_MAX_DEPTH);
    return scramble(hash) + python_code_deaths;
}
