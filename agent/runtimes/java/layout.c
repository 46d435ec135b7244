#include "agent/runtimes/java/layout.h"

#include "agent/core/link.h"

struct java_layout java_layout;

struct wanted {
    const char *type, *field; /* no field: the type's size */
    uintptr_t *into;
    bool needed; /* by some row: a field that has moved has a row for each place */
};

#define NEED(member, type, field)                                                                                      \
    { type, field, &java_layout.member, true }
#define MAYBE(member, type, field)                                                                                     \
    { type, field, &java_layout.member, false }

static const struct wanted wanted[] = {
    NEED(major_version, "Abstract_VM_Version", "_vm_major_version"),
    NEED(call_stub_return, "StubRoutines", "_call_stub_return_address"),
    NEED(flags, "JVMFlag", "flags"),
    NEED(flags, "Flag", "flags"),
    NEED(flag_count, "JVMFlag", "numFlags"),
    NEED(flag_count, "Flag", "numFlags"),
    NEED(flag_bytes, "JVMFlag", NULL),
    NEED(flag_bytes, "Flag", NULL),
    NEED(flag_name, "JVMFlag", "_name"),
    NEED(flag_name, "Flag", "_name"),
    NEED(flag_address, "JVMFlag", "_addr"),
    NEED(flag_address, "Flag", "_addr"),

    MAYBE(only_heap, "CodeCache", "_heap"),
    MAYBE(heaps, "CodeCache", "_heaps"),
    NEED(array_length, "GrowableArrayBase", "_len"),
    NEED(array_length, "GenericGrowableArray", "_len"),
    NEED(array_data, "GrowableArray<int>", "_data"),
    NEED(heap_memory, "CodeHeap", "_memory"),
    NEED(heap_map, "CodeHeap", "_segmap"),
    NEED(heap_shift, "CodeHeap", "_log2_segment_size"),
    NEED(space_low, "VirtualSpace", "_low"),
    NEED(space_high, "VirtualSpace", "_high"),
    NEED(space_limit, "VirtualSpace", "_high_boundary"),
    NEED(block_bytes, "HeapBlock", NULL),
    NEED(block_used, "HeapBlock::Header", "_used"),
    NEED(blob_name, "CodeBlob", "_name"),
    NEED(blob_size, "CodeBlob", "_size"),
    NEED(frame_size, "CodeBlob", "_frame_size"),
    NEED(frame_complete, "CodeBlob", "_frame_complete_offset"),
    MAYBE(code_begin, "CodeBlob", "_code_begin"),
    MAYBE(code_offset, "CodeBlob", "_code_offset"),
    NEED(data_offset, "CodeBlob", "_data_offset"),
    MAYBE(mutable_data, "CodeBlob", "_mutable_data"),
    MAYBE(relocation_size, "CodeBlob", "_relocation_size"),

    NEED(method, "nmethod", "_method"),
    NEED(method, "CompiledMethod", "_method"),
    NEED(compile_id, "nmethod", "_compile_id"),
    NEED(stub_offset, "nmethod", "_stub_offset"),
    NEED(original_pc, "nmethod", "_orig_pc_offset"),
    MAYBE(metadata_offset, "nmethod", "_metadata_offset"),
    MAYBE(immutable_data, "nmethod", "_immutable_data"),
    MAYBE(scopes_begin, "CompiledMethod", "_scopes_data_begin"),
    MAYBE(scopes_offset, "nmethod", "_scopes_data_offset"),
    NEED(sites_offset, "nmethod", "_scopes_pcs_offset"),
    MAYBE(dependencies_offset, "nmethod", "_dependencies_offset"),
    NEED(site_bytes, "PcDesc", NULL),
    NEED(site_pc, "PcDesc", "_pc_offset"),
    NEED(site_scope, "PcDesc", "_scope_decode_offset"),

    NEED(body, "Method", "_constMethod"),
    NEED(interpreter_entry, "Method", "_i2i_entry"),
    NEED(body_bytes, "ConstMethod", NULL),
    NEED(body_pool, "ConstMethod", "_constants"),
    NEED(body_flags, "ConstMethod", "_flags"),
    NEED(body_flags, "ConstMethod", "_flags._flags"),
    NEED(body_code_size, "ConstMethod", "_code_size"),
    NEED(body_name, "ConstMethod", "_name_index"),
    NEED(pool_bytes, "ConstantPool", NULL),
    NEED(pool_class, "ConstantPool", "_pool_holder"),
    MAYBE(pool_source, "ConstantPool", "_source_file_name_index"),
    NEED(class_name, "Klass", "_name"),
    MAYBE(class_source, "InstanceKlass", "_source_file_name_index"),
    NEED(symbol_length, "Symbol", "_length"),
    NEED(symbol_text, "Symbol", "_body"),

    NEED(thread_anchor, "JavaThread", "_anchor"),
    NEED(os_thread, "JavaThread", "_osthread"),
    NEED(os_thread, "Thread", "_osthread"),
    NEED(thread_id, "OSThread", "_thread_id"),
    MAYBE(running_id, "JavaThread", "_monitor_owner_id"),
    NEED(anchor_sp, "JavaFrameAnchor", "_last_Java_sp"),
    NEED(anchor_fp, "JavaFrameAnchor", "_last_Java_fp"),
    NEED(anchor_pc, "JavaFrameAnchor", "_last_Java_pc"),
    NEED(wrapper_anchor, "JavaCallWrapper", "_anchor"),

    MAYBE(mirror_class, "java_lang_Class", "_klass_offset"),
    MAYBE(class_fields, "InstanceKlass", "_fieldinfo_stream"),
    NEED(class_pool, "InstanceKlass", "_constants"),
    NEED(instance_bytes, "Klass", "_layout_helper"),
    MAYBE(reference_base, "CompressedOops", "_base"),
    MAYBE(reference_base, "CompressedOops", "_narrow_oop._base"),
    MAYBE(reference_shift, "CompressedOops", "_shift"),
    MAYBE(reference_shift, "CompressedOops", "_narrow_oop._shift"),
    MAYBE(class_base, "CompressedKlassPointers", "_base"),
    MAYBE(class_base, "CompressedKlassPointers", "_narrow_klass._base"),
    MAYBE(class_shift, "CompressedKlassPointers", "_shift"),
    MAYBE(class_shift, "CompressedKlassPointers", "_narrow_klass._shift"),
    MAYBE(class_mirror, "Klass", "_java_mirror"),
    MAYBE(class_loader, "Klass", "_class_loader_data"),
    MAYBE(loader_classes, "ClassLoaderData", "_klasses"),
    MAYBE(next_class, "Klass", "_next_link"),
    MAYBE(thread_object, "JavaThread", "_threadObj"),
    MAYBE(collected_heap, "Universe", "_collectedHeap"),
    MAYBE(is_pausing, "CollectedHeap", "_is_stw_gc_active"),
    MAYBE(is_pausing, "CollectedHeap", "_is_gc_active"),
    MAYBE(collections, "CollectedHeap", "_total_collections"),

    MAYBE(z.globals, "ZGlobalsForVMStructs", "_instance_p"),
    MAYBE(z.stale_colours, "ZGlobalsForVMStructs", "_ZPointerLoadBadMask"),
    MAYBE(z.moved_colours, "ZGlobalsForVMStructs", "_ZPointerLoadBadMask"),
    MAYBE(z.offset_mask, "ZGlobalsForVMStructs", "_ZAddressOffsetMask"),
    MAYBE(z.heap, "ZCollectedHeap", "_heap"),
    MAYBE(z.page_allocator, "ZHeap", "_page_allocator"),
    MAYBE(z.page_table, "ZHeap", "_page_table"),
    MAYBE(z.page_start, "ZForwarding", "_virtual"),
    MAYBE(z.page_shift, "ZForwarding", "_object_alignment_shift"),
    MAYBE(z.page_moves, "ZForwarding", "_entries"),
    MAYBE(z.page_bytes, "ZForwarding", NULL),
    MAYBE(old_z.globals, "XGlobalsForVMStructs", "_instance_p"),
    MAYBE(old_z.stale_colours, "XGlobalsForVMStructs", "_XAddressBadMask"),
    MAYBE(old_z.moved_colours, "XGlobalsForVMStructs", "_XAddressWeakBadMask"),
    MAYBE(old_z.offset_mask, "XGlobalsForVMStructs", "_XAddressOffsetMask"),
    MAYBE(old_z.heap, "XCollectedHeap", "_heap"),
    MAYBE(old_z.forwarding_table, "XHeap", "_forwarding_table"),
    MAYBE(old_z.page_start, "XForwarding", "_virtual"),
    MAYBE(old_z.page_shift, "XForwarding", "_object_alignment_shift"),
    MAYBE(old_z.page_moves, "XForwarding", "_entries"),
    MAYBE(old_z.page_bytes, "XForwarding", NULL),
};

