/* Finds the collector's segments, walks them to learn which types occur, and lists the roots. */

#include "diaghost/heap/dump/dh-dump-layout.h"

#include "base/dh-error.h"
#include "diaghost/heap/dh-heap-graph.h"
#include "diaghost/heap/dh-heap-root-names.h"
#include "diaghost/heap/dump/dh-dac-types.h"

#define N_GENERATIONS 5
#define MAX_HEAPS 1024

/* Ends a list that a damaged dump has made a circle. */
#define MAX_LIST_LENGTH 4000000

typedef struct
{
  guint64 start;
  guint64 end;
  gboolean frozen;
} Range;

typedef struct
{
  DhDac dac;
  const DhCore *core;
  GArray *threads;  /* guint64 */
  GArray *segments; /* Range */
  GArray *gaps;     /* Range: what threads have reserved for allocation, and not yet filled */
  guint64 free_method_table;
  guint64 n_unread_bytes;
  GVariantBuilder *ranges, *roots, *dependents, *notes;
} Walk;

static void
add_range (GArray *ranges, guint64 start, guint64 end, gboolean frozen)
{
  Range range = { start, end, frozen };

  if (start != 0 && start <= end)
    g_array_append_val (ranges, range);
}

static int
compare_ranges (gconstpointer a, gconstpointer b)
{
  const Range *x = a, *y = b;

  return (x->start > y->start) - (x->start < y->start);
}

static void
add_root (Walk *self, DhHeapKind kind, const char *name, guint64 object)
{
  if (object != 0)
    g_variant_builder_add (self->roots, DH_DUMP_ROOT, kind, name, object);
}

/* Takes the next item of one of the library's enumerators, and releases it at the end. */
static gboolean
next_item (DhCom *items, gpointer out_item)
{
  guint32 n_read = 0;

  if (DH_COM_CALL (items, DH_ENUM_NEXT, 1, DH_OUT (out_item), DH_OUT (&n_read)) && n_read == 1)
    return TRUE;
  DH_COM_CALL (items, DH_COM_RELEASE, 0);
  return FALSE;
}

static void
add_stack_roots (Walk *self, guint32 thread_id)
{
  DhDacStackReference reference;
  DhCom *references = NULL;

  if (!DH_COM_CALL (self->dac.sos, DH_SOS_STACK_REFERENCES, thread_id, DH_OUT (&references)))
    return;
  while (next_item (references, &reference))
    {
      g_autofree char *method = NULL;
      g_autofree char *name = NULL;
      guint64 description;

      if (reference.source_kind == 0 &&
          DH_COM_CALL (self->dac.sos, DH_SOS_METHOD_AT, reference.source, DH_OUT (&description)) &&
          (method = dh_dac_dup_name (&self->dac, DH_SOS_METHOD_NAME, description)) != NULL)
        method[strcspn (method, "(")] = '\0';
      name = dh_heap_stack_root_name (method);
      add_root (self, DH_HEAP_ROOT_STACK, name, reference.object);
    }
}

static void
read_threads (Walk *self)
{
  DhDacThreadStore store = { 0 };
  DhDacThread thread = { 0 };

  DH_COM_CALL (self->dac.sos, DH_SOS_THREAD_STORE, DH_OUT (&store));
  for (guint64 address = store.first_thread;
       address != 0 && self->threads->len < MAX_LIST_LENGTH &&
       DH_COM_CALL (self->dac.sos, DH_SOS_THREAD, address, DH_OUT (&thread));
       address = thread.next)
    {
      g_array_append_val (self->threads, address);
      add_range (self->gaps, thread.allocation_start, thread.allocation_limit, FALSE);
      if (thread.os_id != 0)
        add_stack_roots (self, thread.os_id);
    }
}

static void
read_handles (Walk *self)
{
  DhCom *handles = NULL;
  DhDacHandle handle;

  if (!DH_COM_CALL (self->dac.sos, DH_SOS_HANDLES, DH_OUT (&handles)))
    return;
  while (next_item (handles, &handle))
    {
      guint64 object = dh_core_get_number (self->core, handle.handle, 8);

      if (handle.type == DH_DAC_HANDLE_DEPENDENT)
        g_variant_builder_add (self->dependents, DH_DUMP_DEPENDENT, object, handle.dependent);
      else if (handle.is_strong)
        add_root (self, DH_HEAP_ROOT_HANDLE,
                  handle.type == DH_DAC_HANDLE_PINNED ? DH_HEAP_PINNED_HANDLE : DH_HEAP_STRONG_HANDLE,
                  object);
    }
}

/* The queue is one array in parts: the objects of each generation that will need finalizing, then two parts
 * of dead objects that wait for it. */
