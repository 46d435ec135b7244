#include "agent/runtimes/java/frozen.h"

#include <sys/param.h>

#include "agent/arch/java_frames.h"
#include "agent/core/room.h"
#include "agent/runtimes/java/classes.h"
#include "agent/runtimes/java/code.h"
#include "agent/runtimes/java/references.h"
#include "agent/runtimes/java/threads.h"

enum { MAX_CHUNKS = 256, MAX_COPY_BYTES = 128 * 1024, LINK_BYTES = 2 * WORD };

static const struct java_layout *const vm = &java_layout;

/* Offsets in Java objects. A chunk says where its frames end by `bottom` or, in early builds, by `argsize`. */
static struct {
    uint32_t tail, mounted, done; /* of a Continuation */
    uint32_t parent, size, sp, bottom, argsize, owner, flags, words;
    _Atomic bool known;
} fields;
static _Atomic uintptr_t continuation_class;

static uintptr_t class_named(jni_env *env, java_class_finder *find_class, const char *name) {
    enum { TRIES = 3 }; /* the collector may be moving the Class object */
    void *reference = find_class(env, name);
    if (!reference)
        return 0;
    uintptr_t found = 0;
    for (unsigned try = 0; !found && try < TRIES; try++) {
        struct prober prober = {0};
        uintptr_t class = peek_word(&prober, peek_word(&prober, (uintptr_t)reference) + int_at(vm->mirror_class));
        if (java_class_is(&prober, class, name))
            found = class;
    }
    jni_delete_local(env, reference);
    return found;
}

void java_frozen_learn(jni_env *env, java_class_finder *find_class) {
    if (vm->version < JAVA_FIRST_WITH_VIRTUAL_THREADS || vm->class_fields == ABSENT || vm->mirror_class == ABSENT)
        return;
    uintptr_t continuation = class_named(env, find_class, "jdk/internal/vm/Continuation");
    uintptr_t chunk = class_named(env, find_class, "jdk/internal/vm/StackChunk");
    fields.tail = java_field_offset(continuation, "tail");
    fields.mounted = java_field_offset(continuation, "mounted");
    fields.done = java_field_offset(continuation, "done");
    fields.parent = java_field_offset(chunk, "parent");
    fields.size = java_field_offset(chunk, "size");
    fields.sp = java_field_offset(chunk, "sp");
    fields.bottom = java_field_offset(chunk, "bottom");
    fields.argsize = java_field_offset(chunk, "argsize");
    fields.owner = java_added_field_offset(chunk, 0);
    fields.flags = java_added_field_offset(chunk, 1);
    fields.words = (uint32_t)peek_int(&(struct prober){0}, chunk + vm->instance_bytes) & -WORD;
    fields.known = fields.tail && fields.parent && fields.size && fields.sp && (fields.bottom || fields.argsize) &&
                   fields.owner && fields.flags && fields.words && java_references_learn();
    continuation_class = continuation;
}

uintptr_t java_continuation_class(void) {
    return continuation_class;
}

bool java_frozen_is_readable(void) {
    return fields.known && fields.mounted && fields.done;
}

/* ---- Frames. They are as on a stack, but their pointers into it have become distances in words. ---- */

struct frozen_frame {
    uintptr_t link; /* where its callee's frame ends: the return address and the saved FP are just below */
    uintptr_t sp;   /* a compiled frame's own, before the interpreter extended it */
    bool is_past_end;
    bool is_top; /* of a thread that waits, which the VM may have taken off its carrier in any call to itself */
};

static uintptr_t at_distance(struct prober *prober, uintptr_t base, uintptr_t slot) {
    return base + peek_word(prober, slot) * WORD;
}

static bool step(struct java_reader *reader, struct stack *stack, struct frozen_frame *frame, uintptr_t end) {
    struct prober *prober = &reader->prober;
    uintptr_t pc = peek_word(prober, frame->link - WORD);
    struct java_blob blob;
    if (!java_blob_at(prober, pc, &blob))
        return false;
    if (blob.kind == BLOB_STUB) {
        bool is_way_into_vm = frame->is_top && blob.frame_bytes;
        *frame = (struct frozen_frame){.link = frame->sp + blob.frame_bytes, .sp = frame->sp + blob.frame_bytes};
        return is_way_into_vm;
    }
    if (blob.kind == BLOB_INTERPRETER) {
        uintptr_t fp = at_distance(prober, frame->link - 2 * WORD, frame->link - 2 * WORD);
        uint64_t method = java_interpreted_frame(reader, peek_word(prober, fp - JAVA_SLOT_METHOD * WORD),
                                                 peek_word(prober, fp - JAVA_SLOT_BCP * WORD), 0);
        *frame = (struct frozen_frame){fp + 2 * WORD, at_distance(prober, fp, fp - JAVA_SLOT_CALLER_SP * WORD),
                                       at_distance(prober, fp, fp - JAVA_SLOT_LOCALS * WORD) + WORD >= end, false};
        return method && stack_add(stack, method);
    }
    struct java_scope scope;
    if (!java_scope_at(reader, &blob, java_original_pc(prober, &blob, pc, frame->sp), SITE_CALL, &scope))
        return false;
    uintptr_t sp = frame->sp + blob.frame_bytes;
    *frame = (struct frozen_frame){sp, sp, sp + LINK_BYTES >= end, false};
    return java_add_scopes(reader, &blob, scope, stack);
}

