/* serials.h: finds versions, hashes and random letters in the name of one file or folder. */
#pragma once

#include "common/identity/span.h"

/* The same digits may be a version in a folder's name, and tell two sources apart, as in schema-1.0.js. */
enum path_part { PART_FOLDER, PART_SOURCE, PART_BINARY };

/* Versions are left out. So are a binary's hashes, which leaves its SONAME; other hashes become "*". */
void serials_write_without(struct buffer *out, struct span name, enum path_part part);
/* Whether it has capitals, and yet is not words as in MyButton. */
bool serials_look_random(struct span text);
