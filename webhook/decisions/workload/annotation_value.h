/* annotation_value.h: reads one annotation's value by its kind, and advises on a bad one. */
#pragma once

#include "contract/annotations.h"

enum { ANNOTATION_ADVICE_SIZE = 128 };

/* Sets *number even if it fails: to the fallback, or for a list of types to those that were spelt right. */
bool annotation_value_parse(enum annotation annotation, const char *text, int64_t *number,
                            char advice[static ANNOTATION_ADVICE_SIZE]);
