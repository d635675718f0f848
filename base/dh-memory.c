#include "base/dh-memory.h"

#include <malloc.h>
#include <sys/mman.h>

#define SMALL_PAGE_SIZE 4096
#define HUGE_PAGE_SIZE (2 << 20)

gpointer
dh_memory_for_random_access (gpointer data, gsize size)
{
  /* From the start of its page: a mapping that is advised in part is split, and realloc () must then copy it.
   */
  gsize before = GPOINTER_TO_SIZE (data) % SMALL_PAGE_SIZE;

  if (size >= 2 * HUGE_PAGE_SIZE)
    madvise ((guint8 *) data - before, size + before, MADV_HUGEPAGE);
  return data;
}

void
dh_memory_release (void)
{
  malloc_trim (0);
}
