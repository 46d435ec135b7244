#include "agent/runtimes/java/code.h"

#include "agent/arch/java_frames.h"
#include "agent/runtimes/java/stream.h"
#include "agent/unwind/unwind.h"

enum { MAX_HEAPS = 4, FREE_SEGMENT = 0xff, MAX_HOPS = 4096, HEADER_BYTES = 512, MAX_FRAME_WORDS = 1 << 17 };

static const struct java_layout *const vm = &java_layout;

static struct heap {
    uintptr_t address, low, limit, map;
    unsigned shift;
} heaps[MAX_HEAPS];
static _Atomic unsigned heap_count;

/* Threads that race here write the same values. */
static void learn_heaps(void) {
    uintptr_t list = vm->only_heap, count = 1, low = UINTPTR_MAX, high = 0;
    if (list == ABSENT) {
        list = word_at(word_at(vm->heaps) + vm->array_data);
        count = (unsigned)int_at(word_at(vm->heaps) + vm->array_length);
    }
    count = count < MAX_HEAPS ? count : MAX_HEAPS;
    for (unsigned i = 0; i < count; i++) {
        uintptr_t heap = word_at(list + i * sizeof list), memory = heap + vm->heap_memory;
        heaps[i] = (struct heap){heap, word_at(memory + vm->space_low), word_at(memory + vm->space_limit),
                                 word_at(heap + vm->heap_map + vm->space_low), int_at(heap + vm->heap_shift)};
        low = heaps[i].low < low ? heaps[i].low : low;
        high = heaps[i].limit > high ? heaps[i].limit : high;
    }
    unwind_stop_in(low, high);
    heap_count = count;
}

bool java_code_ready(void) {
    /* The call stub is among the first things that go into the finished cache. */
    if (UNLIKELY(!heap_count) && word_at(vm->call_stub_return))
        learn_heaps();
    return heap_count;
}

static const struct heap *heap_of(uintptr_t pc) {
    for (const struct heap *heap = heaps, *end = heaps + heap_count; heap < end; heap++)
        if (pc >= heap->low && pc < heap->limit)
            return heap;
    return NULL;
}

bool java_code_holds(uintptr_t pc) {
    return heap_of(pc);
}

/* Each byte of a heap's map says how many segments to go back, towards the start of the block. */
static uintptr_t block_of(const struct heap *heap, uintptr_t pc) {
    uintptr_t segment = (pc - heap->low) >> heap->shift;
    if (heap->map + segment >= word_at(heap->address + vm->heap_map + vm->space_high))
        return 0;
    for (unsigned hops = 0; hops < MAX_HOPS; hops++) {
        uint8_t back = *(const volatile uint8_t *)(heap->map + segment);
        if (back == 0)
            return heap->low + (segment << heap->shift);
        if (back == FREE_SEGMENT || back > segment)
            break;
        segment -= back;
    }
    return 0;
}

static enum blob_kind kind_of(struct prober *prober, uintptr_t name) {
    static const char *const names[BLOB_STUB] = {"nmethod", "native nmethod", "Interpreter"};
    static _Atomic uintptr_t seen[BLOB_STUB]; /* these are literals in the VM */
    for (enum blob_kind kind = 0; kind < BLOB_STUB; kind++)
        if (name == atomic_load_explicit(&seen[kind], memory_order_relaxed))
            return kind;
    size_t length = memory_string_length(prober, name, sizeof "native nmethod");
    for (enum blob_kind kind = 0; kind < BLOB_STUB; kind++) {
        if (length == strlen(names[kind]) && memcmp((const char *)name, names[kind], length) == 0) {
            seen[kind] = name;
            return kind;
        }
    }
    return BLOB_STUB;
}

