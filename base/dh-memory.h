/* Large arrays, and the system that has to provide them. */
#pragma once

#include <glib.h>

/* Maps the pages of a large array that is about to be written all over, and returns it. One call costs far
 * less than a fault for each page. Huge pages would not do: a virtual machine often has to fetch them from
 * its host. */
gpointer dh_memory_populate (gpointer data, gsize size);

#define dh_new0_populated(Type, count)                                                                       \
  ((Type *) dh_memory_populate (g_new0 (Type, count), (count) * sizeof (Type)))

/* Running out of memory would end the process, so these fail with DH_ERROR_TOO_LARGE before that. */

/* Before taking a size that comes from a file. It is cheap for small ones, which it adds up. */
gboolean dh_memory_check (gsize size, GError **error);

/* For work whose need shows only as it goes. */
typedef struct
{
  gint64 used_at_start, next_look_us;
} DhMemoryGuard;

DhMemoryGuard dh_memory_guard_start (void);
gsize dh_memory_guard_get_taken (const DhMemoryGuard *self);

/* To be called often. The work may take half of what is left: an array grows by doubling, and the views of
 * what was read need memory too. */
gboolean dh_memory_guard_step (DhMemoryGuard *self, GError **error);

/* Once, at the start: large arrays then go back to the system as they are freed. */
void dh_memory_set_up (void);

/* Gives freed memory back to the system, after work that needed much of it. */
void dh_memory_release (void);
