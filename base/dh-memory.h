#pragma once

#include <glib.h>

/* Asks for huge pages under a large array that is read at random, and returns it. With small ones, page
 * faults and misses in the translation cache take longer than the work itself. */
gpointer dh_memory_for_random_access (gpointer data, gsize size);

#define dh_new0_for_random_access(Type, count)                                                               \
  ((Type *) dh_memory_for_random_access (g_new0 (Type, count), (count) * sizeof (Type)))

/* Gives freed memory back to the system, after work that needed much of it. */
void dh_memory_release (void);