bool java_blob_at(struct prober *prober, uintptr_t pc, struct java_blob *blob) {
    const struct heap *heap = heap_of(pc);
    if (!heap)
        return false;
    uintptr_t committed = word_at(heap->address + vm->heap_memory + vm->space_high);
    uintptr_t block = pc < committed ? block_of(heap, pc) : 0, start = block + vm->block_bytes;
    if (!block)
        return false;
    bool is_readable = start + HEADER_BYTES <= committed || memory_readable(prober, block, HEADER_BYTES);
    if (!is_readable || !*(const volatile bool *)(block + vm->block_used))
        return false;
    blob->start = start;
    blob->end = start + (uint32_t)int_at(start + vm->blob_size);
    blob->name = word_at(start + vm->blob_name);
    blob->code = vm->code_begin != ABSENT ? word_at(start + vm->code_begin) : start + int_at(start + vm->code_offset);
    if (!blob->name || blob->code < start || pc < blob->code || pc > blob->end || blob->end > committed)
        return false;
    int32_t prologue = vm->immutable_data != ABSENT ? *(const volatile int16_t *)(start + vm->frame_complete)
                                                    : int_at(start + vm->frame_complete);
    uint32_t words = (uint32_t)int_at(start + vm->frame_size);
    blob->frame_complete = blob->code + (prologue > 0 ? (uint32_t)prologue : 0);
    blob->frame_bytes = words < MAX_FRAME_WORDS ? words * sizeof(uintptr_t) : 0;
    blob->kind = kind_of(prober, blob->name);
    return true;
}

/* ---- A compiled method's debug data. Java 23 moved most of it out of the code cache, and 25 the rest. ---- */

static uintptr_t debug_part(const struct java_blob *blob, uintptr_t offset_field) {
    uintptr_t base = vm->immutable_data != ABSENT ? word_at(blob->start + vm->immutable_data) : blob->start;
    return base + (uint32_t)int_at(blob->start + offset_field);
}

static uintptr_t scopes_of(const struct java_blob *blob) {
    return vm->scopes_begin != ABSENT ? word_at(blob->start + vm->scopes_begin) : debug_part(blob, vm->scopes_offset);
}

static uintptr_t methods_of(const struct java_blob *blob) {
    if (vm->mutable_data != ABSENT)
        return word_at(blob->start + vm->mutable_data) + (uint32_t)int_at(blob->start + vm->relocation_size);
    if (vm->immutable_data == ABSENT)
        return debug_part(blob, vm->metadata_offset);
    return blob->start + (uint32_t)int_at(blob->start + vm->data_offset) +
           *(const volatile uint16_t *)(blob->start + vm->metadata_offset);
}

/* What the compiler recorded of the instructions that lead up to `end`. */
struct site {
    uintptr_t end;
    uint32_t scope; /* 0 for none */
};

static struct site first_site_after(struct prober *prober, const struct java_blob *blob, uintptr_t pc) {
    uintptr_t sites = debug_part(blob, vm->sites_offset);
    uintptr_t end = debug_part(blob, vm->immutable_data != ABSENT ? vm->scopes_offset : vm->dependencies_offset);
    size_t count = end > sites ? (end - sites) / vm->site_bytes : 0, low = 0;
    int32_t offset = (int32_t)(pc - blob->code);
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (peek_int(prober, sites + middle * vm->site_bytes + vm->site_pc) <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == count)
        return (struct site){0};
    uintptr_t site = sites + low * vm->site_bytes;
    return (struct site){blob->code + peek_int(prober, site + vm->site_pc), peek_int(prober, site + vm->site_scope)};
}

/* Epilogues and jumps have no site of their own. The next in memory is then another block's, and may name inlined
 * methods that are not running. */
static uint32_t scope_of_instruction(struct prober *prober, const struct java_blob *blob, uintptr_t pc) {
    enum { MAX_JUMPS = 4 };
    for (unsigned jumps = 0; jumps <= MAX_JUMPS && pc >= blob->code && pc < blob->end; jumps++) {
        struct site site = first_site_after(prober, blob, pc);
        enum java_flow flow = java_flow_until(prober, pc, site.end, &pc);
        if (flow != JAVA_JUMPS)
            return flow == JAVA_FLOWS_ON ? site.scope : 0;
    }
    return 0;
}

