#include "agent/runtimes/java/frozen.h"

#include "agent/arch/java_frames.h"
#include "agent/runtimes/java/code.h"
#include "agent/runtimes/java/stream.h"
#include "agent/runtimes/java/threads.h"

enum { MAX_FIELDS = 256, MAX_CHUNKS = 256, FIRST_WITH_VIRTUAL_THREADS = 21 };

static const struct java_layout *const vm = &java_layout;

/* Offsets in Java objects. A chunk says where its frames end by `bottom` or, in early builds, by `argsize`. */
static struct {
    uint32_t tail, parent, size, sp, bottom, argsize, owner, flags, words;
    _Atomic bool known;
} fields;

static struct {
    bool are_compressed, are_shifted;
    uintptr_t stale_colours; /* the address of ZGC's mask of them; 0 under another collector */
} references;

/* ---- Finding the fields. JNI would initialise their classes to tell us. ---- */

static bool symbol_is(struct prober *prober, uintptr_t symbol, const char *text) {
    size_t length = strlen(text);
    return peek_short(prober, symbol + vm->symbol_length) == length &&
           memory_readable(prober, symbol + vm->symbol_text, length) &&
           memcmp((const void *)(symbol + vm->symbol_text), text, length) == 0;
}

static uintptr_t class_named(jni_env *env, java_class_finder *find_class, const char *name) {
    enum { TRIES = 3 }; /* the collector may be moving the Class object */
    void *reference = find_class(env, name);
    if (!reference)
        return 0;
    uintptr_t found = 0;
    for (unsigned try = 0; !found && try < TRIES; try++) {
        struct prober prober = {0};
        uintptr_t class = peek_word(&prober, peek_word(&prober, (uintptr_t)reference) + int_at(vm->mirror_class));
        if (symbol_is(&prober, peek_word(&prober, class + vm->class_name), name))
            found = class;
    }
    jni_delete_local(env, reference);
    return found;
}

/* A class's list of fields: those that it declares, and then those that the VM has added. */
struct field_list {
    struct java_stream stream;
    uint32_t declared, added;
};

struct field {
    uint32_t name, offset;
};

static struct field_list fields_of(struct prober *prober, uintptr_t class) {
    struct field_list list = {.stream = {prober, peek_word(prober, class + vm->class_fields) + sizeof(int32_t), false}};
    list.declared = stream_unsigned(&list.stream);
    list.added = stream_unsigned(&list.stream);
    if (list.declared > MAX_FIELDS)
        list.declared = list.added = 0;
    return list;
}

static struct field next_field(struct field_list *list) {
    enum { OPTIONAL_ITEMS = 1 << 0 | 1 << 2 | 1 << 4 }; /* initial value, generic signature, contention group */
    enum { NAME, SIGNATURE, OFFSET, ACCESS, FLAGS, ITEMS };
    uint32_t items[ITEMS];
    for (unsigned i = 0; i < ITEMS; i++)
        items[i] = stream_unsigned(&list->stream);
    for (int left = __builtin_popcount(items[FLAGS] & OPTIONAL_ITEMS); left; left--)
        stream_unsigned(&list->stream);
    return list->stream.failed ? (struct field){0} : (struct field){items[NAME], items[OFFSET]};
}

static uint32_t field_offset(uintptr_t class, const char *name) {
    struct prober prober = {0};
    struct field_list list = fields_of(&prober, class);
    uintptr_t symbols = peek_word(&prober, class + vm->class_pool) + vm->pool_bytes;
    for (uint32_t i = 0; i < list.declared; i++) {
        struct field field = next_field(&list);
        if (symbol_is(&prober, peek_word(&prober, symbols + field.name * WORD), name))
            return field.offset;
    }
    return 0;
}

/* These have no name in the class, so they go by their order. */
static uint32_t added_field_offset(uintptr_t class, uint32_t index) {
    struct prober prober = {0};
    struct field_list list = fields_of(&prober, class);
    if (index >= list.added)
        return 0;
    for (uint32_t i = 0; i < list.declared + index; i++)
        next_field(&list);
    return next_field(&list).offset;
}

static bool learn_references(void) {
    references.are_compressed = java_flag_is_set("UseCompressedOops");
    if (!java_flag_is_set("UseZGC"))
        return vm->reference_base != ABSENT && vm->reference_shift != ABSENT;
    bool is_generational = vm->version >= 24 || java_flag_is_set("ZGenerational");
    uintptr_t globals = is_generational ? vm->z_globals : vm->old_z_globals;
    uintptr_t mask = is_generational ? vm->z_stale_colours : vm->old_z_stale_colours;
    if (globals == ABSENT || mask == ABSENT)
        return false;
    references.are_shifted = is_generational;
    references.stale_colours = word_at(word_at(globals) + mask);
    return true;
}

