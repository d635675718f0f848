#include "diaghost/heap/dh-heap-array.h"

#include "base/dh-memory.h"
#include "base/dh-parallel.h"

#define SLICE_SIZE ((gsize) 2 << 20)

typedef struct
{
  guint8 *data;
  gsize size;
} Region;

gpointer
dh_heap_array_resize (gpointer array, gsize n_elements, gsize element_size)
{
  return g_realloc_n (array, MAX (n_elements, 1), element_size);
}

static gboolean
populate_slice (guint index, gpointer data, GError **error)
{
  const Region *region = data;
  gsize start = index * SLICE_SIZE;

  dh_memory_populate (region->data + start, MIN (SLICE_SIZE, region->size - start));
  return TRUE;
}

gpointer
dh_heap_array_new0 (gsize n_elements, gsize element_size)
{
  Region region = { g_malloc0_n (MAX (n_elements, 1), element_size), n_elements * element_size };

  dh_parallel_for ((region.size + SLICE_SIZE - 1) / SLICE_SIZE, populate_slice, &region, NULL);
  return region.data;
}