static uintptr_t exported(const char *name) {
    const uintptr_t *value = link_find(name);
    return value ? *value : 0;
}

/* It is asked of every pair of the two tables, so one letter is compared first. Most fields start with `_`. */
static bool is_row_for(const struct wanted *row, const char *type, const char *field) {
    if (row->type[0] != type[0])
        return false;
    if (!field || !row->field)
        return field == row->field && strcmp(row->type, type) == 0;
    return row->field[1] == field[1] && strcmp(row->type, type) == 0 && strcmp(row->field, field) == 0;
}

static void note(const char *type, const char *field, uintptr_t value) {
    for (const struct wanted *row = wanted; row < wanted + LENGTH_OF(wanted); row++)
        if (is_row_for(row, type, field))
            *row->into = value;
}

static void read_fields(void) {
    uintptr_t entry = exported("gHotSpotVMStructs"), stride = exported("gHotSpotVMStructEntryArrayStride");
    uintptr_t type = exported("gHotSpotVMStructEntryTypeNameOffset");
    uintptr_t field = exported("gHotSpotVMStructEntryFieldNameOffset");
    uintptr_t is_static = exported("gHotSpotVMStructEntryIsStaticOffset");
    uintptr_t offset = exported("gHotSpotVMStructEntryOffsetOffset");
    uintptr_t address = exported("gHotSpotVMStructEntryAddressOffset");
    for (; entry && stride && word_at(entry + type) && word_at(entry + field); entry += stride)
        note((const char *)word_at(entry + type), (const char *)word_at(entry + field),
             word_at(entry + (int_at(entry + is_static) ? address : offset)));
}

