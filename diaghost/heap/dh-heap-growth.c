#include "diaghost/heap/dh-heap-growth.h"

#include <math.h>

static DhHeapChange *
find_change (GArray *changes, GHashTable *places, const DhHeapType *type, guint32 index,
             gboolean same_process)
{
  char *key = !same_process           ? g_strconcat (type->module, "!", type->name, NULL)
              : type->runtime_id != 0 ? g_strdup_printf ("%" G_GINT64_MODIFIER "x", type->runtime_id)
                                      : g_strdup_printf ("#%u", index);
  guint place = GPOINTER_TO_UINT (g_hash_table_lookup (places, key));

  if (place == 0)
    {
      DhHeapChange change = { type, DH_HEAP_NONE };

      place = g_array_append_val (changes, change)->len;
    }
  g_hash_table_insert (places, key, GUINT_TO_POINTER (place));
  return &g_array_index (changes, DhHeapChange, place - 1);
}

static void
add_amount (DhHeapAmount *self, const DhHeapType *type, double sign)
{
  self->count += sign * type->count;
  self->bytes += sign * type->bytes;
  self->retained += sign * type->retained;
}

static void
add_side (GArray *changes, GHashTable *places, const DhHeapGraph *census, double sign, gboolean same_process)
{
  for (guint32 i = 0; census != NULL && i < census->types->len; i++)
    {
      const DhHeapType *type = dh_heap_graph_type (census, i);
      DhHeapChange *change;

      if (!dh_heap_type_has_objects (type))
        continue;
      change = find_change (changes, places, type, i, same_process);
      add_amount (&change->delta, type, sign);
      if (sign < 0)
        continue;
      add_amount (&change->now, type, sign);
      change->index = MIN (change->index, i);
    }
}

/* Objects have no identity across snapshots, so the added ones are taken to hold what the average one does,
 * as far as the type's retained size has really grown. */
static double
estimate_growth (const DhHeapChange *self)
{
  double held;

  if (self->delta.count <= 0)
    return self->delta.bytes;
  held = (self->now.retained - self->now.bytes) * self->delta.count / self->now.count;
  return self->delta.bytes + floor (MAX (0, MIN (held, self->delta.retained - self->delta.bytes)));
}

static int
compare_changes (gconstpointer a, gconstpointer b)
{
  const DhHeapChange *x = a, *y = b;

  if (x->growth != y->growth)
    return x->growth < y->growth ? 1 : -1;
  return (x->now.bytes < y->now.bytes) - (x->now.bytes > y->now.bytes);
}

GArray *
dh_heap_compare (const DhHeapGraph *baseline, const DhHeapGraph *candidate, gboolean same_process)
{
  g_autoptr (GHashTable) places = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  GArray *changes = g_array_new (FALSE, FALSE, sizeof (DhHeapChange));

  add_side (changes, places, candidate, 1, same_process);
  add_side (changes, places, baseline, -1, same_process);
  for (guint i = 0; i < changes->len; i++)
    g_array_index (changes, DhHeapChange, i).growth =
        estimate_growth (&g_array_index (changes, DhHeapChange, i));
  g_array_sort (changes, compare_changes);
  return changes;
}
