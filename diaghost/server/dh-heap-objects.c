/* Single objects: a type's instances, what one holds, and its references both ways. A snapshot has addresses
 * and sizes; values and field names come from a dump. */

#include "diaghost/heap/dump/dh-dump-values.h"
#include "diaghost/server/dh-heap-methods.h"

#define PREVIEW_LENGTH 200
#define PREVIEW_MEMBERS 4
#define MAX_STRING_LENGTH 100000

static gboolean
get_object (const DhHeapView *heap, guint32 node, DhDumpObject *out_object)
{
  const DhDump *dump = dh_heap_get_dump (heap->heap);

  return dump != NULL && dh_heap_graph_type_of (heap->graph, node)->kind == DH_HEAP_OBJECT &&
         dh_dump_get_object (dump, heap->graph->addresses[node], out_object);
}

/* The first few values in an object, such as "Id = 5, Name = Ada". */
static char *
dup_preview (const DhDump *dump, const DhDumpObject *object)
{
  g_autoptr (GStrvBuilder) parts = g_strv_builder_new ();
  g_autoptr (GArray) members = NULL;
  g_auto (GStrv) list = NULL;
  guint64 count;

  if (object->type->rank > 0)
    return g_strdup_printf ("length %u", dh_object_length (object->data));

  members = dh_dump_list_members (dump, object, 0, G_MAXUINT64, &count);
  for (guint i = 0, n_parts = 0; i < members->len && n_parts < PREVIEW_MEMBERS; i++)
    {
      const DhDumpMember *member = &g_array_index (members, DhDumpMember, i);
      g_autofree char *value = NULL, *part = NULL;

      if (member->value == NULL)
        continue;
      value = g_utf8_substring (member->value, 0,
                                MIN (g_utf8_strlen (member->value, -1), PREVIEW_LENGTH / PREVIEW_MEMBERS));
      part =
          g_strdup_printf ("%s = %s%s", member->name, value, g_str_equal (value, member->value) ? "" : "…");
      g_strv_builder_add (parts, part);
      n_parts++;
    }
  list = g_strv_builder_end (parts);
  return g_strjoinv (", ", list);
}

static void
write_node (DhJson *json, const DhHeapView *heap, guint32 node, guint32 max_length)
{
  char address[DH_HEAP_ID_SIZE];
  DhDumpObject object;

  dh_heap_write_type (json, heap->graph, heap->graph->node_types[node]);
  if (dh_heap_graph_type_of (heap->graph, node)->kind != DH_HEAP_OBJECT)
    return;
  dh_json_string (json, "object", dh_heap_format_address (heap->graph->addresses[node], address));
  dh_json_number (json, "bytes", dh_heap_graph_size_of (heap->graph, node));
  if (get_object (heap, node, &object))
    {
      g_autofree char *value = dh_dump_dup_value (dh_heap_get_dump (heap->heap), &object, max_length);
      g_autofree char *preview = value == NULL ? dup_preview (dh_heap_get_dump (heap->heap), &object) : NULL;

      dh_json_string (json, value != NULL ? "value" : "preview", value != NULL ? value : preview);
    }
}

static void
write_place (DhJson *json, const DhHeapView *heap, guint32 place, guint32 max_length)
{
  const DhHeapDominators *dominators = dh_heap_get_dominators (heap->heap);

  write_node (json, heap, dominators->nodes[place], max_length);
  dh_json_number (json, "retainedBytes", dominators->retained[place]);
  dh_json_bool (json, "reachable", place < dominators->first_unreachable);
}

/* The live before the dead, then by retained size, then in the order in which they were reached. */
static int
compare_places (gconstpointer a, gconstpointer b, gpointer data)
{
  const DhHeapDominators *dominators = data;
  guint32 x = *(const guint32 *) a, y = *(const guint32 *) b;

  if ((x < dominators->first_unreachable) == (y < dominators->first_unreachable) &&
      dominators->retained[x] != dominators->retained[y])
    return dominators->retained[x] < dominators->retained[y] ? 1 : -1;
  return (x > y) - (x < y);
}

/* The first n places of a type, in order, without sorting millions to show a page. */
static GArray *
select_places (const DhHeapGraph *graph, const DhHeapDominators *dominators, guint32 type, guint32 n)
{
  GArray *places = g_array_new (FALSE, FALSE, sizeof (guint32));
  guint32 last = DH_HEAP_NONE;

  for (guint32 place = 0; place < dominators->n_places && n > 0; place++)
    {
      if (graph->node_types[dominators->nodes[place]] != type ||
          (last != DH_HEAP_NONE && compare_places (&place, &last, (gpointer) dominators) > 0))
        continue;
      if (g_array_append_val (places, place)->len < 2 * (guint64) n)
        continue;
      g_array_sort_with_data (places, compare_places, (gpointer) dominators);
      last = g_array_index (g_array_set_size (places, n), guint32, n - 1);
    }
  g_array_sort_with_data (places, compare_places, (gpointer) dominators);
  return g_array_set_size (places, MIN (places->len, n));
}

gboolean
dh_heap_method_instances (DhCall *call, GError **error)
{
  const char *id = dh_call_require_string (call, "type");
  DhPaging paging = dh_call_get_paging (call);
  g_auto (DhHeapView) heap = { 0 };
  g_autoptr (GArray) places = NULL;
  guint64 count;
  guint32 type;

  if (!dh_heap_view_init (&heap, call, TRUE, error) ||
      (type = dh_heap_view_find_type (&heap, id, error)) == DH_HEAP_NONE)
    return FALSE;

  count = dh_heap_graph_type (heap.graph, type)->count;
  places = select_places (heap.graph, dh_heap_get_dominators (heap.heap), type,
                          MIN (count, MIN (count, paging.offset) + MIN (count, paging.limit)));
  dh_json_begin_array (call->result, "rows");
  for (guint64 i = paging.offset; i < places->len; i++)
    {
      dh_json_begin_object (call->result, NULL);
      write_place (call->result, &heap, g_array_index (places, guint32, i), PREVIEW_LENGTH);
      dh_json_end_object (call->result);
    }
  dh_json_end_array (call->result);
  dh_json_int (call->result, "count", count);
  return TRUE;
}

