#include "diaghost/heap/dh-heap-builder.h"

#include "base/dh-error.h"
#include "base/dh-memory.h"
#include "diaghost/heap/dh-heap-address-index.h"

#define N_RECENT_TYPES 256
#define MAX_RESERVED (64 << 20)
#define NODE_SIZE (sizeof (guint64) + 3 * sizeof (guint32))

typedef struct
{
  guint32 type;
  guint64 target;
  guint64 slot;
} Root;

typedef struct
{
  guint64 key;
  guint64 value;
} Dependent;

struct _DhHeapBuilder
{
  DhHeapDetail detail;
  DhHeapGraph *graph;
  gsize node_capacity;
  guint64 n_claimed; /* references, by the objects so far */
  guint64 *references;
  gsize n_references;
  gsize reference_capacity;
  gboolean too_large;

  GHashTable *types_by_id;
  guint32 recent_types[N_RECENT_TYPES];
  GHashTable *root_types_by_name;
  GArray *roots;
  GArray *dependents;
};

static void
reserve_nodes (DhHeapBuilder *self, gsize capacity)
{
  self->node_capacity = capacity;
  DH_HEAP_RESIZE (self->graph->addresses, capacity);
  DH_HEAP_RESIZE (self->graph->sizes, capacity);
  DH_HEAP_RESIZE (self->graph->node_types, capacity);
  DH_HEAP_RESIZE (self->graph->first_edges, capacity + 1);
}

DhHeapBuilder *
dh_heap_builder_new (DhHeapDetail detail)
{
  DhHeapBuilder *self = g_new0 (DhHeapBuilder, 1);

  self->detail = detail;
  self->graph = dh_heap_graph_new ();
  reserve_nodes (self, 1024);
  self->graph->first_edges[0] = 0;
  self->types_by_id = g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, NULL);
  memset (self->recent_types, 0xff, sizeof self->recent_types);
  self->root_types_by_name = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  self->roots = g_array_new (FALSE, FALSE, sizeof (Root));
  self->dependents = g_array_new (FALSE, FALSE, sizeof (Dependent));
  return self;
}

void
dh_heap_builder_free (DhHeapBuilder *self)
{
  g_clear_pointer (&self->graph, dh_heap_graph_free);
  g_free (self->references);
  g_hash_table_unref (self->types_by_id);
  g_hash_table_unref (self->root_types_by_name);
  g_array_unref (self->roots);
  g_array_unref (self->dependents);
  g_free (self);
}

void
dh_heap_builder_reserve (DhHeapBuilder *self, guint64 n_objects, guint64 n_references)
{
  n_objects = CLAMP (n_objects, self->node_capacity, MAX_RESERVED);
  n_references = CLAMP (n_references, self->reference_capacity, MAX_RESERVED);
  if (self->detail == DH_HEAP_CENSUS ||
      !dh_memory_check (n_objects * NODE_SIZE + n_references * sizeof *self->references, NULL))
    return;
  reserve_nodes (self, n_objects);
  self->reference_capacity = n_references;
  DH_HEAP_RESIZE (self->references, self->reference_capacity);
}

DhHeapGraph *
dh_heap_builder_get_graph (DhHeapBuilder *self)
{
  return self->graph;
}

guint32
dh_heap_builder_intern_type (DhHeapBuilder *self, guint64 runtime_id)
{
  guint32 *recent = &self->recent_types[(runtime_id >> 3) % N_RECENT_TYPES];
  g_autofree char *name = NULL;
  gpointer found;

  if (*recent != DH_HEAP_NONE && dh_heap_graph_type (self->graph, *recent)->runtime_id == runtime_id)
    return *recent;
  if (g_hash_table_lookup_extended (self->types_by_id, &runtime_id, NULL, &found))
    return *recent = GPOINTER_TO_UINT (found);

  name = g_strdup_printf ("[type 0x%" G_GINT64_MODIFIER "x]", runtime_id);
  *recent = dh_heap_graph_add_type (self->graph, DH_HEAP_OBJECT, name, "");
  dh_heap_graph_type (self->graph, *recent)->runtime_id = runtime_id;
  g_hash_table_insert (self->types_by_id, g_memdup2 (&runtime_id, sizeof runtime_id),
                       GUINT_TO_POINTER (*recent));
  return *recent;
}