static void
read_finalizer_queue (Walk *self, guint64 server_heap)
{
  guint64 ends[N_GENERATIONS + 3] = { 0 };
  guint32 count;

  if (server_heap != 0)
    DH_COM_CALL (self->dac.generations, DH_GENERATIONS_SERVER_FINALIZERS, server_heap, G_N_ELEMENTS (ends),
                 DH_OUT (ends), DH_OUT (&count));
  else
    DH_COM_CALL (self->dac.generations, DH_GENERATIONS_WORKSTATION_FINALIZERS, G_N_ELEMENTS (ends),
                 DH_OUT (ends), DH_OUT (&count));

  for (guint64 slot = ends[N_GENERATIONS - 1];
       slot < ends[N_GENERATIONS + 1] && dh_core_peek (self->core, slot, 8) != NULL; slot += 8)
    add_root (self, DH_HEAP_ROOT_FINALIZER, DH_HEAP_FINALIZER_QUEUE,
              dh_core_get_number (self->core, slot, 8));
}

/* server_heap is 0 for the only heap of the workstation collector. */
static gboolean
read_heap (Walk *self, guint64 server_heap)
{
  DhDacGeneration generations[N_GENERATIONS];
  DhDacSegment segment;
  DhDacHeap heap;
  guint32 count;

  if (server_heap != 0 ? !DH_COM_CALL (self->dac.sos, DH_SOS_SERVER_HEAP, server_heap, DH_OUT (&heap)) ||
                             !DH_COM_CALL (self->dac.generations, DH_GENERATIONS_SERVER, server_heap,
                                           N_GENERATIONS, DH_OUT (generations), DH_OUT (&count))
                       : !DH_COM_CALL (self->dac.sos, DH_SOS_WORKSTATION_HEAP, DH_OUT (&heap)) ||
                             !DH_COM_CALL (self->dac.generations, DH_GENERATIONS_WORKSTATION, N_GENERATIONS,
                                           DH_OUT (generations), DH_OUT (&count)))
    return FALSE;

  add_range (self->gaps, generations[0].allocation_start, generations[0].allocation_limit, FALSE);
  for (guint i = 0; i < N_GENERATIONS; i++)
    for (guint64 address = generations[i].first_segment; address != 0; address = segment.next)
      {
        if (self->segments->len == MAX_LIST_LENGTH ||
            !DH_COM_CALL (self->dac.sos, DH_SOS_SEGMENT, address, DH_OUT (&segment)))
          return FALSE;
        add_range (self->segments, segment.start,
                   address == heap.ephemeral_segment ? heap.ephemeral_end : segment.end,
                   (segment.flags & DH_DAC_SEGMENT_FROZEN) != 0);
      }
  read_finalizer_queue (self, server_heap);
  return TRUE;
}

static gboolean
read_heaps (Walk *self, GError **error)
{
  guint64 heaps[MAX_HEAPS] = { 0 };
  DhDacGc gc = { 0 };
  guint32 count;
  gboolean ok = DH_COM_CALL (self->dac.sos, DH_SOS_GC, DH_OUT (&gc)) && gc.n_heaps <= MAX_HEAPS;

  if (ok && !gc.is_walkable)
    return dh_fail (
        error, DH_ERROR_BUSY,
        "The dump was taken in the middle of a collection, so its heap is not whole; collect another");
  if (ok && gc.is_server)
    ok = DH_COM_CALL (self->dac.sos, DH_SOS_HEAP_LIST, gc.n_heaps, DH_OUT (heaps), DH_OUT (&count));
  for (guint i = 0; ok && i < gc.n_heaps; i++)
    ok = read_heap (self, heaps[i]);
  if (!ok)
    dh_fail (error, DH_ERROR_BAD_FILE,
             "The collector's data is missing from the dump or damaged; collect a dump of type Full or Heap");
  return ok;
}

/* The distance from the object at address to the next one, or 0 if there is none. */
static guint64
measure_object (Walk *self, DhDacTypes *types, const guint8 *object, guint64 address)
{
  guint64 method_table = dh_object_method_table (object);
  const DhDacType *type = dh_dac_types_add (types, method_table, address);

  if (type == NULL)
    return 0;
  if (type->is_free)
    self->free_method_table = method_table;
  return dh_object_stride (type->is_free ? dh_free_space_size (object)
                                         : dh_object_size (object, type->base_size, type->component_size));
}