static guint32
open_object (DhCall *call, DhHeapView *heap, GError **error)
{
  const char *address = dh_call_require_string (call, "object");

  return dh_heap_view_init (heap, call, TRUE, error) ? dh_heap_view_find_object (heap, address, error)
                                                     : DH_HEAP_NONE;
}

static void
write_member (DhJson *json, const DhDumpMember *member)
{
  char address[DH_HEAP_ID_SIZE];

  dh_json_begin_object (json, NULL);
  dh_json_string (json, "name", member->name);
  dh_json_string (json, "type", member->type);
  if (member->value != NULL)
    dh_json_string (json, "value", member->value);
  if (member->object != 0)
    dh_json_string (json, "object", dh_heap_format_address (member->object, address));
  dh_json_end_object (json);
}

gboolean
dh_heap_method_object (DhCall *call, GError **error)
{
  DhPaging paging = dh_call_get_paging (call);
  g_auto (DhHeapView) heap = { 0 };
  g_autoptr (GArray) members = NULL;
  guint32 node = open_object (call, &heap, error);
  DhDumpObject object;
  guint64 count = 0;

  if (node == DH_HEAP_NONE)
    return FALSE;
  write_place (call->result, &heap, dh_heap_dominators_find (dh_heap_get_dominators (heap.heap), node),
               MAX_STRING_LENGTH);

  if (get_object (&heap, node, &object))
    members =
        dh_dump_list_members (dh_heap_get_dump (heap.heap), &object, paging.offset, paging.limit, &count);
  dh_json_begin_array (call->result, "fields");
  for (guint i = 0; members != NULL && i < members->len; i++)
    write_member (call->result, &g_array_index (members, DhDumpMember, i));
  dh_json_end_array (call->result);
  dh_json_int (call->result, "count", count);
  return TRUE;
}

typedef struct
{
  DhJson *json;
  const DhHeapView *heap;
  DhPaging paging;
  guint64 count;
  guint32 holder; /* of the last reference */
  guint64 offset; /* of that reference in it */
} References;

/* An object may refer to another several times, so each search goes on from the last. An array's references
 * come in order, but a class may list its own before those that it inherits. */
static guint64
find_reference (References *self, const DhDumpObject *holder, guint32 from, guint32 to)
{
  guint64 target = self->heap->graph->addresses[to];
  guint64 offset = dh_dump_find_reference (holder, target, from == self->holder ? self->offset : 0);

  if (offset == 0 && holder->type->rank == 0)
    offset = dh_dump_find_reference (holder, target, 0);
  if (offset != 0)
    {
      self->holder = from;
      self->offset = offset;
    }
  return offset;
}

/* A dependent handle has no address to go on from, so its row stands for the object at its other end. */
static guint32
cross_handle (const DhHeapView *heap, guint32 handle, gboolean is_outgoing)
{
  const DhFlowGraph *referrers = is_outgoing ? NULL : dh_heap_get_referrers (heap->heap);

  return is_outgoing ? *dh_heap_graph_targets (heap->graph, handle)
                     : referrers->targets[referrers->firsts[handle]];
}

static void
add_reference (References *self, guint32 from, guint32 to, gboolean is_outgoing)
{
  guint32 other = is_outgoing ? to : from;
  gboolean is_handle = dh_heap_graph_type_of (self->heap->graph, other)->kind == DH_HEAP_DEPENDENT_HANDLE;
  guint64 index = self->count++, offset = 0;
  g_autofree char *field = NULL;
  DhDumpObject holder;

  if (index >= self->paging.offset && !dh_paging_covers (self->paging, index))
    return;
  if (!is_handle && get_object (self->heap, from, &holder))
    offset = find_reference (self, &holder, from, to);
  if (index < self->paging.offset)
    return;

  if (offset != 0)
    field = dh_dump_dup_member_name (dh_heap_get_dump (self->heap->heap), &holder, offset);
  dh_json_begin_object (self->json, NULL);
  write_node (self->json, self->heap, is_handle ? cross_handle (self->heap, other, is_outgoing) : other,
              PREVIEW_LENGTH);
  if (field != NULL || is_handle)
    dh_json_string (self->json, "field", is_handle ? "(dependent handle)" : field);
  dh_json_end_object (self->json);
}

gboolean
dh_heap_method_references (DhCall *call, GError **error)
{
  static const char *const directions[] = { "incoming", "outgoing", NULL };
  gboolean is_outgoing = dh_call_get_choice (call, "direction", directions, 0);
  g_auto (DhHeapView) heap = { 0 };
  References references = { call->result, &heap, dh_call_get_paging (call), .holder = DH_HEAP_NONE };
  guint32 node = open_object (call, &heap, error);

  if (node == DH_HEAP_NONE)
    return FALSE;

  dh_json_begin_array (call->result, "rows");
  for (guint32 from = is_outgoing ? node : 0; from < (is_outgoing ? node + 1 : heap.graph->n_nodes); from++)
    DH_HEAP_FOR_EACH_TARGET (to, heap.graph, from)
      if (is_outgoing || *to == node)
        add_reference (&references, from, *to, is_outgoing);
  dh_json_end_array (call->result);
  dh_json_int (call->result, "count", references.count);
  return TRUE;
}