static void
replace_text (char **text, const char *value)
{
  g_autofree char *old = *text;

  *text = g_utf8_make_valid (value, -1);
}

void
dh_heap_builder_name_type (DhHeapBuilder *self, guint32 type, const char *name, const char *module)
{
  if (*name != '\0')
    replace_text (&dh_heap_graph_type (self->graph, type)->name, name);
  replace_text (&dh_heap_graph_type (self->graph, type)->module, module);
}

static guint32
add_node (DhHeapBuilder *self, guint64 address, guint64 size, guint32 type)
{
  DhHeapGraph *graph = self->graph;
  guint32 node = graph->n_nodes++;

  /* One more always fits, for dh_heap_graph_finish (). */
  if (graph->n_nodes == self->node_capacity)
    reserve_nodes (self, self->node_capacity * 2);
  graph->addresses[node] = address;
  dh_heap_graph_set_size (graph, node, size);
  graph->node_types[node] = type;
  graph->first_edges[node + 1] = self->n_claimed;
  return node;
}

void
dh_heap_builder_add_object (DhHeapBuilder *self, guint64 address, guint64 size, guint32 type,
                            guint64 n_references)
{
  if (self->graph->n_nodes == DH_HEAP_MAX_NODES || n_references > DH_HEAP_MAX_EDGES - self->n_claimed)
    {
      self->too_large = TRUE;
      return;
    }
  self->n_claimed += n_references;
  if (self->detail == DH_HEAP_WHOLE_GRAPH)
    {
      add_node (self, address, size, type);
      return;
    }
  dh_heap_graph_type (self->graph, type)->count++;
  dh_heap_graph_type (self->graph, type)->bytes += size;
}

void
dh_heap_builder_add_reference (DhHeapBuilder *self, guint64 target)
{
  if (self->detail == DH_HEAP_CENSUS)
    {
      self->n_references++;
      return;
    }
  if (self->n_references == self->reference_capacity)
    {
      self->reference_capacity = MAX (1024, self->reference_capacity * 2);
      DH_HEAP_RESIZE (self->references, self->reference_capacity);
    }
  self->references[self->n_references++] = target;
}

void
dh_heap_builder_add_root (DhHeapBuilder *self, DhHeapKind kind, const char *name, guint64 target,
                          guint64 slot)
{
  Root root = { .target = target, .slot = slot };
  gpointer found;

  if (kind != DH_HEAP_ROOT_STATIC &&
      g_hash_table_lookup_extended (self->root_types_by_name, name, NULL, &found))
    root.type = GPOINTER_TO_UINT (found);
  else
    {
      root.type = dh_heap_graph_add_type (self->graph, kind, name, "");
      g_hash_table_insert (self->root_types_by_name, g_strdup (name), GUINT_TO_POINTER (root.type));
    }
  g_array_append_val (self->roots, root);
}

void
dh_heap_builder_add_dependent (DhHeapBuilder *self, guint64 key, guint64 value)
{
  Dependent dependent = { key, value };

  g_array_append_val (self->dependents, dependent);
}

static void
add_link (GArray *links, guint32 from, guint32 to)
{
  DhFlowEdge link = { from, to };

  g_array_append_val (links, link);
}

static int
compare_links (gconstpointer a, gconstpointer b)
{
  const DhFlowEdge *x = a, *y = b;

  return (x->from > y->from) - (x->from < y->from);
}

/* Forgets one reference from the object that contains the static's slot to the static's value. */
static void
cut_storage_reference (DhHeapBuilder *self, DhHeapAddressIndex *index, const Root *root)
{
  guint32 storage = root->slot != 0 ? dh_heap_address_index_find (index, root->slot) : DH_HEAP_NONE;

  if (storage == DH_HEAP_NONE)
    return;
  for (guint32 i = self->graph->first_edges[storage]; i < self->graph->first_edges[storage + 1]; i++)
    if (self->references[i] == root->target)
      {
        self->references[i] = 0;
        return;
      }
}

