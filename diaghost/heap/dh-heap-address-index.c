/* A runtime walks its heap a region at a time, so the nodes fall into a few runs of rising addresses. Each
 * run has a table from equal slices of its addresses to the node at which each slice starts. */

#include "diaghost/heap/dh-heap-address-index.h"

#include "base/dh-parallel.h"

#define NODES_PER_SLICE 4
#define MAX_GAP 4096

/* A look-up is two reads from memory that no cache holds. They are started this many at a time. */
#define BATCH 64
#define JOB_SIZE ((gsize) 1 << 17)

typedef struct
{
  guint64 address;
  guint64 length;
  guint32 first; /* nodes first .. end */
  guint32 end;
  guint32 first_slice;
  guint32 shift;
} Run;

struct _DhHeapAddressIndex
{
  const DhHeapGraph *graph;
  GArray *runs; /* by address */
  guint32 *slices;
};

static int
compare_runs (gconstpointer a, gconstpointer b)
{
  const Run *x = a, *y = b;

  return (x->address > y->address) - (x->address < y->address);
}

/* FALSE if the runs overlap. */
static gboolean
find_runs (DhHeapAddressIndex *self, guint64 max_gap)
{
  const guint64 *addresses = self->graph->addresses;
  const Run *runs;

  g_array_set_size (self->runs, 0);
  for (guint32 first = 0, end; first < self->graph->n_nodes; first = end)
    {
      for (end = first + 1;
           end < self->graph->n_nodes && addresses[end] > addresses[end - 1] &&
           addresses[end] - addresses[end - 1] - dh_heap_graph_size_of (self->graph, end - 1) < max_gap;)
        end++;
      g_array_append_vals (self->runs,
                           &(Run){ addresses[first],
                                   addresses[end - 1] - addresses[first] +
                                       MAX (dh_heap_graph_size_of (self->graph, end - 1), 1),
                                   first, end },
                           1);
    }
  g_array_sort (self->runs, compare_runs);

  runs = (const Run *) self->runs->data;
  for (guint i = 1; i < self->runs->len; i++)
    if (runs[i].address - runs[i - 1].address < runs[i - 1].length)
      return FALSE;
  return TRUE;
}

/* A slice's entry is the last node that starts at or before it. One more entry ends the run. */
static guint32
slice_run (DhHeapAddressIndex *self, Run *run, guint32 first_slice)
{
  guint32 node = run->first, n_slices;

  while (run->length >> run->shift > (run->end - run->first) / NODES_PER_SLICE && run->shift < 63)
    run->shift++;
  run->first_slice = first_slice;
  n_slices = MIN (run->length >> run->shift, (run->end - run->first) / NODES_PER_SLICE + 1) + 1;

  for (guint32 slice = 0; slice < n_slices; slice++)
    {
      while (node + 1 < run->end && self->graph->addresses[node + 1] - run->address <= (guint64) slice
                                                                                           << run->shift)
        node++;
      self->slices[first_slice + slice] = node;
    }
  self->slices[first_slice + n_slices] = run->end - 1;
  return first_slice + n_slices + 1;
}

DhHeapAddressIndex *
dh_heap_address_index_new (const DhHeapGraph *graph)
{
  DhHeapAddressIndex *self = g_new0 (DhHeapAddressIndex, 1);

  self->graph = graph;
  self->runs = g_array_new (FALSE, FALSE, sizeof (Run));

  /* In any other order, each object is a run of its own. */
  if (!find_runs (self, MAX_GAP))
    find_runs (self, 0);

  self->slices = DH_HEAP_ARRAY (guint32, graph->n_nodes / NODES_PER_SLICE + 3 * (gsize) self->runs->len);
  for (guint32 i = 0, n_slices = 0; i < self->runs->len; i++)
    n_slices = slice_run (self, &g_array_index (self->runs, Run, i), n_slices);
  return self;
}

void
dh_heap_address_index_free (DhHeapAddressIndex *self)
{
  g_array_unref (self->runs);
  g_free (self->slices);
  g_free (self);
}

static inline const guint32 *
find_slice (const DhHeapAddressIndex *self, guint64 address, const Run **recent)
{
  const Run *run = *recent;

  if (address - run->address >= run->length && self->runs->len > 0)
    {
      run = (const Run *) self->runs->data;
      for (guint n = self->runs->len; n > 1; n -= n / 2)
        run += run[n / 2].address <= address ? n / 2 : 0;
      *recent = run;
    }
  if (address - run->address >= run->length)
    return NULL;
  return &self->slices[run->first_slice + ((address - run->address) >> run->shift)];
}

static inline guint32
find_in_slice (const DhHeapGraph *graph, const guint32 *slice, guint64 address)
{
  guint32 node = slice[0];

  for (guint32 n = slice[1] - node + 1; n > 1; n -= n / 2)
    node += graph->addresses[node + n / 2] <= address ? n / 2 : 0;
  return address == graph->addresses[node] ||
                 address - graph->addresses[node] < dh_heap_graph_size_of (graph, node)
             ? node
             : DH_HEAP_NONE;
}

static void
find_some (const DhHeapAddressIndex *self, const guint64 *addresses, gsize n, guint32 *out_nodes)
{
  const Run *recent = &(Run){ 0 };
  const guint32 *slices[BATCH];

  for (gsize done = 0; done < n; done += BATCH)
    {
      gsize count = MIN (BATCH, n - done);

      for (gsize i = 0; i < count; i++)
        __builtin_prefetch (slices[i] = find_slice (self, addresses[done + i], &recent));
      for (gsize i = 0; i < count; i++)
        if (slices[i] != NULL)
          {
            __builtin_prefetch (&self->graph->addresses[slices[i][0]]);
            __builtin_prefetch (&self->graph->addresses[slices[i][1]]);
          }
      for (gsize i = 0; i < count; i++)
        out_nodes[done + i] =
            slices[i] != NULL ? find_in_slice (self->graph, slices[i], addresses[done + i]) : DH_HEAP_NONE;
    }
}

typedef struct
{
  const DhHeapAddressIndex *index;
  const guint64 *addresses;
  gsize n;
  guint32 *nodes;
} Lookups;

static gboolean
find_share (guint job, gpointer data, GError **error)
{
  const Lookups *all = data;
  gsize first = job * JOB_SIZE;

  find_some (all->index, all->addresses + first, MIN (JOB_SIZE, all->n - first), all->nodes + first);
  return TRUE;
}

void
dh_heap_address_index_find_all (const DhHeapAddressIndex *self, const guint64 *addresses, gsize n,
                                guint32 *out_nodes)
{
  dh_parallel_for ((n + JOB_SIZE - 1) / JOB_SIZE, find_share, &(Lookups){ self, addresses, n, out_nodes },
                   NULL);
}

guint32
dh_heap_address_index_find (const DhHeapAddressIndex *self, guint64 address)
{
  guint32 node;

  find_some (self, &address, 1, &node);
  return node;
}
