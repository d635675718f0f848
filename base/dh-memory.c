#include "base/dh-memory.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/dh-error.h"
#include "base/dh-units.h"

#define MIN_POPULATED_SIZE (1 << 20)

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
  gpointer volatile trial = g_try_malloc (size + 1);
  g_autofree char *amount = trial == NULL ? dh_format_quantity ((double) size, "bytes") : NULL;

  g_free (trial);
  return amount == NULL || dh_fail (error, DH_ERROR_TOO_LARGE,
                                    "This needs another %s of memory, which the system refuses: close other "
                                    "sessions, or raise the limit",
                                    amount);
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
