/* The collector may move a chunk while it is read. What is read then fails the checks that every frame must pass. */
#include "agent/runtimes/java/frozen.h"

#include "agent/arch/java_frames.h"
#include "agent/runtimes/java/code.h"
#include "agent/runtimes/java/stream.h"
#include "agent/runtimes/java/threads.h"

enum { MAX_FIELDS = 256, MAX_CHUNKS = 256, FIRST_WITH_VIRTUAL_THREADS = 21 };

static const struct java_layout *const vm = &java_layout;

/* Offsets in Java objects. A chunk says where its frames end by `bottom` or, in early builds, by `argsize`. */
static struct {
    uint32_t continuation, tail, parent, size, sp, bottom, argsize, words;
    bool compressed, coloured;
    _Atomic bool known;
} fields;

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
    uintptr_t class = 0;
    for (unsigned try = 0; reference && !class && try < TRIES; try++) {
        struct prober prober = {0};
        class = peek_word(&prober, peek_word(&prober, (uintptr_t)reference) + int_at(vm->mirror_class));
        class = symbol_is(&prober, peek_word(&prober, class + vm->class_name), name) ? class : 0;
    }
    if (reference)
        jni_delete_local(env, reference);
    return class;
}

static uint32_t field_offset(uintptr_t class, const char *name) {
    enum { OPTIONAL_ITEMS = 1 << 0 | 1 << 2 | 1 << 4 }; /* initial value, generic signature, contention group */
    struct prober prober = {0};
    struct java_stream stream = {&prober, peek_word(&prober, class + vm->class_fields) + sizeof(int32_t), false};
    uintptr_t symbols = peek_word(&prober, class + vm->class_pool) + vm->pool_bytes;
    uint32_t count = stream_unsigned(&stream);
    stream_unsigned(&stream); /* counts the VM's own fields, which come last */
    for (uint32_t i = 0; i < count && i < MAX_FIELDS && !stream.failed; i++) {
        enum { NAME, SIGNATURE, OFFSET, ACCESS, FLAGS, ITEMS };
        uint32_t field[ITEMS];
        for (unsigned item = 0; item < ITEMS; item++)
            field[item] = stream_unsigned(&stream);
        if (symbol_is(&prober, peek_word(&prober, symbols + field[NAME] * WORD), name))
            return field[OFFSET];
        for (int left = __builtin_popcount(field[FLAGS] & OPTIONAL_ITEMS); left; left--)
            stream_unsigned(&stream);
    }
    return 0;
}

void java_frozen_learn(jni_env *env, java_class_finder *find_class) {
    if (vm->version < FIRST_WITH_VIRTUAL_THREADS || vm->class_fields == ABSENT || vm->mirror_class == ABSENT ||
        vm->thread_object == ABSENT || vm->reference_base == ABSENT || vm->reference_shift == ABSENT)
        return;
    uintptr_t chunk = class_named(env, find_class, "jdk/internal/vm/StackChunk");
    fields.continuation = field_offset(class_named(env, find_class, "java/lang/Thread"), "cont");
    fields.tail = field_offset(class_named(env, find_class, "jdk/internal/vm/Continuation"), "tail");
    fields.parent = field_offset(chunk, "parent");
    fields.size = field_offset(chunk, "size");
    fields.sp = field_offset(chunk, "sp");
    fields.bottom = field_offset(chunk, "bottom");
    fields.argsize = field_offset(chunk, "argsize");
    fields.words = (uint32_t)peek_int(&(struct prober){0}, chunk + vm->instance_bytes) & -WORD;
    fields.compressed = java_flag_is_set("UseCompressedOops");
    fields.coloured = java_flag_is_set("UseZGC") && (vm->version >= 24 || java_flag_is_set("ZGenerational"));
    fields.known = fields.continuation && fields.tail && fields.parent && fields.size && fields.sp && fields.words &&
                   (fields.bottom || fields.argsize);
}

/* ---- References ---- */

static uintptr_t without_colour(uintptr_t reference) {
    return fields.coloured ? java_without_colour(reference) : reference;
}

static uintptr_t object_in(struct prober *prober, uintptr_t object, uint32_t field) {
    if (!fields.compressed)
        return without_colour(peek_word(prober, object + field));
    uintptr_t narrow = (uint32_t)peek_int(prober, object + field);
    return narrow ? word_at(vm->reference_base) + (narrow << int_at(vm->reference_shift)) : 0;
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

bool java_add_frozen(struct java_reader *reader, struct stack *stack, struct thread *thread) {
    struct prober *prober = &reader->prober;
    uintptr_t record = fields.known ? java_thread_of(prober, thread) : 0;
    if (!record)
        return false;
    uintptr_t carrier = without_colour(peek_word(prober, peek_word(prober, record + vm->thread_object)));
    uintptr_t chunk = object_in(prober, object_in(prober, carrier, fields.continuation), fields.tail);
    unsigned first = stack->depth;
    bool added = true;
    for (unsigned count = 0; added && chunk && count < MAX_CHUNKS; count++) {
        added = add_chunk(reader, stack, chunk);
        chunk = object_in(prober, chunk, fields.parent);
    }
    /* It is just yielding, and the frames that are still on its stack have been frozen too. */
    if (stack->depth > first &&
        java_frame_begins(reader->segment, stack->frames[first], "jdk.internal.vm.Continuation.yield")) {
        stack->depth = first;
        return false;
    }
    return added && stack->depth &&
           java_frame_begins(reader->segment, stack->frames[stack->depth - 1], "jdk.internal.vm.Continuation.enter");
}