/* The part of a chunk that holds frames. */
struct span {
    uintptr_t sp, end;
};

static struct span span_of(struct prober *prober, uintptr_t chunk) {
    int32_t bottom = fields.bottom ? peek_int(prober, chunk + fields.bottom)
                                   : peek_int(prober, chunk + fields.size) - peek_int(prober, chunk + fields.argsize);
    uintptr_t words = chunk + fields.words;
    return (struct span){words + peek_int(prober, chunk + fields.sp) * WORD, words + bottom * WORD};
}

/* Stops at a frame that reaches beyond `limit`. */
static bool add_span(struct java_reader *reader, struct stack *stack, struct span span, uintptr_t limit, bool is_top) {
    for (struct frozen_frame frame = {span.sp, span.sp, span.sp >= span.end, is_top}; !frame.is_past_end;) {
        unsigned before = stack->depth;
        bool has_stepped = step(reader, stack, &frame, span.end);
        if (frame.link > limit)
            stack->depth = before;
        if (!has_stepped || frame.link > limit)
            return false;
    }
    return true;
}

static bool reaches_entry(const struct java_reader *reader, const struct stack *stack) {
    return stack->depth &&
           java_frame_begins(reader->segment, stack->frames[stack->depth - 1], "jdk.internal.vm.Continuation.enter");
}

/* ---- A thread on a carrier, which is stopped while we read ---- */

/* An old copy of its own chunk will do, as a thread mends the reference before it changes the chunk. Another's chunk
 * that has taken the old place will not. */
static bool is_chunk_of(struct prober *prober, struct java_reference chunk, uintptr_t continuation) {
    const uintptr_t below_colours = (UINT64_C(1) << 42) - 1; /* of the older ZGC */
    return !chunk.may_have_moved || (java_reference_in(prober, chunk.object, fields.owner).object & below_colours) ==
                                        (continuation & below_colours);
}

/* The collector brings the entry's reference up to date before the thread goes on. The one in the carrier's Thread
 * object may lead to an old copy, whose frames have since been thawed. */
static uintptr_t running_continuation(struct prober *prober, uintptr_t record, uintptr_t barrier, uintptr_t sp) {
    enum { ENTRY_CONTINUATION = 2 * WORD, MAX_ARGUMENT_BYTES = 4096 };
    uintptr_t offset = java_barrier_entry_offset(prober, barrier);
    if (!offset)
        return 0;
    uintptr_t entry = peek_word(prober, record + offset);
    return entry - sp < MAX_ARGUMENT_BYTES ? peek_word(prober, entry + ENTRY_CONTINUATION) : 0;
}

/* A thread that leaves its carrier copies its thawed frames to a chunk, and for a moment they are in both places. The
 * VM moves the anchor above them while it copies. After that the chunk is flagged, or else begins with a yield. */
static bool is_copying_frames(uintptr_t record, uintptr_t sp) {
    return word_at(record + vm->thread_anchor + vm->anchor_sp) >= sp;
}

static bool was_taken_off_carrier(struct prober *prober, uintptr_t chunk) {
    enum { PREEMPTED = 1 << 6 };
    uint8_t flags = 0;
    return memory_read(prober, chunk + fields.flags, &flags, sizeof flags) && flags & PREEMPTED;
}

static bool add_chunks(struct java_reader *reader, struct stack *stack, uintptr_t continuation) {
    struct prober *prober = &reader->prober;
    struct java_reference chunk = java_reference_in(prober, continuation, fields.tail);
    if (was_taken_off_carrier(prober, chunk.object))
        return false;
    for (unsigned count = 0; chunk.object; count++) {
        if (count == MAX_CHUNKS || !is_chunk_of(prober, chunk, continuation) ||
            !add_span(reader, stack, span_of(prober, chunk.object), UINTPTR_MAX, false))
            return false;
        chunk = java_reference_in(prober, chunk.object, fields.parent);
    }
    return true;
}

