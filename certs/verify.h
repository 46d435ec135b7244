/* verify.h: the chart's test. Calls each server by its Service, trusting only what its real clients are given. */
#pragma once

#include <stdbool.h>

/* Prints what it finds. */
bool certs_verify(bool collector);