static void read_sizes(void) {
    uintptr_t entry = exported("gHotSpotVMTypes"), stride = exported("gHotSpotVMTypeEntryArrayStride");
    uintptr_t type = exported("gHotSpotVMTypeEntryTypeNameOffset"), size = exported("gHotSpotVMTypeEntrySizeOffset");
    for (; entry && stride && word_at(entry + type); entry += stride)
        note((const char *)word_at(entry + type), NULL, word_at(entry + size));
}

bool java_layout_learn(void) {
    for (size_t i = 0; i < LENGTH_OF(wanted); i++)
        *wanted[i].into = ABSENT;
    read_fields();
    read_sizes();
    for (size_t i = 0; i < LENGTH_OF(wanted); i++)
        if (wanted[i].needed && *wanted[i].into == ABSENT)
            return false;
    /* Java 8 has a single code heap, and its VM a numbering of its own. */
    int version = java_layout.only_heap != ABSENT ? 8 : int_at(java_layout.major_version);
    java_layout.version = version;
    return version >= JAVA_OLDEST && version <= JAVA_NEWEST;
}

bool *java_flag(const char *name) {
    uintptr_t flag = word_at(java_layout.flags);
    for (size_t left = word_at(java_layout.flag_count); flag && left; left--, flag += java_layout.flag_bytes) {
        const char *its_name = (const char *)word_at(flag + java_layout.flag_name);
        if (its_name && its_name[0] == name[0] && strcmp(its_name, name) == 0)
            return (bool *)word_at(flag + java_layout.flag_address);
    }
    return NULL;
}

bool java_flag_is_set(const char *name) {
    const bool *value = java_flag(name);
    return value && *value;
}
