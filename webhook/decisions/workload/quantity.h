/* quantity.h: Kubernetes quantities such as 250m, 64Mi and 1e3, compared by value. */
#pragma once

#include <stdint.h>

#include "common/json.h"

/* In thousandths, rounded up as Kubernetes rounds, and capped at INT64_MAX. False if negative or malformed. */
MUST_USE bool quantity_parse(const char *text, int64_t *thousandths);
/* 0 if `node` is absent or no quantity. */
int64_t quantity_of(const cJSON *node);
