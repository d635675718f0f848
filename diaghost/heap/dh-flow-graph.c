/* The algorithm of Lengauer and Tarjan, with path compression and no recursion. (The shorter Semi-NCA variant
 * is quadratic on a linked list whose items are also in an array.)
 *
 * A place is a vertex's number in depth-first order. The time goes to waiting for memory, so reads that do
 * not depend on each other have loops of their own, and the others are started ahead. */

#include "diaghost/heap/dh-flow-graph.h"

#include "diaghost/heap/dh-heap-array.h"
#include "diaghost/heap/dh-heap-bits.h"

#define LOOK_AHEAD 12

/* A place in the forest of those handled so far. `least` is the place with the least semidominator from this
 * one up to, but not including, `ancestor`. */
typedef struct
{
  guint32 ancestor;
  guint32 least;
  guint32 least_semi;
  guint32 semi; /* until the place is handled: the first of those that wait for it, or 0 */
} Link;

/* What the search leaves of an edge: zeros if it followed it, else where it comes from and where it leads. */
typedef union
{
  DhFlowEdge edge;
  struct
  {
    guint32 source; /* a place */
    guint32 target; /* a vertex, and then a place */
  };
} Extra;

typedef struct
{
  DhFlowGraph *graph;
  guint64 *visited;
  guint32 *stack;
  guint32 n_places;
  guint32 first_unreachable;
  guint32 *vertices; /* by place */
  guint32 *parents;  /* by place: in the search's tree, then the next place that waits, then the dominator */
  Link *links;

  /* The sources of the edges that the search did not follow. Those into a place start at its first_sources.
   */
  guint32 *sources;
  guint32 *first_sources;
} Search;

static inline guint32
visit (Search *self, guint32 vertex, guint32 parent)
{
  dh_bits_add (self->visited, vertex);
  self->vertices[self->n_places] = vertex;
  self->parents[self->n_places] = parent;
  return self->n_places++;
}

static void
search_from (Search *self, guint32 start, guint32 parent)
{
  Extra *edges = (Extra *) self->graph->edges;
  guint32 place = visit (self, start, parent), edge = start, depth = 0;

  while (edge != 0 || depth > 0)
    {
      DhFlowEdge step = edges[edge].edge;

      if (edge == 0)
        {
          place = self->parents[place];
          edge = self->stack[--depth];
        }
      else if (dh_bits_has (self->visited, step.vertex))
        {
          edges[edge] = (Extra){ .source = place, .target = step.vertex };
          edge = step.next;
        }
      else
        {
          edges[edge] = (Extra){ 0 };
          self->stack[depth++] = step.next;
          place = visit (self, edge = step.vertex, place);
        }
    }
}

/* Starts where nothing leads, so that a dead structure keeps its shape. Dead cycles follow. */
static void
search_unreachable (Search *self)
{
  const DhFlowGraph *graph = self->graph;
  g_autofree guint64 *entered = dh_bits_new (graph->n_vertices);

  self->first_unreachable = visit (self, graph->unreachable, 0);
  if (self->n_places == graph->n_vertices - 1)
    return;
  for (guint32 vertex = 1; vertex < graph->n_vertices; vertex++)
    if (!dh_bits_has (self->visited, vertex))
      for (guint32 edge = vertex; edge != 0; edge = graph->edges[edge].next)
        dh_bits_add (entered, graph->edges[edge].vertex);

  for (int in_cycles = FALSE; in_cycles <= TRUE; in_cycles++)
    for (guint32 vertex = 1; vertex < graph->n_vertices; vertex++)
      if (!dh_bits_has (self->visited, vertex) && dh_bits_has (entered, vertex) == in_cycles)
        search_from (self, vertex, self->first_unreachable);
}

/* An edge from a dead place to a live one is turned to the top, where it changes nothing. */
static void
sort_extras (Search *self)
{
  Extra *extras = (Extra *) self->graph->edges;
  guint32 *places = self->stack, *firsts = self->first_sources, n = 0;

  places[0] = 0;
  for (guint32 place = 0; place < self->n_places; place++)
    places[self->vertices[place]] = place;
  for (guint32 i = 0; i < self->graph->n_edges; i++)
    {
      extras[n] = extras[i];
      n += extras[n].target != 0;
    }
  for (guint32 i = 0; i < n; i++)
    extras[i].target = places[extras[i].target];
  for (guint32 i = 0; i < n; i++)
    {
      if (extras[i].source >= self->first_unreachable && extras[i].target < self->first_unreachable)
        extras[i].target = 0;
      firsts[extras[i].target]++;
    }
  for (guint32 place = 0; place < self->n_places; place++)
    firsts[place + 1] += firsts[place];

  self->sources = DH_HEAP_ZEROS (guint32, n);
  for (guint32 i = 0; i < n; i++)
    extras[i].target = --firsts[extras[i].target];
  for (guint32 i = 0; i < n; i++)
    self->sources[extras[i].target] = extras[i].source;
}

