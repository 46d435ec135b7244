#include "agent/core/thread_names.h"

#include <string.h>
#include <sys/param.h>

#include "agent/core/writer.h"

enum { OTHERS = UINT8_MAX };

/* Two threads that add one name at once get two entries, which does no harm. */
static struct entry {
    char name[KERNEL_NAME_BYTES];
    _Atomic uint64_t published; /* a generation, over the name's place in that segment */
} entries[OTHERS + 1];
static _Atomic unsigned claimed;

uint8_t thread_name_id(const char *name, const char *program) {
    char folded[KERNEL_NAME_BYTES] = "";
    name_fold(folded, name, strncmp(name, program, KERNEL_NAME_BYTES - 1) == 0);
    unsigned count = claimed;
    for (unsigned id = 0; id < MIN(count, OTHERS); id++)
        if (memcmp(entries[id].name, folded, sizeof folded) == 0)
            return id;
    unsigned id = count < OTHERS ? claimed++ : OTHERS;
    if (id >= OTHERS)
        return OTHERS;
    memcpy(entries[id].name, folded, sizeof folded);
    return id;
}

uint64_t thread_name_label(uint8_t id, struct segment *segment, uint32_t generation) {
    struct entry *entry = &entries[id];
    uint64_t published = atomic_load_explicit(&entry->published, memory_order_acquire);
    uint32_t place = (uint32_t)published;
    if (published >> 32 != generation) {
        const char *name = id == OTHERS ? "[other]" : entry->name;
        place = segment_add_name(segment, SAMPLE_LABEL_THREAD, strlen(SAMPLE_LABEL_THREAD), name, strlen(name), 0);
        entry->published = (uint64_t)generation << 32 | place;
    }
    return place ? frame_make(FRAME_LABEL, place, 0) : 0;
}
