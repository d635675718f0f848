#include "base/dh-memory.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#define MIN_POPULATED_SIZE (1 << 20)

gpointer
dh_memory_populate (gpointer data, gsize size)
{
  gsize before = GPOINTER_TO_SIZE (data) % getpagesize ();

  if (size >= MIN_POPULATED_SIZE)
    madvise ((guint8 *) data - before, size + before, MADV_POPULATE_WRITE);
  return data;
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