bool java_add_frozen(struct java_reader *reader, struct stack *stack, struct thread *thread, uintptr_t barrier,
                     uintptr_t sp) {
    uintptr_t record = fields.known ? java_thread_of(&reader->prober, thread) : 0;
    if (!record || is_copying_frames(record, sp))
        return false;
    uintptr_t continuation = running_continuation(&reader->prober, record, barrier, sp);
    unsigned first = stack->depth;
    bool added_all = continuation && add_chunks(reader, stack, continuation);
    if (stack->depth == first)
        return false;
    if (java_frame_begins(reader->segment, stack->frames[first], "jdk.internal.vm.Continuation.yield")) {
        stack->depth = first;
        return false;
    }
    return added_all && reaches_entry(reader, stack);
}

/* ---- A thread on no carrier, which may go on at any moment. So its frames are copied, and the copy is read. ---- */

struct copy {
    unsigned count;
    struct piece {
        struct span source;
        size_t start, size; /* in `bytes`. It begins with the link below the top frame, and may be cut short */
    } pieces[MAX_CHUNKS];
    _Alignas(WORD) char bytes[MAX_COPY_BYTES];
};
LARGE_TABLE(struct copy, copy, 1);

enum pass { TAKE, COMPARE };

/* False if the frames cannot be read, or are no longer those that were taken. */
static bool pass_over_chunks(struct prober *prober, uintptr_t continuation, enum pass pass) {
    unsigned count = 0;
    size_t used = 0;
    uintptr_t chunk = java_follow(prober, continuation, fields.tail);
    for (; chunk && count < MAX_CHUNKS && used < MAX_COPY_BYTES; chunk = java_follow(prober, chunk, fields.parent)) {
        struct span span = span_of(prober, chunk);
        size_t size = span.sp < span.end ? MIN(span.end - span.sp + LINK_BYTES, MAX_COPY_BYTES - used) : 0;
        struct piece piece = {span, used, size};
        const void *frames = (const void *)(span.sp - LINK_BYTES);
        if (!memory_readable(prober, (uintptr_t)frames, size))
            return false;
        if (pass == TAKE) {
            copy->pieces[count] = piece;
            memcpy(copy->bytes + used, frames, size);
        } else if (memcmp(&copy->pieces[count], &piece, sizeof piece) != 0 ||
                   memcmp(copy->bytes + used, frames, size) != 0) {
            return false;
        }
        count++;
        used += size;
    }
    if (pass == TAKE)
        copy->count = count;
    return count == copy->count;
}

static bool is_set(struct prober *prober, uintptr_t object, uint32_t field) {
    bool value = false;
    atomic_thread_fence(memory_order_acquire);
    return memory_read(prober, object + field, &value, sizeof value) && value;
}

static bool is_waiting(struct prober *prober, uintptr_t continuation) {
    return !is_set(prober, continuation, fields.mounted) && !is_set(prober, continuation, fields.done);
}

/* A concurrent collector changes the references in a chunk, so a difference is worth another try. */
static bool take_copy(struct prober *prober, uintptr_t continuation) {
    enum { TRIES = 3 };
    for (unsigned try = 0; try < TRIES; try++)
        if (pass_over_chunks(prober, continuation, TAKE) && is_waiting(prober, continuation) &&
            pass_over_chunks(prober, continuation, COMPARE) && is_waiting(prober, continuation))
            return true;
    return false;
}

static bool add_copy(struct java_reader *reader, struct stack *stack) {
    for (const struct piece *piece = copy->pieces; piece < copy->pieces + copy->count; piece++) {
        if (!piece->size)
            continue;
        uintptr_t start = (uintptr_t)copy->bytes + piece->start, sp = start + LINK_BYTES;
        struct span span = {sp, sp + (piece->source.end - piece->source.sp)};
        /* The last frame's own link is left out of a chunk. */
        uintptr_t limit = start + piece->size < span.end ? start + piece->size : span.end + LINK_BYTES;
        if (!add_span(reader, stack, span, limit, !stack->depth))
            return false;
    }
    return reaches_entry(reader, stack);
}

enum java_unmounted java_add_unmounted(struct java_reader *reader, struct stack *stack, uintptr_t continuation) {
    if (!is_waiting(&reader->prober, continuation))
        return NOT_UNMOUNTED;
    if (!take_copy(&reader->prober, continuation))
        return UNMOUNTED_IN_PART;
    if (!copy->count)
        return UNMOUNTED_BEFORE_START;
    return add_copy(reader, stack) ? UNMOUNTED_WHOLE : UNMOUNTED_IN_PART;
}