/* Its offset among the method's scopes; 0 if there is none. */
static uint32_t find_scope(struct prober *prober, const struct java_blob *blob, uintptr_t pc, enum site_match match) {
    switch (match) {
    case SITE_CALL: {
        struct site site = first_site_after(prober, blob, pc - 1);
        return site.end == pc ? site.scope : 0;
    }
    case SITE_IN_CALL:
        return first_site_after(prober, blob, pc).scope;
    case SITE_INTERRUPTED:
        return scope_of_instruction(prober, blob, pc);
    default:
        return 0;
    }
}

static bool decode_scope(struct java_reader *reader, const struct java_blob *blob, uint32_t offset,
                         struct java_scope *scope) {
    struct java_stream stream = {&reader->prober, scopes_of(blob) + offset, false};
    uint32_t outer = stream_unsigned(&stream), index = stream_unsigned(&stream);
    uint32_t bci_plus_one = stream_unsigned(&stream);
    if (stream.failed || !index || outer >= offset)
        return false;
    uintptr_t method = peek_word(&reader->prober, methods_of(blob) + (index - 1) * sizeof method);
    *scope = (struct java_scope){java_method_frame(reader, method, bci_plus_one ? bci_plus_one - 1 : 0), outer};
    return scope->frame;
}

/* No two compilations have one id, so code that takes another's place is not mistaken for it. */
static uint64_t key_for(const struct java_reader *reader, const struct java_blob *blob, unsigned question,
                        uint32_t offset) {
    uint64_t compilation = (uint32_t)int_at(blob->start + vm->compile_id);
    return java_mix(reader->salt ^ blob->start, compilation << 32 | offset << 3 | question);
}

bool java_scope_at(struct java_reader *reader, const struct java_blob *blob, uintptr_t pc, enum site_match match,
                   struct java_scope *scope) {
    if (blob->kind == BLOB_NATIVE_METHOD)
        match = SITE_ENTRY;
    uint32_t offset = match == SITE_ENTRY ? 0 : (uint32_t)(pc - blob->code);
    uint64_t key = key_for(reader, blob, match, offset);
    if (java_recall(key, &scope->frame, &scope->outer))
        return true;
    uint32_t place = find_scope(&reader->prober, blob, pc, match);
    if (!place && match != SITE_CALL)
        *scope = (struct java_scope){java_method_frame(reader, word_at(blob->start + vm->method), 0), 0};
    else if (!place || !decode_scope(reader, blob, place, scope))
        return false;
    java_remember(key, scope->frame, scope->outer);
    return scope->frame;
}

static bool go_outward(struct java_reader *reader, const struct java_blob *blob, struct java_scope *scope) {
    enum { BY_SCOPE = SITE_ENTRY + 1 };
    uint64_t key = key_for(reader, blob, BY_SCOPE, scope->outer);
    if (java_recall(key, &scope->frame, &scope->outer))
        return true;
    if (!decode_scope(reader, blob, scope->outer, scope))
        return false;
    java_remember(key, scope->frame, scope->outer);
    return true;
}

bool java_add_scopes(struct java_reader *reader, const struct java_blob *blob, struct java_scope scope,
                     struct stack *stack) {
    while (stack_add(stack, scope.frame)) {
        if (!scope.outer)
            return true;
        if (!go_outward(reader, blob, &scope))
            break;
    }
    return false;
}

uintptr_t java_original_pc(struct prober *prober, const struct java_blob *blob, uintptr_t pc, uintptr_t sp) {
    if (blob->kind != BLOB_METHOD || pc < blob->start + int_at(blob->start + vm->stub_offset))
        return pc;
    uintptr_t original = peek_word(prober, sp + int_at(blob->start + vm->original_pc));
    return original >= blob->code && original < blob->end ? original : pc;
}
