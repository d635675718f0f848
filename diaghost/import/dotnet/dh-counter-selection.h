/* Which counters to collect, written as "System.Runtime[cpu-usage;working-set], MyApp[orders.placed]".
 * A provider is an event source or a meter; without brackets all its counters are meant, and a name that
 * ends in "*" stands for every meter that starts so. */
#pragma once

#include <glib.h>

typedef struct
{
  char *provider;
  GStrv names; /* empty for all */
} DhCounterChoice;

/* An array of DhCounterChoice pointers. */
GPtrArray *dh_counter_selection_parse (const char *text, GError **error);

gboolean dh_counter_selection_includes (const GPtrArray *selection, const char *provider, const char *name);
