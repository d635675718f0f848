#include "base/dh-memory.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/dh-error.h"
#include "base/dh-memory-left.h"
#include "base/dh-units.h"

#define MIN_POPULATED_SIZE (1 << 20)

/* The reserve is for what is taken between two looks at the limits. */
#define RESERVE ((gint64) 16 << 20)
#define SIZE_PER_LOOK ((gsize) 4 << 20)
#define US_PER_LOOK 4000

gpointer
dh_memory_populate (gpointer data, gsize size)
{
  gsize before = GPOINTER_TO_SIZE (data) % getpagesize ();

  if (size >= MIN_POPULATED_SIZE)
    madvise ((guint8 *) data - before, size + before, MADV_POPULATE_WRITE);
  return data;
}

gboolean
dh_memory_check (gsize size, GError **error)
{
  static guint unchecked;
  g_autofree char *available = NULL;
  gint64 left;

  if (size < SIZE_PER_LOOK && (guint) g_atomic_int_add (&unchecked, size) + size < SIZE_PER_LOOK)
    return TRUE;
  left = dh_memory_get_left ("/");
  if (left >= RESERVE && (guint64) (left - RESERVE) >= size)
    {
      g_atomic_int_set (&unchecked, 0);
      return TRUE;
    }
  g_atomic_int_set (&unchecked, SIZE_PER_LOOK);
  available = dh_format_quantity ((double) left, "bytes");
  return dh_fail (error, DH_ERROR_TOO_LARGE,
                  "This needs more memory than the %s that is left: close other sessions, raise the limit of "
                  "the container or of `ulimit`, or use a larger machine",
                  available);
}

DhMemoryGuard
dh_memory_guard_start (void)
{
  return (DhMemoryGuard){ dh_memory_get_used (), g_get_monotonic_time () + US_PER_LOOK };
}

gsize
dh_memory_guard_get_taken (const DhMemoryGuard *self)
{
  gint64 taken = dh_memory_get_used () - self->used_at_start;

  return MAX (taken, 0);
}

gboolean
dh_memory_guard_step (DhMemoryGuard *self, GError **error)
{
  gint64 now_us = g_get_monotonic_time ();

  if (now_us < self->next_look_us)
    return TRUE;
  self->next_look_us = now_us + US_PER_LOOK;
  return dh_memory_check (dh_memory_guard_get_taken (self), error);
}

void
dh_memory_set_up (void)
{
  mallopt (M_MMAP_THRESHOLD, 3 << 20);
  mallopt (M_TRIM_THRESHOLD, 6 << 20);
}

void
dh_memory_release (void)
{
  malloc_trim (0);
}
