/* scalar.h: what an unquoted scalar means, by the YAML 1.1 rules that kubectl follows. */
#pragma once

#include <stdbool.h>

enum yaml_scalar_kind { SCALAR_STRING, SCALAR_NULL, SCALAR_TRUE, SCALAR_FALSE, SCALAR_NUMBER };

/* Sets *number for SCALAR_NUMBER. */
enum yaml_scalar_kind yaml_scalar_resolve(const char *text, double *number);
/* For an integer in any base, such as 0644 or 0x1F, that fits in 64 bits. */
bool yaml_scalar_integer(const char *text, long long *value);
