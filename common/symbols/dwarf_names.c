#include "common/symbols/dwarf_names.h"

#include <dwarf.h>
#include <string.h>

enum { MAX_REFERENCES = 16, MAX_SCOPES = 64, MAX_FUNCTIONS_AROUND = 8 };

const char *dwarf_text_of(Dwarf_Die *die, unsigned attribute_name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, attribute_name, &attribute));
}

const char *dwarf_linkage_name_of(Dwarf_Die *function) {
    return dwarf_text_of(function, DW_AT_linkage_name) ?: dwarf_text_of(function, DW_AT_MIPS_linkage_name);
}

Dwarf_Die dwarf_declaration_of(Dwarf_Die *function) {
    Dwarf_Die die = *function, next;
    Dwarf_Attribute link;
    for (int i = 0; i < MAX_REFERENCES; i++, die = next)
        if (!dwarf_formref_die(
                dwarf_attr(&die, DW_AT_abstract_origin, &link) ?: dwarf_attr(&die, DW_AT_specification, &link), &next))
            break;
    return die;
}

/* An entry has no link to its parent. But entries lie in order, so the last child that starts before it holds it.
 * Lists the outermost first. */
static size_t list_ancestors(Dwarf_Die *die, Dwarf_Die ancestors[MAX_SCOPES]) {
    Dwarf_Off wanted = dwarf_dieoffset(die);
    Dwarf_Die at, next;
    size_t count = 0;
    if (!dwarf_diecu(die, &at, NULL, NULL))
        return 0;
    while (count < MAX_SCOPES && dwarf_child(&at, &at) == 0) {
        while (dwarf_siblingof(&at, &next) == 0 && dwarf_dieoffset(&next) <= wanted)
            at = next;
        if (dwarf_dieoffset(&at) == wanted)
            return count;
        ancestors[count++] = at;
    }
    return 0;
}

static void append_scope(char out[DEMANGLED_MAX_BYTES], const char *name) {
    size_t length = strlen(out);
    snprintf(out + length, DEMANGLED_MAX_BYTES - length, "%s::", name);
}

static void write_scopes(Dwarf_Die *declaration, char out[DEMANGLED_MAX_BYTES], unsigned depth);

/* Of a function that holds a lambda or a class. Its name replaces what was written before. */
static void write_function(Dwarf_Die *function, char out[DEMANGLED_MAX_BYTES], unsigned depth) {
    char name[DEMANGLED_MAX_BYTES];
    const char *linkage_name = dwarf_linkage_name_of(function);
    Dwarf_Die declaration = dwarf_declaration_of(function);
    out[0] = '\0';
    if (!linkage_name && depth < MAX_FUNCTIONS_AROUND)
        write_scopes(&declaration, out, depth + 1);
    demangle_while_confined(linkage_name ?: dwarf_text_of(function, DW_AT_name) ?: "", name);
    append_scope(out, name);
}

static void write_scopes(Dwarf_Die *declaration, char out[DEMANGLED_MAX_BYTES], unsigned depth) {
    Dwarf_Die ancestors[MAX_SCOPES];
    size_t count = list_ancestors(declaration, ancestors);
    out[0] = '\0';
    /* What a namespace exports with no linkage name is `extern "C"` or `#[no_mangle]`: its symbol is bare too. */
    if (count && dwarf_tag(&ancestors[count - 1]) == DW_TAG_namespace && dwarf_hasattr(declaration, DW_AT_external))
        return;
    bool is_call_operator = strncmp(dwarf_diename(declaration) ?: "", "operator()", strlen("operator()")) == 0;
    for (size_t i = 0; i < count; i++) {
        int tag = dwarf_tag(&ancestors[i]);
        const char *name = dwarf_diename(&ancestors[i]);
        if (tag == DW_TAG_subprogram)
            write_function(&ancestors[i], out, depth);
        else if (tag == DW_TAG_namespace)
            append_scope(out, name ?: "(anonymous namespace)");
        else if (tag != DW_TAG_lexical_block)
            append_scope(out, name ?: is_call_operator && i == count - 1 ? "{lambda}" : "{unnamed type}");
    }
}

void dwarf_write_scopes(Dwarf_Die *declaration, char out[DEMANGLED_MAX_BYTES]) {
    write_scopes(declaration, out, 0);
}
