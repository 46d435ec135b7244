#include "agent/runtimes/python/fingerprint.h"

#include "agent/core/thread.h"
#include "agent/runtimes/python/frames.h"
#include "agent/runtimes/python/interpreter.h"

/* A thread that allocates has whole frames, which tracemalloc reads unchecked. So a page that was probed lately is not
 * probed again, which would be most of the cost of a sample that is left out. */
static struct reader lasting_reader;

void python_fingerprint_forget_pages(void) {
    lasting_reader = (struct reader){0};
}

static uint64_t hash_frames(struct reader *reader) {
    enum { FRAMES = 3 };
    struct python_frame frame = {.previous = python_own_position(reader).frame};
    uint64_t hash = 0;
    for (unsigned i = 0; i < FRAMES && frame.previous && python_read_frame(reader, frame.previous, &frame); i++)
        hash = scramble(hash + frame.code) + frame.instruction;
    return hash;
}

uint64_t python_fingerprint(void) {
    if (!python_is_loaded(&(struct prober){0}))
        return 0;
    /* The end frees the frames of daemon threads under them. */
    bool is_finalizing = word_in((const char *)python.runtime, python.layout.at.runtime_finalizing);
    return is_finalizing ? hash_frames(&(struct reader){0}) : hash_frames(&lasting_reader);
}