/* Lists the runs of objects in a part of a segment. */
static void
walk_objects (Walk *self, DhDacTypes *types, guint64 start, guint64 end, gboolean frozen)
{
  for (guint64 at = start, stride; start < end && end - start >= DH_MIN_OBJECT_SIZE; start = at)
    {
      const guint8 *memory = dh_core_peek (self->core, start, end - start);

      while (end - at >= DH_MIN_OBJECT_SIZE &&
             (stride = measure_object (self, types, memory + (at - start), at)) != 0 && stride <= end - at)
        at += stride;
      if (at > start)
        g_variant_builder_add (self->ranges, DH_DUMP_RANGE, start, at, frozen);

      if (end - at >= DH_MIN_OBJECT_SIZE && dh_object_method_table (memory + (at - start)) != 0)
        {
          self->n_unread_bytes += end - at;
          return;
        }
      /* A thread was stopped between reserving these bytes and making an object of them. */
      while (end - at >= 8 && dh_object_method_table (memory + (at - start)) == 0)
        at += 8;
    }
}

static gboolean
walk_segments (Walk *self, DhDacTypes *types, GError **error)
{
  const Range *gap = (const Range *) self->gaps->data;
  guint n_gaps = self->gaps->len;
  guint64 at = 0;

  g_array_sort (self->segments, compare_ranges);
  g_array_sort (self->gaps, compare_ranges);
  for (guint i = 0; i < self->segments->len; i++)
    {
      const Range *segment = &g_array_index (self->segments, Range, i);

      /* Without regions, several generations list the same segment. */
      if (segment->start < at || segment->start == segment->end)
        continue;
      if (dh_core_peek (self->core, segment->start, segment->end - segment->start) == NULL)
        return dh_fail (error, DH_ERROR_BAD_FILE,
                        "The dump lacks the heap; collect one of type Full or Heap");

      for (at = segment->start; n_gaps > 0 && gap->start < segment->end; gap++, n_gaps--)
        if (gap->start >= at && gap->end < segment->end)
          {
            walk_objects (self, types, at, gap->start, segment->frozen);
            at = gap->end + DH_MIN_OBJECT_SIZE;
          }
      walk_objects (self, types, at, segment->end, segment->frozen);
      at = segment->end;
    }
  return TRUE;
}

static void
add_notes (Walk *self)
{
  if (self->n_unread_bytes > 0)
    g_variant_builder_add_value (
        self->notes, g_variant_new_printf ("The heap is incomplete: %" G_GUINT64_FORMAT
                                           " bytes of it hold no valid objects. Collect another dump.",
                                           self->n_unread_bytes));
  if (self->dac.statics == NULL)
    g_variant_builder_add (self->notes, "s",
                           "Thread statics and the statics of generic classes have no names before .NET 9.");
}

GVariant *
dh_dump_layout_read (const char *path, GError **error)
{
  g_autoptr (DhCore) core = dh_core_open (path, error);
  g_autoptr (GArray) threads = g_array_new (FALSE, FALSE, sizeof (guint64));
  g_autoptr (GArray) segments = g_array_new (FALSE, FALSE, sizeof (Range));
  g_autoptr (GArray) gaps = g_array_new (FALSE, FALSE, sizeof (Range));
  g_autoptr (GVariantBuilder) ranges = g_variant_builder_new (G_VARIANT_TYPE ("a" DH_DUMP_RANGE));
  g_autoptr (GVariantBuilder) roots = g_variant_builder_new (G_VARIANT_TYPE ("a" DH_DUMP_ROOT));
  g_autoptr (GVariantBuilder) dependents = g_variant_builder_new (G_VARIANT_TYPE ("a" DH_DUMP_DEPENDENT));
  g_autoptr (GVariantBuilder) notes = g_variant_builder_new (G_VARIANT_TYPE_STRING_ARRAY);
  g_autoptr (GVariantBuilder) layout = g_variant_builder_new (G_VARIANT_TYPE (DH_DUMP_LAYOUT));
  Walk walk = { { 0 }, core, threads, segments, gaps, 0, 0, ranges, roots, dependents, notes };
  g_autoptr (DhDacTypes) types = dh_dac_types_new (&walk.dac, core, threads);

  if (core == NULL || !dh_dac_open (&walk.dac, core, error) || !read_heaps (&walk, error))
    return NULL;
  read_threads (&walk);
  read_handles (&walk);
  if (!walk_segments (&walk, types, error))
    return NULL;
  add_notes (&walk);

  dh_dac_types_write (types, layout);
  g_variant_builder_add_value (layout, g_variant_builder_end (ranges));
  g_variant_builder_add_value (layout, g_variant_builder_end (roots));
  g_variant_builder_add_value (layout, g_variant_builder_end (dependents));
  g_variant_builder_add (layout, "t", walk.free_method_table);
  g_variant_builder_add_value (layout, g_variant_builder_end (notes));
  return g_variant_ref_sink (g_variant_builder_end (layout));
}