/* Shortens the way from place to its root, the first place before `linked`. */
static inline const Link *
evaluate (Search *self, guint32 place, guint32 linked)
{
  Link *links = self->links;
  guint32 depth = 0, at = place;

  for (; links[at].ancestor >= linked; at = links[at].ancestor)
    self->stack[depth++] = at;
  while (depth > 0)
    {
      const Link *above = &links[at];
      Link *below = &links[at = self->stack[--depth]];

      below->ancestor = above->ancestor;
      if (above->least_semi < below->least_semi)
        {
          below->least = above->least;
          below->least_semi = above->least_semi;
        }
    }
  return &links[place];
}

/* The first place from which a path through later places leads to this one, other than by the edge that the
 * search took; the place itself if there is none before it. */
static inline guint32
find_other_entry (Search *self, guint32 place)
{
  const guint32 *sources = self->sources;
  guint32 first = place;

  for (guint32 i = self->first_sources[place + 1]; i-- > self->first_sources[place];)
    {
      guint32 entry = sources[i] > place ? evaluate (self, sources[i], place + 1)->least_semi : sources[i];

      first = MIN (first, entry);
      if (i < 2 * LOOK_AHEAD)
        continue;
      __builtin_prefetch (&self->links[sources[i - 2 * LOOK_AHEAD]]);
      __builtin_prefetch (&self->links[self->links[sources[i - LOOK_AHEAD]].ancestor]);
    }
  return first;
}

static inline void
settle_waiting (Search *self, guint32 place)
{
  for (guint32 waiting = self->links[place].semi, next; waiting != 0; waiting = next)
    {
      const Link *link = evaluate (self, waiting, place + 1);

      next = self->parents[waiting];
      self->parents[waiting] = link->least_semi < place ? link->least : place;
    }
}

/* Leaves each place its dominator, or an earlier place with the same dominator. */
static void
find_semidominators (Search *self, guint64 *entered_once)
{
  for (guint32 place = self->n_places; place-- > 0;)
    {
      guint32 parent = self->parents[place], entry, semi;

      settle_waiting (self, place);
      entry = find_other_entry (self, place);
      if (entry == place && parent != self->first_unreachable)
        dh_bits_add (entered_once, place);

      semi = MIN (parent, entry);
      self->links[place] = (Link){ parent, place, semi, semi };
      if (semi != parent)
        {
          self->parents[place] = self->links[semi].semi;
          self->links[semi].semi = place;
        }
    }
}

guint32 *
dh_flow_graph_find_dominators (DhFlowGraph *self)
{
  g_autofree guint64 *visited = dh_bits_new (self->n_vertices);
  g_autofree guint64 *entered_once = dh_bits_new (self->n_vertices);
  g_autofree guint32 *vertices = DH_HEAP_ZEROS (guint32, self->n_vertices);
  g_autofree guint32 *parents = DH_HEAP_ZEROS (guint32, self->n_vertices);
  g_autofree Link *links = DH_HEAP_ZEROS (Link, self->n_vertices);
  g_autofree guint32 *first_sources = DH_HEAP_ZEROS (guint32, self->n_vertices);
  guint32 *dominators = DH_HEAP_ZEROS (guint32, self->n_vertices);
  Search search = { self, visited, dominators, 0, 0, vertices, parents, links, NULL, first_sources };

  dh_bits_add (visited, 0);
  search_from (&search, self->top, 0);
  search_unreachable (&search);
  sort_extras (&search);
  find_semidominators (&search, entered_once);
  g_free (search.sources);

  for (guint32 place = 0; place < search.n_places; place++)
    {
      if (parents[place] != links[place].semi)
        parents[place] = parents[parents[place]];
      dominators[vertices[place]] =
          dh_bits_has (entered_once, place) ? DH_FLOW_ONE_ENTRY : vertices[parents[place]];
    }
  return dominators;
}
