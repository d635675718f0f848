/* A heap as node and edge arrays, whatever it was read from.
 *
 * A node is an object, or a marker of no size: a root, a group of roots, or a dependent handle that stands
 * between its key and its value. A node's type says which. Only references that keep their target alive are
 * edges. A finished graph never changes, so any thread may read it. */
#pragma once

#include "diaghost/heap/flow/dh-flow-graph.h"

#define DH_HEAP_NONE G_MAXUINT32

/* Nodes and edges together are counted in 32 bits. */
#define DH_HEAP_MAX_NODES 2000000000u
#define DH_HEAP_MAX_EDGES 2000000000u

/* In `sizes`, this plus an index stands for one of the large sizes. */
#define DH_HEAP_LARGE_SIZE 0x80000000u

/* Roots are in the order in which they explain a leak: an object that a static holds stays, whether or not a
 * stack happens to point at it as well. */
typedef enum
{
  DH_HEAP_OBJECT,
  DH_HEAP_DEPENDENT_HANDLE,
  DH_HEAP_MISSING, /* referred to, but not described by the file */
  DH_HEAP_ROOT_STATIC,
  DH_HEAP_ROOT_HANDLE,
  DH_HEAP_ROOT_STACK,
  DH_HEAP_ROOT_OTHER,
  DH_HEAP_ROOT_FINALIZER,
  DH_HEAP_UNREACHABLE, /* stands above whatever no root reaches */
} DhHeapKind;

typedef struct
{
  char *name;
  char *module;       /* a file name, or "" */
  guint64 runtime_id; /* the runtime's own name for the type, good for the life of its process; or 0 */
  DhHeapKind kind;
  gboolean is_delegate;
  guint64 count;
  guint64 bytes;
  guint64 retained; /* only in a census that was made with dominators */
} DhHeapType;

typedef struct
{
  GArray *types;    /* DhHeapType */
  GPtrArray *notes; /* sentences on what the graph lacks */
  guint32 n_nodes;
  guint32 top;         /* the marker above all roots */
  guint32 unreachable; /* a marker without edges */
  guint64 *addresses;  /* 0 for a marker; a .gcdump gets them later, from dh_gcdump_read_addresses () */
  guint32 *sizes;      /* see dh_heap_graph_size_of () */
  GArray *large_sizes; /* guint64 */
  guint32 *node_types;
  guint32 *first_edges; /* node i's targets are edges[first_edges[i] .. first_edges[i + 1]) */
  guint32 *edges;
} DhHeapGraph;

/* An empty graph, for a reader to fill. */
DhHeapGraph *dh_heap_graph_new (void);
void dh_heap_graph_free (DhHeapGraph *self);

guint32 dh_heap_graph_add_type (DhHeapGraph *self, DhHeapKind kind, const char *name, const char *module);

/* Appends the unreachable marker, for which the arrays must have room, and counts the types' instances. */
void dh_heap_graph_finish (DhHeapGraph *self);

void dh_heap_graph_get_totals (const DhHeapGraph *self, guint64 *out_objects, guint64 *out_bytes);

/* The object that starts at address, or DH_HEAP_NONE. It scans, so it is for a single look-up. */
guint32 dh_heap_graph_find (const DhHeapGraph *self, guint64 address);

static inline DhHeapType *
dh_heap_graph_type (const DhHeapGraph *self, guint32 type)
{
  return &g_array_index (self->types, DhHeapType, type);
}

static inline DhHeapType *
dh_heap_graph_type_of (const DhHeapGraph *self, guint32 node)
{
  return dh_heap_graph_type (self, self->node_types[node]);
}

/* A node's targets end where those of the next node start. */
static inline const guint32 *
dh_heap_graph_targets (const DhHeapGraph *self, guint32 node)
{
  return self->edges + self->first_edges[node];
}

static inline DhFlowGraph
dh_heap_graph_get_flow (const DhHeapGraph *self)
{
  return (DhFlowGraph){ self->n_nodes, self->first_edges, self->edges };
}

#define DH_HEAP_FOR_EACH_TARGET(target, graph, node)                                                         \
  for (const guint32 *target = dh_heap_graph_targets (graph, node),                                          \
                     *target##_end = dh_heap_graph_targets (graph, (node) + 1);                              \
       target < target##_end; target++)

static inline guint64
dh_heap_graph_size_of (const DhHeapGraph *self, guint32 node)
{
  guint32 size = self->sizes[node];

  return G_LIKELY (size < DH_HEAP_LARGE_SIZE)
             ? size
             : g_array_index (self->large_sizes, guint64, size - DH_HEAP_LARGE_SIZE);
}

static inline void
dh_heap_graph_set_size (DhHeapGraph *self, guint32 node, guint64 size)
{
  self->sizes[node] =
      G_LIKELY (size < DH_HEAP_LARGE_SIZE)
          ? size
          : DH_HEAP_LARGE_SIZE + g_array_append_vals (self->large_sizes, &(guint64){ size }, 1)->len - 1;
}

static inline gboolean
dh_heap_kind_is_root (DhHeapKind kind)
{
  return kind >= DH_HEAP_ROOT_STATIC;
}

/* Whether lists of types show it. */
static inline gboolean
dh_heap_type_has_objects (const DhHeapType *type)
{
  return type->kind == DH_HEAP_OBJECT && type->count > 0;
}

const char *dh_heap_kind_name (DhHeapKind kind);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhHeapGraph, dh_heap_graph_free)
