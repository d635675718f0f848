#include "diaghost/heap/dh-heap-graph.h"

static void
clear_type (gpointer data)
{
  DhHeapType *type = data;

  g_free (type->name);
  g_free (type->module);
}

DhHeapGraph *
dh_heap_graph_new (void)
{
  DhHeapGraph *self = g_new0 (DhHeapGraph, 1);

  self->types = g_array_new (FALSE, FALSE, sizeof (DhHeapType));
  g_array_set_clear_func (self->types, clear_type);
  self->notes = g_ptr_array_new_with_free_func (g_free);
  self->large_sizes = g_array_new (FALSE, FALSE, sizeof (guint64));
  return self;
}

void
dh_heap_graph_free (DhHeapGraph *self)
{
  g_array_unref (self->types);
  g_ptr_array_unref (self->notes);
  g_free (self->addresses);
  g_free (self->sizes);
  g_array_unref (self->large_sizes);
  g_free (self->node_types);
  g_free (self->first_edges);
  g_free (self->edges);
  g_free (self);
}

guint32
dh_heap_graph_add_type (DhHeapGraph *self, DhHeapKind kind, const char *name, const char *module)
{
  DhHeapType type = {
    .name = g_utf8_make_valid (name, -1),
    .module = g_utf8_make_valid (module, -1),
    .kind = kind,
  };

  g_array_append_val (self->types, type);
  return self->types->len - 1;
}

void
dh_heap_graph_finish (DhHeapGraph *self)
{
  guint32 marker = self->unreachable = self->n_nodes++;

  if (self->addresses != NULL)
    self->addresses[marker] = 0;
  self->sizes[marker] = 0;
  self->node_types[marker] = dh_heap_graph_add_type (self, DH_HEAP_UNREACHABLE, "no known root", "");
  self->first_edges[marker + 1] = self->first_edges[marker];

  for (guint32 node = 0; node < self->n_nodes; node++)
    {
      DhHeapType *type = dh_heap_graph_type_of (self, node);

      type->count++;
      type->bytes += dh_heap_graph_size_of (self, node);
    }
}

void
dh_heap_graph_get_totals (const DhHeapGraph *self, guint64 *out_objects, guint64 *out_bytes)
{
  *out_objects = *out_bytes = 0;
  for (guint32 i = 0; i < self->types->len; i++)
    if (dh_heap_type_has_objects (dh_heap_graph_type (self, i)))
      {
        *out_objects += dh_heap_graph_type (self, i)->count;
        *out_bytes += dh_heap_graph_type (self, i)->bytes;
      }
}

guint32
dh_heap_graph_find (const DhHeapGraph *self, guint64 address)
{
  for (guint32 node = 0; node < self->n_nodes; node++)
    if (self->addresses[node] == address && dh_heap_graph_type_of (self, node)->kind == DH_HEAP_OBJECT)
      return node;
  return DH_HEAP_NONE;
}

const char *
dh_heap_kind_name (DhHeapKind kind)
{
  static const char *const names[] = {
    [DH_HEAP_OBJECT] = "object",           [DH_HEAP_DEPENDENT_HANDLE] = "dependentHandle",
    [DH_HEAP_MISSING] = "missing",         [DH_HEAP_ROOT_STATIC] = "static",
    [DH_HEAP_ROOT_HANDLE] = "handle",      [DH_HEAP_ROOT_STACK] = "stack",
    [DH_HEAP_ROOT_OTHER] = "otherRoot",    [DH_HEAP_ROOT_FINALIZER] = "finalizerQueue",
    [DH_HEAP_UNREACHABLE] = "unreachable",
  };

  return names[kind];
}