void java_frozen_learn(jni_env *env, java_class_finder *find_class) {
    if (vm->version < FIRST_WITH_VIRTUAL_THREADS || vm->class_fields == ABSENT || vm->mirror_class == ABSENT ||
        !learn_references())
        return;
    uintptr_t chunk = class_named(env, find_class, "jdk/internal/vm/StackChunk");
    fields.tail = field_offset(class_named(env, find_class, "jdk/internal/vm/Continuation"), "tail");
    fields.parent = field_offset(chunk, "parent");
    fields.size = field_offset(chunk, "size");
    fields.sp = field_offset(chunk, "sp");
    fields.bottom = field_offset(chunk, "bottom");
    fields.argsize = field_offset(chunk, "argsize");
    fields.owner = added_field_offset(chunk, 0);
    fields.flags = added_field_offset(chunk, 1);
    fields.words = (uint32_t)peek_int(&(struct prober){0}, chunk + vm->instance_bytes) & -WORD;
    fields.known = fields.tail && fields.parent && fields.size && fields.sp && (fields.bottom || fields.argsize) &&
                   fields.owner && fields.flags && fields.words;
}

/* ---- References ---- */

/* ZGC moves objects while the app runs, frees their old places, and mends a reference only when it is next used. */
struct reference {
    uintptr_t object;
    bool may_have_moved;
};

static struct reference reference_in(struct prober *prober, uintptr_t object, uint32_t field) {
    if (references.are_compressed) {
        uintptr_t narrow = (uint32_t)peek_int(prober, object + field);
        return (struct reference){narrow ? word_at(vm->reference_base) + (narrow << int_at(vm->reference_shift)) : 0,
                                  false};
    }
    uintptr_t word = peek_word(prober, object + field);
    return (struct reference){references.are_shifted ? java_without_colour(word) : word,
                              references.stale_colours && word & word_at(references.stale_colours)};
}

/* An old copy of its own chunk will do, as a thread mends the reference before it changes the chunk. Another's chunk
 * that has taken the old place will not. */
static bool is_chunk_of(struct prober *prober, struct reference chunk, uintptr_t continuation) {
    const uintptr_t below_colours = (UINT64_C(1) << 42) - 1; /* of the older ZGC */
    return !chunk.may_have_moved ||
           (reference_in(prober, chunk.object, fields.owner).object & below_colours) == (continuation & below_colours);
}

/* ---- Frames. They are as on a stack, but their pointers into it have become distances in words. ---- */

struct frozen_frame {
    uintptr_t link; /* where its callee's frame ends: the return address and the saved FP are just below */
    uintptr_t sp;   /* a compiled frame's own, before the interpreter extended it */
    bool is_past_end;
};

static uintptr_t at_distance(struct prober *prober, uintptr_t base, uintptr_t slot) {
    return base + peek_word(prober, slot) * WORD;
}

static bool step(struct java_reader *reader, struct stack *stack, struct frozen_frame *frame, uintptr_t end) {
    struct prober *prober = &reader->prober;
    uintptr_t pc = peek_word(prober, frame->link - WORD);
    struct java_blob blob;
    if (!java_blob_at(prober, pc, &blob) || blob.kind == BLOB_STUB)
        return false;
    if (blob.kind == BLOB_INTERPRETER) {
        uintptr_t fp = at_distance(prober, frame->link - 2 * WORD, frame->link - 2 * WORD);
        uint64_t method = java_interpreted_frame(reader, peek_word(prober, fp - JAVA_SLOT_METHOD * WORD),
                                                 peek_word(prober, fp - JAVA_SLOT_BCP * WORD), 0);
        *frame = (struct frozen_frame){fp + 2 * WORD, at_distance(prober, fp, fp - JAVA_SLOT_CALLER_SP * WORD),
                                       at_distance(prober, fp, fp - JAVA_SLOT_LOCALS * WORD) + WORD >= end};
        return method && stack_add(stack, method);
    }
    struct java_scope scope;
    if (!java_scope_at(reader, &blob, java_original_pc(prober, &blob, pc, frame->sp), SITE_CALL, &scope))
        return false;
    uintptr_t sp = frame->sp + blob.frame_bytes;
    *frame = (struct frozen_frame){sp, sp, sp + 2 * WORD >= end};
    return java_add_scopes(reader, &blob, scope, stack);
}

static bool add_chunk(struct java_reader *reader, struct stack *stack, uintptr_t chunk) {
    struct prober *prober = &reader->prober;
    int32_t bottom = fields.bottom ? peek_int(prober, chunk + fields.bottom)
                                   : peek_int(prober, chunk + fields.size) - peek_int(prober, chunk + fields.argsize);
    uintptr_t sp = chunk + fields.words + peek_int(prober, chunk + fields.sp) * WORD;
    uintptr_t end = chunk + fields.words + bottom * WORD;
    for (struct frozen_frame frame = {sp, sp, sp >= end}; !frame.is_past_end;)
        if (!step(reader, stack, &frame, end))
            return false;
    return true;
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
    struct reference chunk = reference_in(prober, continuation, fields.tail);
    if (was_taken_off_carrier(prober, chunk.object))
        return false;
    for (unsigned count = 0; chunk.object; count++) {
        if (count == MAX_CHUNKS || !is_chunk_of(prober, chunk, continuation) || !add_chunk(reader, stack, chunk.object))
            return false;
        chunk = reference_in(prober, chunk.object, fields.parent);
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
    return added_all &&
           java_frame_begins(reader->segment, stack->frames[stack->depth - 1], "jdk.internal.vm.Continuation.enter");
}
