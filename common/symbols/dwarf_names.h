/* dwarf_names.h: the full name of a function that DWARF gives no linkage name. GCC gives none to what is private to a
 * file, and Rust's `line-tables-only` to nothing. It runs in the child of dwarf_reader.h. */
#pragma once

#include <elfutils/libdw.h>

#include "common/symbols/demangle.h"

/* The text of an attribute, also through the entry's origin and declaration; or NULL. */
const char *dwarf_text_of(Dwarf_Die *die, unsigned attribute_name);
/* Or NULL. */
const char *dwarf_linkage_name_of(Dwarf_Die *function);

/* The entry that declares a function, among its namespaces and types. */
Dwarf_Die dwarf_declaration_of(Dwarf_Die *function);
/* Writes what comes before the declaration's own name, as the demangler would: "shop::Basket::". It searches the unit,
 * so remember the answer. */
void dwarf_write_scopes(Dwarf_Die *declaration, char out[DEMANGLED_MAX_BYTES]);
