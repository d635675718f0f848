/* The algorithm of Lengauer and Tarjan, with path compression, and with no recursion. (The shorter Semi-NCA
 * variant is quadratic on a linked list whose items are also in an array.)
 *
 * A place is a node's number in depth-first order. Most objects have a single referrer, which is then their
 * dominator, so only the edges that lead to a node seen before are kept for the algorithm proper. What is
 * left is mostly waiting for memory, so reads that do not depend on each other are put in loops of their own.
 */

#include "diaghost/heap/dh-heap-dominators.h"

#define LOOK_AHEAD 24

/* An edge that is no part of the depth-first tree. The search notes the target's node, and that becomes a
 * place. */
typedef struct
{
  guint32 source;
  guint32 target;
} Extra;

typedef struct
{
  const DhHeapGraph *graph;
  DhHeapDominators *tree; /* its parents are the depth-first ones until they are replaced */
  guint64 *visited;       /* a bit for each node */
  guint32 *stack;
  Extra *extras;
  gsize n_extras;
  gsize extra_capacity;
} Search;

static inline gboolean
is_visited (const Search *self, guint32 node)
{
  return self->visited[node / 64] >> node % 64 & 1;
}

static inline guint32
visit (Search *self, guint32 node, guint32 parent)
{
  guint32 place = self->tree->n_places++;

  self->visited[node / 64] |= (guint64) 1 << node % 64;
  self->tree->nodes[place] = node;
  self->tree->parents[place] = parent;
  return place;
}

static inline void
add_extra (Search *self, guint32 source, guint32 target)
{
  if (self->n_extras == self->extra_capacity)
    {
      self->extra_capacity = MAX (1024, self->extra_capacity * 2);
      DH_HEAP_RESIZE (self->extras, self->extra_capacity);
    }
  self->extras[self->n_extras++] = (Extra){ source, target };
}

/* Numbers all that start reaches. */
static void
search_from (Search *self, guint32 start, guint32 parent)
{
  const guint32 *first_edges = self->graph->first_edges, *edges = self->graph->edges;
  guint32 place = visit (self, start, parent);
  guint32 edge = first_edges[start], end = first_edges[start + 1];
  guint32 depth = 0;

  while (edge < end || depth > 0)
    {
      guint32 target, child;

      if (edge == end)
        {
          place = self->tree->parents[place];
          edge = self->stack[--depth];
          end = first_edges[self->tree->nodes[place] + 1];
          continue;
        }

      target = edges[edge++];
      if (is_visited (self, target))
        {
          add_extra (self, place, target);
          continue;
        }
      child = visit (self, target, place);
      if (first_edges[target] == first_edges[target + 1])
        continue;
      self->stack[depth++] = edge;
      place = child;
      edge = first_edges[target];
      end = first_edges[target + 1];
    }
}

/* Starts with the nodes that nothing refers to, so that a dead structure keeps its shape. Dead cycles follow.
 */
static void
search_unreachable (Search *self)
{
  const DhHeapGraph *graph = self->graph;
  guint32 marker = self->tree->first_unreachable = visit (self, graph->unreachable, 0);
  g_autofree guint8 *referred = g_new0 (guint8, graph->n_nodes);

  for (guint32 node = 0; node < graph->n_nodes && self->tree->n_places < graph->n_nodes; node++)
    if (!is_visited (self, node))
      for (guint32 edge = graph->first_edges[node]; edge < graph->first_edges[node + 1]; edge++)
        referred[graph->edges[edge]] = TRUE;

  for (int pass = FALSE; pass <= TRUE; pass++)
    for (guint32 node = 0; node < graph->n_nodes && self->tree->n_places < graph->n_nodes; node++)
      if (!is_visited (self, node) && referred[node] == pass)
        search_from (self, node, marker);
}

/* Turns the extras' targets into places, and sorts them by those. Edges from dead nodes to live ones go. */
static void
sort_extras (Search *self)
{
  const DhHeapDominators *tree = self->tree;
  g_autofree Extra *extras = self->extras;
  guint32 *places = self->stack, *ends = self->stack;
  gsize n = 0;

  for (guint32 place = 0; place < tree->n_places; place++)
    places[tree->nodes[place]] = place;
  for (gsize i = 0; i < self->n_extras; i++)
    {
      extras[n] = (Extra){ extras[i].source, places[extras[i].target] };
      n += extras[n].target >= (extras[n].source < tree->first_unreachable ? 1 : tree->first_unreachable);
    }

  memset (ends, 0, tree->n_places * sizeof *ends);
  for (gsize i = 0; i < n; i++)
    ends[extras[i].target]++;
  for (guint32 place = 1; place < tree->n_places; place++)
    ends[place] += ends[place - 1];
  self->extras = DH_HEAP_ARRAY (Extra, self->n_extras = n);
  for (gsize i = 0; i < n; i++)
    self->extras[--ends[extras[i].target]] = extras[i];
}

/* A place in the forest of those handled so far. `least` is the place with the least semidominator from this
 * one up to, but not including, `ancestor`. */
typedef struct
{
  guint32 ancestor;
  guint32 least;
  guint32 least_semi;
  guint32 semi; /* until the place is handled: the first of those that wait for it, or 0 */
} Link;

