#include "diaghost/heap/dh-heap.h"

#include <glib/gstdio.h>

#include "base/dh-mapped-file.h"
#include "base/dh-memo.h"
#include "base/dh-memory.h"
#include "diaghost/heap/dh-gcdump.h"
#include "diaghost/heap/dh-heap-census.h"
#include "diaghost/heap/dh-heap-events.h"
#include "diaghost/heap/dh-heap-folder.h"
#include "diaghost/heap/dh-heap-names.h"
#include "diaghost/heap/inspections/dh-heap-inspections.h"

/* Opening a heap pushes out the large ones first, so that memory peaks at one. A session's dump is looked at
 * beside its snapshots, so those do not push each other out. */
#define MAX_KEPT 4
#define MAX_SMALL_NODES 500000

#define VIEW_SIZE_PER_NODE 32
#define VIEW_SIZE_PER_EDGE 12

struct _DhHeap
{
  char *path;
  GStatBuf identity;
  DhMemo *memo;
  DhHeapGraph *graph; /* the memo's */
  DhDump *dump;
  guint64 addresses_offset; /* in a .gcdump, else 0 */
  int is_large;             /* atomic */
};

typedef struct
{
  const char *path;
  DhHeapDetail detail;
  const DhProgress *progress;

  /* Results */
  DhDump *dump;
  guint64 addresses_offset;
} Load;

static GQueue kept; /* the one used last comes first */
G_LOCK_DEFINE_STATIC (kept);

static DhHeapGraph *
read_events (const Load *load, DhInput *input, DhReader piece, GError **error)
{
  g_autoptr (DhHeapEvents) events = dh_heap_events_new (load->detail, dh_input_get_size (input));
  g_autofree char *names_path = dh_heap_names_path (load->path);
  g_autoptr (GKeyFile) names = g_key_file_new ();

  while (piece.len > 0)
    if (!dh_heap_events_feed (events, piece.data, piece.len, error) ||
        !dh_input_read_some (input, &piece, error))
      return NULL;
  if (!dh_heap_events_end (events, error))
    return NULL;

  /* Without this file, names are only shorter. */
  if (g_file_test (names_path, G_FILE_TEST_IS_REGULAR))
    g_key_file_load_from_file (names, names_path, G_KEY_FILE_NONE, NULL);
  return dh_heap_events_build (events, names, error);
}

static DhHeapGraph *
load_graph (Load *load, GError **error)
{
  g_autoptr (DhInput) input = dh_input_open (load->path, load->progress, error);
  g_autoptr (DhDump) dump = NULL;
  DhHeapGraph *graph;
  DhReader head;

  if (input == NULL || !dh_input_read_some (input, &head, error))
    return NULL;
  if (dh_gcdump_sniff (head.data, head.len))
    return dh_gcdump_read (input, &load->addresses_offset, error);
  if (!dh_core_sniff (head.data, head.len))
    return read_events (load, input, head, error);

  if ((dump = dh_dump_open (load->path, load->progress, error)) == NULL ||
      (graph = dh_dump_build_graph (dump, load->progress, error)) == NULL)
    return NULL;
  if (load->detail == DH_HEAP_WHOLE_GRAPH)
    load->dump = g_steal_pointer (&dump);
  return graph;
}

static void
clear_heap (gpointer data)
{
  DhHeap *self = data;

  dh_memo_unref (self->memo);
  g_clear_pointer (&self->dump, dh_dump_free);
  g_free (self->path);
}

void
dh_heap_unref (DhHeap *self)
{
  g_atomic_rc_box_release_full (self, clear_heap);
}

static gboolean
is_same_file (const GStatBuf *a, const GStatBuf *b)
{
  return a->st_dev == b->st_dev && a->st_ino == b->st_ino && !dh_file_was_written (a, b);
}

