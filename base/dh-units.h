#pragma once

#include <glib.h>

/* A quantity in the unit that reads best, such as "1.25 s", "3.4 MiB" or "12,345". `unit` may be NULL. */
char *dh_format_quantity (double value, const char *unit);
