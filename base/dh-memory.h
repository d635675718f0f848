/* Large arrays, and the system that has to provide them. */
#pragma once

#include <glib.h>

/* Maps the pages of a large array that is about to be written all over, and returns it. One call costs far
 * less than a fault for each page. Huge pages would not do: a virtual machine often has to fetch them from
 * its host. */
gpointer dh_memory_populate (gpointer data, gsize size);

#define dh_new0_populated(Type, count)                                                                       \
  ((Type *) dh_memory_populate (g_new0 (Type, count), (count) * sizeof (Type)))

/* Fails with DH_ERROR_TOO_LARGE if the system would refuse this much. For sizes that come from a file. */
gboolean dh_memory_check (gsize size, GError **error);

/* Once, at the start: large arrays then go back to the system as they are freed. */
void dh_memory_set_up (void);

/* Gives freed memory back to the system, after work that needed much of it. */
void dh_memory_release (void);