static DhHeap *
add_kept (const char *path, const GStatBuf *identity)
{
  DhHeap *self = g_atomic_rc_box_new0 (DhHeap);

  for (guint i = kept.length; i-- > 0;)
    {
      DhHeap *other = g_queue_peek_nth (&kept, i);
      gboolean is_alike =
          g_str_has_suffix (path, DH_HEAP_DUMP_FILE) == g_str_has_suffix (other->path, DH_HEAP_DUMP_FILE);

      if (i + 1 >= MAX_KEPT || (is_alike && g_atomic_int_get (&other->is_large)))
        dh_heap_unref (g_queue_pop_nth (&kept, i));
    }

  *self = (DhHeap){ g_strdup (path), *identity, dh_memo_new () };
  g_queue_push_head (&kept, self);
  return self;
}

/* A reference to the kept heap of this file. If there is none, an empty one when may_add is set. */
static DhHeap *
find_kept (const char *path, gboolean may_add)
{
  GStatBuf identity = { 0 };
  DhHeap *self = NULL;

  g_stat (path, &identity);
  G_LOCK (kept);
  for (guint i = 0; i < kept.length && self == NULL; i++)
    {
      DhHeap *heap = g_queue_peek_nth (&kept, i);

      if (g_str_equal (heap->path, path) && is_same_file (&heap->identity, &identity))
        g_queue_push_head (&kept, self = g_queue_pop_nth (&kept, i));
    }
  if (self == NULL && may_add)
    self = add_kept (path, &identity);
  if (self != NULL)
    g_atomic_rc_box_acquire (self);
  G_UNLOCK (kept);
  return self;
}

void
dh_heap_forget (const char *path)
{
  G_LOCK (kept);
  for (guint i = kept.length; i-- > 0;)
    if (g_str_has_prefix (((DhHeap *) g_queue_peek_nth (&kept, i))->path, path))
      dh_heap_unref (g_queue_pop_nth (&kept, i));
  G_UNLOCK (kept);
}

typedef struct
{
  DhHeap *heap;
  const DhProgress *progress;
} Opening;

/* Dominators take the most, and none of a graph's views can fail. */
static gboolean
check_room_for_views (const DhHeapGraph *graph, GError **error)
{
  return dh_memory_check (VIEW_SIZE_PER_NODE * (gsize) graph->n_nodes +
                              VIEW_SIZE_PER_EDGE * (gsize) graph->first_edges[graph->n_nodes],
                          error);
}

static gpointer
fill_heap (gpointer data, GError **error)
{
  const Opening *opening = data;
  DhHeap *self = opening->heap;
  Load load = { self->path, DH_HEAP_WHOLE_GRAPH, opening->progress };

  self->graph = load_graph (&load, error);
  self->dump = load.dump;
  if (self->graph != NULL && !check_room_for_views (self->graph, error))
    {
      g_clear_pointer (&self->graph, dh_heap_graph_free);
      g_clear_pointer (&self->dump, dh_dump_free);
    }
  self->addresses_offset = load.addresses_offset;
  g_atomic_int_set (&self->is_large, self->graph != NULL && self->graph->n_nodes > MAX_SMALL_NODES);
  return self->graph;
}

static gboolean
ensure_loaded (DhHeap *self, const DhProgress *progress, GError **error)
{
  return dh_memo_get (self->memo, "graph", fill_heap, &(Opening){ self, progress },
                      (GDestroyNotify) dh_heap_graph_free, error) != NULL;
}

/* For a value that belongs to another. */
static void
keep (gpointer value)
{
}

static gpointer
read_addresses (gpointer data, GError **error)
{
  const Opening *opening = data;
  DhHeap *self = opening->heap;
  g_autoptr (DhInput) input = dh_input_open (self->path, opening->progress, error);

  return input != NULL && dh_gcdump_read_addresses (input, self->addresses_offset, self->graph, error) ? self
                                                                                                       : NULL;
}