/* Shortens the way from place to its root, the first place before `linked`. */
static inline const Link *
evaluate (Link *links, guint32 *stack, guint32 place, guint32 linked)
{
  guint32 depth = 0, at = place;

  for (; links[at].ancestor >= linked; at = links[at].ancestor)
    stack[depth++] = at;
  while (depth > 0)
    {
      const Link *above = &links[at];
      Link *below = &links[at = stack[--depth]];

      below->ancestor = above->ancestor;
      if (above->least_semi < below->least_semi)
        {
          below->least = above->least;
          below->least_semi = above->least_semi;
        }
    }
  return &links[place];
}

static void
find_dominators (Search *search, Link *links)
{
  guint32 n = search->tree->n_places;
  guint32 *dominators = search->tree->parents; /* it also chains the places that wait */
  gsize n_extras = search->n_extras;

  for (guint32 place = n; place-- > 0;)
    {
      guint32 parent = dominators[place], semi = parent;

      for (guint32 waiting = links[place].semi, next; waiting != 0; waiting = next)
        {
          const Link *link = evaluate (links, search->stack, waiting, place + 1);

          next = dominators[waiting];
          dominators[waiting] = link->least_semi < place ? link->least : place;
        }

      for (; n_extras > 0 && search->extras[n_extras - 1].target == place; n_extras--)
        {
          guint32 source = search->extras[n_extras - 1].source;
          guint32 candidate =
              source <= place ? source : evaluate (links, search->stack, source, place + 1)->least_semi;

          semi = MIN (semi, candidate);
          if (n_extras > LOOK_AHEAD)
            __builtin_prefetch (&links[search->extras[n_extras - LOOK_AHEAD].source]);
        }

      links[place] = (Link){ parent, place, semi, semi };
      if (semi != parent)
        {
          dominators[place] = links[semi].semi;
          links[semi].semi = place;
        }
    }

  for (guint32 place = 1; place < n; place++)
    if (dominators[place] != links[place].semi)
      dominators[place] = dominators[dominators[place]];
}

/* Adds a node's retained size to its type unless the walk is inside another node of that type. */
static void
sum_types (DhHeapDominators *self, guint32 n_types, const guint32 *types, const guint32 *children,
           const guint32 *siblings)
{
  g_autofree guint32 *inside = g_new0 (guint32, n_types);
  guint32 place = 0;

  self->type_retained = g_new0 (guint64, n_types);
  do
    {
      if (inside[types[place]]++ == 0)
        self->type_retained[types[place]] += self->retained[place];
      if (children[place] != 0)
        {
          place = children[place];
          continue;
        }
      for (; place != 0; place = self->parents[place])
        {
          inside[types[place]]--;
          if (siblings[place] != 0)
            {
              place = siblings[place];
              break;
            }
        }
    }
  while (place != 0);
}

/* Takes over the forest's memory, which has room for the sizes and two more numbers a place. */
static void
sum_retained (DhHeapDominators *self, const DhHeapGraph *graph, guint32 *types, gpointer room)
{
  guint32 *children = (guint32 *) ((guint64 *) room + self->n_places), *siblings = children + self->n_places;

  G_STATIC_ASSERT (sizeof (Link) == sizeof (guint64) + 2 * sizeof (guint32));
  self->retained = room;
  memset (children, 0, self->n_places * sizeof *children);
  for (guint32 place = 0; place < self->n_places; place++)
    {
      self->retained[place] = graph->sizes[self->nodes[place]];
      types[place] = graph->node_types[self->nodes[place]];
    }
  for (guint32 place = self->n_places - 1; place > 0; place--)
    {
      guint32 parent = self->parents[place];

      self->retained[parent] += self->retained[place];
      siblings[place] = children[parent];
      children[parent] = place;
    }
  sum_types (self, graph->types->len, types, children, siblings);
  DH_HEAP_RESIZE (self->retained, self->n_places);
}

DhHeapDominators *
dh_heap_dominators_new (const DhHeapGraph *graph)
{
  DhHeapDominators *self = g_new0 (DhHeapDominators, 1);
  g_autofree guint64 *visited = g_new0 (guint64, graph->n_nodes / 64 + 1);
  g_autofree guint32 *scratch = DH_HEAP_ARRAY (guint32, graph->n_nodes);
  Search search = { graph, self, visited, scratch };
  Link *links = DH_HEAP_ZEROS (Link, graph->n_nodes);

  self->nodes = DH_HEAP_ARRAY (guint32, graph->n_nodes);
  self->parents = DH_HEAP_ARRAY (guint32, graph->n_nodes);
  search_from (&search, graph->top, 0);
  search_unreachable (&search);
  if (search.n_extras > 0)
    {
      sort_extras (&search);
      find_dominators (&search, links);
      g_free (search.extras);
    }
  sum_retained (self, graph, scratch, links);
  return self;
}

void
dh_heap_dominators_free (DhHeapDominators *self)
{
  g_free (self->nodes);
  g_free (self->parents);
  g_free (self->retained);
  g_free (self->type_retained);
  g_free (self);
}

guint32
dh_heap_dominators_find (const DhHeapDominators *self, guint32 node)
{
  guint32 place = 0;

  while (self->nodes[place] != node)
    place++;
  return place;
}
