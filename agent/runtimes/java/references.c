#include "agent/runtimes/java/references.h"

#include "agent/runtimes/java/zgc.h"

static const struct java_layout *const vm = &java_layout;

static struct {
    bool has_narrow_references, has_narrow_classes, has_compact_headers;
    bool is_z, is_shenandoah;
} heap;

bool java_references_learn(void) {
    heap.has_narrow_references = java_flag_is_set("UseCompressedOops");
    heap.has_narrow_classes = java_flag_is_set("UseCompressedClassPointers");
    heap.has_compact_headers = java_flag_is_set("UseCompactObjectHeaders");
    heap.is_shenandoah = java_flag_is_set("UseShenandoahGC");
    heap.is_z = java_flag_is_set("UseZGC");
    return heap.is_z ? java_z_learn() : vm->reference_base != ABSENT && vm->reference_shift != ABSENT;
}

static uintptr_t widen(uint32_t narrow, uintptr_t base, uintptr_t shift) {
    return narrow ? word_at(base) + ((uintptr_t)narrow << int_at(shift)) : 0;
}

struct java_reference java_reference_in(struct prober *prober, uintptr_t object, uint32_t field) {
    if (heap.has_narrow_references)
        return (struct java_reference){widen(peek_int(prober, object + field), vm->reference_base, vm->reference_shift),
                                       false};
    uintptr_t word = peek_word(prober, object + field);
    return heap.is_z ? (struct java_reference){java_z_address(word), java_z_is_stale(word)}
                     : (struct java_reference){word, false};
}

bool java_heap_is_readable(void) {
    const uintptr_t needed[] = {vm->collected_heap, vm->is_pausing,   vm->collections,  vm->class_base,
                                vm->class_shift,    vm->class_mirror, vm->class_loader, vm->loader_classes,
                                vm->next_class,     vm->thread_object};
    for (size_t i = 0; i < LENGTH_OF(needed); i++)
        if (needed[i] == ABSENT)
            return false;
    return !heap.is_z || java_z_find_forwarding();
}

/* A collection is counted during its pause, so the flag must be read first to tell that none has begun, and last to
 * tell that the one counted is over. */
uint64_t java_heap_era(void) {
    uintptr_t collector = word_at(vm->collected_heap);
    const volatile bool *is_pausing = (const volatile bool *)(collector + vm->is_pausing);
    atomic_thread_fence(memory_order_acquire);
    if (*is_pausing)
        return JAVA_IN_PAUSE;
    uint64_t era = (uint32_t)int_at(collector + vm->collections) | (heap.is_z ? java_z_phase() << 32 : 0);
    return *is_pausing ? JAVA_IN_PAUSE : era;
}

/* Shenandoah leaves the new address in the old copy's header, and keeps that copy while references lead to it. */
static uintptr_t newest_copy(struct prober *prober, uintptr_t object) {
    enum { FORWARDED = 3 };
    uintptr_t header = heap.is_shenandoah ? peek_word(prober, object) : 0;
    return (header & FORWARDED) == FORWARDED && header != FORWARDED ? header - FORWARDED : object;
}

static uintptr_t follow_word(struct prober *prober, uintptr_t address) {
    uintptr_t word = peek_word(prober, address);
    return heap.is_z ? java_z_follow(prober, word) : newest_copy(prober, word);
}

uintptr_t java_follow_slot(struct prober *prober, uintptr_t slot) {
    if (!heap.has_narrow_references)
        return follow_word(prober, slot);
    return newest_copy(prober, widen(peek_int(prober, slot), vm->reference_base, vm->reference_shift));
}

uintptr_t java_follow(struct prober *prober, uintptr_t object, uint32_t field) {
    return object && field ? java_follow_slot(prober, object + field) : 0;
}

uintptr_t java_follow_handle(struct prober *prober, uintptr_t handle) {
    return follow_word(prober, peek_word(prober, handle));
}

uintptr_t java_class_of(struct prober *prober, uintptr_t object) {
    enum { COMPACT_CLASS_SHIFT = 42 };
    if (heap.has_compact_headers)
        return widen(peek_word(prober, newest_copy(prober, object)) >> COMPACT_CLASS_SHIFT, vm->class_base,
                     vm->class_shift);
    if (heap.has_narrow_classes)
        return widen(peek_int(prober, object + WORD), vm->class_base, vm->class_shift);
    return peek_word(prober, object + WORD);
}

struct java_array java_array_at(struct prober *prober, uintptr_t object) {
    enum { OF_REFERENCES = 0x80 };
    union {
        struct {
            uint8_t element_shift, element_type, header_bytes, tag;
        };
        int32_t whole;
    } shape = {.whole = peek_int(prober, java_class_of(prober, object) + vm->instance_bytes)};
    if (shape.tag != OF_REFERENCES)
        return (struct java_array){0};
    size_t class_bytes = heap.has_narrow_classes ? sizeof(uint32_t) : WORD;
    int32_t length = peek_int(prober, object + WORD + (heap.has_compact_headers ? 0 : class_bytes));
    return (struct java_array){object, length > 0 ? length : 0, shape.header_bytes,
                               heap.has_narrow_references ? sizeof(uint32_t) : WORD};
}