static void
link_roots (DhHeapBuilder *self, DhHeapAddressIndex *index, GArray *links)
{
  DhHeapGraph *graph = self->graph;
  g_autofree guint32 *markers = g_new0 (guint32, graph->types->len + 1); /* 0 until made: they follow top */

  graph->top = add_node (self, 0, 0, dh_heap_graph_add_type (graph, DH_HEAP_ROOT_OTHER, "all roots", ""));
  for (guint i = 0; i < self->roots->len; i++)
    {
      const Root *root = &g_array_index (self->roots, Root, i);
      guint32 target = dh_heap_address_index_find (index, root->target);

      if (target == DH_HEAP_NONE)
        continue;
      if (markers[root->type] == 0)
        {
          markers[root->type] = add_node (self, 0, 0, root->type);
          add_link (links, graph->top, markers[root->type]);
        }
      add_link (links, markers[root->type], target);
      cut_storage_reference (self, index, root);
    }
}

static void
link_dependents (DhHeapBuilder *self, DhHeapAddressIndex *index, GArray *links)
{
  guint32 type = dh_heap_graph_add_type (self->graph, DH_HEAP_DEPENDENT_HANDLE, "dependent handle", "");

  for (guint i = 0; i < self->dependents->len; i++)
    {
      const Dependent *dependent = &g_array_index (self->dependents, Dependent, i);
      guint32 key = dh_heap_address_index_find (index, dependent->key);
      guint32 value = dh_heap_address_index_find (index, dependent->value);
      guint32 marker;

      if (dependent->key == 0 || value == DH_HEAP_NONE)
        continue;
      marker = add_node (self, 0, 0, type);
      /* A key outside the collected heap, such as a string literal, never dies. */
      add_link (links, key != DH_HEAP_NONE ? key : self->graph->top, marker);
      add_link (links, marker, value);
    }
}

/* A reference to no object of the graph is left out: the runtime keeps literals outside the heap. */
static void
resolve_edges (DhHeapBuilder *self, DhHeapAddressIndex *index, GArray *links)
{
  DhHeapGraph *graph = self->graph;
  guint32 n_edges = 0, reference = 0, link = 0, *targets;

  g_array_sort (links, compare_links);
  graph->edges = DH_HEAP_ARRAY (guint32, self->n_references + links->len);

  /* The targets start far enough up the array that closing its gaps and adding the links never overtakes
   * them. */
  targets = graph->edges + links->len;
  dh_heap_address_index_find_all (index, self->references, self->n_references, targets);
  for (guint32 node = 0; node < graph->n_nodes; node++)
    {
      for (guint32 end = graph->first_edges[node + 1]; reference < end; reference++)
        if (targets[reference] != DH_HEAP_NONE)
          graph->edges[n_edges++] = targets[reference];
      for (; link < links->len && g_array_index (links, DhFlowEdge, link).from == node; link++)
        graph->edges[n_edges++] = g_array_index (links, DhFlowEdge, link).to;
      graph->first_edges[node + 1] = n_edges;
    }
}

DhHeapGraph *
dh_heap_builder_finish (DhHeapBuilder *self, GError **error)
{
  g_autoptr (DhHeapAddressIndex) index = NULL;
  g_autoptr (GArray) links = g_array_new (FALSE, FALSE, sizeof (DhFlowEdge));
  guint64 n_markers = (guint64) self->roots->len + self->dependents->len + 2;

  if (self->too_large || 3 * n_markers + self->n_claimed + self->graph->n_nodes >= G_MAXUINT32)
    {
      dh_fail (error, DH_ERROR_TOO_LARGE,
               "The heap claims more than 2 billion objects or references, which is the limit; "
               "take the snapshot earlier");
      return NULL;
    }
  if (self->n_claimed != self->n_references)
    {
      dh_fail (error, DH_ERROR_TRUNCATED,
               "The heap is incomplete: its objects hold %" G_GUINT64_FORMAT
               " references, but %zu arrived; take the snapshot again",
               self->n_claimed, self->n_references);
      return NULL;
    }

  if (self->detail == DH_HEAP_CENSUS)
    return g_steal_pointer (&self->graph);

  index = dh_heap_address_index_new (self->graph);
  link_roots (self, index, links);
  link_dependents (self, index, links);
  resolve_edges (self, index, links);
  g_clear_pointer (&self->references, g_free);
  dh_heap_graph_finish (self->graph);
  return g_steal_pointer (&self->graph);
}