static gboolean
ensure_addresses (DhHeap *self, const DhProgress *progress, GError **error)
{
  return self->addresses_offset == 0 || dh_memo_get (self->memo, "addresses", read_addresses,
                                                     &(Opening){ self, progress }, keep, error) != NULL;
}

DhHeap *
dh_heap_open (const char *path, const DhProgress *progress, GError **error)
{
  g_autoptr (DhHeap) self = find_kept (path, TRUE);

  return ensure_loaded (self, progress, error) && ensure_addresses (self, progress, error)
             ? g_steal_pointer (&self)
             : NULL;
}

static gpointer
make_bare_dominators (gpointer self, GError **error)
{
  return dh_heap_dominators_new (dh_heap_get_graph (self));
}

/* Without the objects' retained sizes, unless they have been asked for. */
static DhHeapDominators *
get_bare_dominators (DhHeap *self)
{
  return dh_memo_get (self->memo, "bare dominators", make_bare_dominators, self,
                      (GDestroyNotify) dh_heap_dominators_free, NULL);
}

static DhHeapDominators *
sum_objects (DhHeap *self)
{
  DhHeapDominators *dominators = get_bare_dominators (self);

  dh_heap_dominators_sum_objects (dominators, self->graph);
  return dominators;
}

DhHeapGraph *
dh_heap_read_census (const char *path, DhCensusKind kind, const DhProgress *progress, GError **error)
{
  g_autoptr (DhHeap) heap = find_kept (path, kind != DH_CENSUS_ALONE);
  const DhHeapDominators *dominators;
  DhHeapGraph *census;

  if (heap == NULL)
    {
      g_autoptr (DhHeapGraph) graph = load_graph (&(Load){ path, DH_HEAP_CENSUS, progress }, error);

      return graph != NULL ? dh_heap_census_new (graph) : NULL;
    }
  if (!ensure_loaded (heap, progress, error) ||
      !dh_progress_step (progress, "Finding retained sizes", -1, error))
    return NULL;

  census = dh_heap_census_new (heap->graph);
  dominators = kind == DH_CENSUS_WITH_RETAINED ? get_bare_dominators (heap) : NULL;
  for (guint32 i = 0; dominators != NULL && i < census->types->len; i++)
    dh_heap_graph_type (census, i)->retained = dominators->type_retained[i];
  return census;
}

const DhHeapGraph *
dh_heap_get_graph (DhHeap *self)
{
  return self->graph;
}

const DhDump *
dh_heap_get_dump (DhHeap *self)
{
  return self->dump;
}

/* Defines a getter whose value is `expression`, computed once. */
#define DEFINE_PART(type, name, destroy, expression)                                                         \
  static gpointer make_##name (gpointer data, GError **error)                                                \
  {                                                                                                          \
    DhHeap *self = data;                                                                                     \
    return expression;                                                                                       \
  }                                                                                                          \
  const type *dh_heap_get_##name (DhHeap *self)                                                              \
  {                                                                                                          \
    return dh_memo_get (self->memo, #name, make_##name, self, (GDestroyNotify) destroy, NULL);               \
  }

DEFINE_PART (DhHeapDominators, dominators, keep, sum_objects (self))
DEFINE_PART (DhHeapTypeTree, dominator_tree, dh_heap_type_tree_free,
             dh_heap_type_tree_new_dominators (self->graph, dh_heap_get_dominators (self)))
DEFINE_PART (DhHeapTypeChildren, dominator_children, dh_heap_type_children_free,
             dh_heap_type_children_new (dh_heap_get_dominator_tree (self)))
DEFINE_PART (DhHeapTypeTree, paths, dh_heap_type_tree_free, dh_heap_paths_new (self->graph))
DEFINE_PART (DhFlowGraph, referrers, dh_flow_graph_free, dh_heap_referrers_new (self->graph))
DEFINE_PART (GArray, findings, g_array_unref,
             dh_heap_inspect (self->graph, dh_heap_get_dominators (self), self->dump))
