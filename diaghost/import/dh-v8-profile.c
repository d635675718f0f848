#include "diaghost/import/dh-v8-profile.h"

#include <math.h>

#include "base/dh-memory.h"
#include "base/dh-parallel.h"

typedef struct
{
  guint32 parent; /* its index plus 1 */
  gboolean is_visited, is_idle;
  guint32 function, file;
  guint32 caller_stack, stack;
} Resolved;

/* The stacks that a node's samples get. V8 tells how many of them hit each line, but not which, so the lines
 * are dealt out: lines 3, 3, 3, 7, 7 with stride 3 give 3, 7, 3, 7, 3. This is read for every sample, so it
 * is small. */
typedef struct
{
  guint32 n_samples, cursor;
  guint32 stride; /* 0 if they all get one stack */
  guint32 first;  /* that stack, or else the first of its slots */
} Deck;

/* Many nodes are calls of one function. */
#define N_RECENT_FUNCTIONS 16384

typedef struct
{
  guint32 name, url, line, column;
  guint32 function, file, frame; /* the frame is at its declaration */
  gboolean is_idle;
} Function;

/* Samples can be a little out of order; one that steps back stands for no time. */
typedef struct
{
  double now_us, latest_us;
} Clock;

typedef struct
{
  const DhV8Profile *profile;
  const DhJsonWalk *walk;
  DhBuilder *builder;
  GHashTable *sparse_ids; /* id to index plus 1, for ids that `dense_ids` does not reach */
  guint32 *dense_ids;
  gsize n_dense;
  Resolved *nodes;
  Deck *decks;
  DhArray slots;     /* stacks */
  GHashTable *files; /* by their URL's text */
  Function *recent;
  gsize recent_mask;
  guint32 *stacks; /* by sample; at first its node */
  Clock *clocks;   /* at the start of each block of samples */
} Adder;

static void
end_tick (gpointer data)
{
  DhV8Profile *self = data;

  self->ticks.item_size = sizeof (double);
  DH_PUSH (self->ticks, double) = self->node.tick_line;
  DH_PUSH (self->ticks, double) = self->node.tick_count;
}

static void
end_node (gpointer data)
{
  DhV8Profile *self = data;

  self->nodes.item_size = sizeof (DhV8Node);
  DH_PUSH (self->nodes, DhV8Node) = (DhV8Node){
    .id = dh_to_u32 (self->node.id + 1),
    .parent = self->node.parent > 0 ? dh_to_u32 (self->node.parent + 1) : 0,
    .name = self->node.name,
    .url = self->node.url,
    .line = dh_to_u32 (self->node.line + 1),
    .column = dh_to_u32 (self->node.column + 1),
    .own_weight = dh_to_u32 (self->node.hit_count),
    .n_children = self->children.len - self->n_owned_children,
    .n_ticks = self->ticks.len - self->n_owned_ticks,
  };
  self->n_owned_children = self->children.len;
  self->n_owned_ticks = self->ticks.len;
  memset (&self->node, 0, sizeof self->node);
}

static const DhJsonRule call_frame_rules[] = {
  DH_JSON_FIELD ("functionName", TEXT, DhV8Profile, node.name),
  DH_JSON_FIELD ("url", TEXT, DhV8Profile, node.url),
  DH_JSON_FIELD ("lineNumber", NUMBER, DhV8Profile, node.line),
  DH_JSON_FIELD ("columnNumber", NUMBER, DhV8Profile, node.column),
  { 0 },
};

static const DhJsonRule tick_rules[] = {
  DH_JSON_FIELD ("line", NUMBER, DhV8Profile, node.tick_line),
  DH_JSON_FIELD ("ticks", NUMBER, DhV8Profile, node.tick_count),
  { 0 },
};

static const DhJsonRule node_rules[] = {
  DH_JSON_FIELD ("id", NUMBER, DhV8Profile, node.id),
  DH_JSON_MEMBERS ("callFrame", call_frame_rules),
  DH_JSON_FIELD ("hitCount", NUMBER, DhV8Profile, node.hit_count),
  DH_JSON_FIELD ("children", NUMBERS, DhV8Profile, children),
  DH_JSON_FIELD ("parent", NUMBER, DhV8Profile, node.parent),
  DH_JSON_EACH ("positionTicks", tick_rules, end_tick),
  { 0 },
};

const DhJsonRule dh_v8_profile_rules[] = {
  DH_JSON_EACH ("nodes", node_rules, end_node),
  DH_JSON_FIELD ("startTime", NUMBER, DhV8Profile, start_us),
  DH_JSON_FIELD ("endTime", NUMBER, DhV8Profile, end_us),
  DH_JSON_FIELD ("samples", NUMBERS, DhV8Profile, samples),
  DH_JSON_FIELD ("timeDeltas", NUMBERS, DhV8Profile, deltas),
  DH_JSON_FIELD ("lines", NUMBERS, DhV8Profile, lines),
  DH_JSON_MEMBERS ("cpuProfile", dh_v8_profile_rules),
  { 0 },
};

void
dh_v8_profile_clear (DhV8Profile *self)
{
  DhArray *lists[] = { &self->nodes,   &self->children, &self->ticks,
                       &self->samples, &self->deltas,   &self->lines };

  for (guint i = 0; i < G_N_ELEMENTS (lists); i++)
    dh_array_clear (lists[i]);
  *self = (DhV8Profile){ 0 };
}

static void
append (DhArray *to, const DhArray *from, gsize n_items)
{
  if (n_items == 0)
    return;
  to->item_size = from->item_size;
  memcpy (dh_array_extend (to, n_items), from->data, n_items * from->item_size);
}

void
dh_v8_profile_absorb (DhV8Profile *self, DhV8Profile *chunk)
{
  /* A chunk leaves its lines out when none is known. */
  if (chunk->lines.len > 0 && chunk->lines.len == chunk->samples.len)
    {
      self->lines.item_size = sizeof (double);
      dh_array_fill_to (&self->lines, self->samples.len);
      append (&self->lines, &chunk->lines, chunk->lines.len);
    }
  append (&self->nodes, &chunk->nodes, chunk->nodes.len);
  append (&self->children, &chunk->children, chunk->n_owned_children);
  append (&self->ticks, &chunk->ticks, chunk->n_owned_ticks);
  append (&self->samples, &chunk->samples, chunk->samples.len);
  append (&self->deltas, &chunk->deltas, chunk->deltas.len);
  if (chunk->start_us > 0)
    self->start_us = chunk->start_us;
  dh_v8_profile_clear (chunk);
}

/* A node's index plus 1, or 0. Ids are kept plus 1 too. */
static inline gsize
find_node (const Adder *self, guint32 id)
{
  return id < self->n_dense
             ? self->dense_ids[id]
             : GPOINTER_TO_SIZE (g_hash_table_lookup (self->sparse_ids, GUINT_TO_POINTER (id)));
}

static inline gsize
find_sampled_node (const Adder *self, gsize sample)
{
  double id = DH_ITEM (self->profile->samples, double, sample);

  return id >= 0 && id < G_MAXINT32 ? find_node (self, (guint32) id + 1) : 0;
}

static void
link_nodes (Adder *self)
{
  const DhV8Profile *profile = self->profile;
  const DhV8Node *nodes = profile->nodes.data;
  gsize next_child = 0;

  for (gsize i = 0; i < profile->nodes.len; i++)
    if (nodes[i].id < self->n_dense)
      self->dense_ids[nodes[i].id] = i + 1;
    else
      g_hash_table_insert (self->sparse_ids, GUINT_TO_POINTER (nodes[i].id), GSIZE_TO_POINTER (i + 1));
  for (gsize i = 0; i < profile->nodes.len; i++)
    {
      if (nodes[i].parent != 0)
        self->nodes[i + 1].parent = find_node (self, nodes[i].parent);
      for (gsize c = 0; c < nodes[i].n_children; c++)
        self->nodes[find_node (self, dh_to_u32 (DH_ITEM (profile->children, double, next_child++) + 1))]
            .parent = i + 1;
    }
}

static guint32
stack_at_line (Adder *self, const Resolved *node, guint32 line)
{
  return dh_builder_stack (self->builder, node->caller_stack,
                           dh_builder_source_frame (self->builder, node->function, node->file, line));
}

static guint32
find_file (Adder *self, guint32 url)
{
  guint32 file = GPOINTER_TO_UINT (g_hash_table_lookup (self->files, GUINT_TO_POINTER (url)));

  if (file == 0)
    {
      file = dh_file_for_url (self->builder, dh_json_walk_text (self->walk, url));
      g_hash_table_insert (self->files, GUINT_TO_POINTER (url), GUINT_TO_POINTER (file));
    }
  return file;
}

static const Function *
find_function (Adder *self, const DhV8Node *node)
{
  Function *function = &self->recent[(node->name + node->line * 31) & self->recent_mask];
  const char *name = dh_json_walk_text (self->walk, node->name);
  DhFunctionInfo info = { .line = node->line, .column = node->column, .kind = DH_CODE_SCRIPT };

  if (function->frame != 0 && function->name == node->name && function->url == node->url &&
      function->line == node->line && function->column == node->column)
    return function;

  info.name = name[0] != '\0' ? name : "(anonymous)";
  if (node->url != 0)
    info.file = find_file (self, node->url);
  else if (name[0] == '(')
    info.kind = DH_CODE_MARKER;
  *function = (Function){ node->name,
                          node->url,
                          node->line,
                          node->column,
                          dh_builder_function (self->builder, &info),
                          info.file,
                          .is_idle = g_str_equal (name, "(idle)") };
  function->frame =
      dh_builder_source_frame (self->builder, function->function, info.file, info.file != 0 ? info.line : 0);
  return function;
}

/* The profile has no call sites, so a caller stands at its declaration. */
static void
resolve_node (Adder *self, gsize index)
{
  const DhV8Node *node = &DH_ITEM (self->profile->nodes, DhV8Node, index - 1);
  Resolved *resolved = &self->nodes[index];
  const Function *function;

  if (resolved->parent == 0 && g_str_equal (dh_json_walk_text (self->walk, node->name), "(root)"))
    return;
  function = find_function (self, node);
  resolved->is_idle = function->is_idle;
  resolved->function = function->function;
  resolved->file = function->file;
  resolved->caller_stack = self->nodes[resolved->parent].stack;
  resolved->stack = dh_builder_stack (self->builder, resolved->caller_stack, function->frame);
}

/* Nodes come in any order, and in a damaged file may form a loop. */
static void
resolve_nodes (Adder *self)
{
  g_auto (DhArray) chain = DH_ARRAY_OF (gsize);

  self->nodes[0].is_visited = TRUE;
  for (gsize i = 1; i <= self->profile->nodes.len; i++)
    {
      for (gsize at = i; !self->nodes[at].is_visited; at = self->nodes[at].parent)
        {
          self->nodes[at].is_visited = TRUE;
          DH_PUSH (chain, gsize) = at;
        }
      while (chain.len > 0)
        resolve_node (self, DH_ITEM (chain, gsize, --chain.len));
    }
}

static gsize
choose_stride (gsize n)
{
  for (gsize stride = (gsize) ((double) n * 0.618) + 1;; stride++)
    {
      gsize a = n, b = stride;

      while (b != 0)
        {
          gsize rest = a % b;

          a = b;
          b = rest;
        }
      if (a == 1)
        return stride % n;
    }
}

static void
fill_deck (Adder *self, const Resolved *node, Deck *deck, const double *ticks, gsize n_numbers)
{
  gsize first_slot = self->slots.len;
  double total = 0, seen = 0;

  deck->first = node->stack;
  for (gsize t = 0; t < n_numbers && node->file != 0; t += 2)
    total += dh_to_u32 (ticks[t + 1]);
  if (total == 0 || deck->n_samples == 0)
    return;
  if (n_numbers == 2)
    {
      deck->first = stack_at_line (self, node, dh_to_u32 (ticks[0]));
      return;
    }
  for (gsize t = 0; t < n_numbers; t += 2)
    {
      guint32 stack = stack_at_line (self, node, dh_to_u32 (ticks[t]));

      seen += dh_to_u32 (ticks[t + 1]);
      while (self->slots.len - first_slot < (gsize) round (seen / total * deck->n_samples))
        DH_PUSH (self->slots, guint32) = stack;
    }
  deck->stride = choose_stride (deck->n_samples);
  deck->first = deck->stride != 0 ? first_slot : DH_ITEM (self->slots, guint32, first_slot);
}

static void
deal_stacks (Adder *self)
{
  const DhV8Profile *profile = self->profile;
  guint32 *stacks = self->stacks;
  gsize next_tick = 0;

  for (gsize i = 0; i < profile->nodes.len; i++)
    {
      gsize n_ticks = DH_ITEM (profile->nodes, DhV8Node, i).n_ticks;

      fill_deck (self, &self->nodes[i + 1], &self->decks[i + 1],
                 n_ticks > 0 ? &DH_ITEM (profile->ticks, double, next_tick) : NULL, n_ticks);
      next_tick += n_ticks;
    }
  for (gsize i = 0; i < profile->samples.len; i++)
    {
      const Resolved *node = &self->nodes[stacks[i]];
      Deck *deck = &self->decks[stacks[i]];

      if (i < profile->lines.len && DH_ITEM (profile->lines, double, i) > 0 && node->file != 0)
        stacks[i] = stack_at_line (self, node, dh_to_u32 (DH_ITEM (profile->lines, double, i)));
      else if (deck->stride == 0)
        stacks[i] = deck->first;
      else
        {
          deck->cursor = ((guint64) deck->cursor + deck->stride) % deck->n_samples;
          stacks[i] = DH_ITEM (self->slots, guint32, deck->first + deck->cursor);
        }
    }
}

/* Returns the time that the sample stands for, or NAN. */
static inline double
advance_clock (Clock *clock, const DhArray *deltas, gsize sample)
{
  double before_us = clock->latest_us;

  clock->now_us += sample < deltas->len ? DH_ITEM (*deltas, double, sample) : 0;
  if (!(clock->now_us > before_us))
    return NAN;
  clock->latest_us = clock->now_us;
  return (clock->now_us - before_us) * 1e3;
}

/* Each pass does little, so that the processor can wait for many of its random reads at once. */
static void
index_samples (Adder *self)
{
  const DhV8Profile *profile = self->profile;
  Clock clock = { profile->start_us, profile->start_us };

  dh_memory_populate (self->stacks, profile->samples.len * sizeof *self->stacks);
  for (gsize i = 0; i < profile->samples.len; i++)
    self->stacks[i] = find_sampled_node (self, i);
  for (gsize i = 0; i < profile->samples.len; i++)
    self->decks[self->stacks[i]].n_samples++;
  for (gsize i = 0; i < profile->samples.len; i++)
    {
      if (i % DH_BLOCK_ROWS == 0)
        self->clocks[i / DH_BLOCK_ROWS] = clock;
      advance_clock (&clock, &profile->deltas, i);
    }
}

/* Neither job needs the other's results. */
static gboolean
prepare (guint job, gpointer self, GError **error)
{
  (job == 0 ? resolve_nodes : index_samples) (self);
  return TRUE;
}

enum
{
  SINK_SAMPLES,
  SINK_WALL,
  SINK_BUSY,
};

typedef struct
{
  const Adder *adder;
  guint n_sinks;
  guint32 thread;
  gint64 origin_ns;
} Samples;

static void
fill_block (DhSampleBlock *block, gpointer data)
{
  const Samples *self = data;
  const Adder *adder = self->adder;
  Clock clock = adder->clocks[block->first / DH_BLOCK_ROWS];

  for (gsize i = 0, row = block->first; i < block->count; i++, row++)
    {
      double wall_ns = advance_clock (&clock, &adder->profile->deltas, row);

      block->samples[i] =
          (DhSample){ dh_to_ns (clock.now_us * 1e3) - self->origin_ns, self->thread, adder->stacks[row] };
      block->weights[SINK_SAMPLES][i] = 1;
      block->weights[SINK_WALL][i] = wall_ns;
      if (self->n_sinks > SINK_BUSY)
        block->weights[SINK_BUSY][i] = adder->nodes[find_sampled_node (adder, row)].is_idle ? NAN : wall_ns;
    }
}

static void
add_samples (Adder *self, guint32 thread, gint64 origin_ns, const DhHandover *handover)
{
  gsize n_samples = self->profile->samples.len;
  DhMetricSink sinks[] = { [SINK_SAMPLES] = { self->builder, "samples", "count", handover },
                           [SINK_WALL] = { self->builder, "wall", "nanoseconds", handover },
                           [SINK_BUSY] = { self->builder, "busy", "nanoseconds", handover } };
  guint n_sinks = handover != NULL ? SINK_BUSY + 1 : SINK_WALL + 1;

  deal_stacks (self);
  dh_metric_sinks_add (sinks, n_sinks, n_samples, fill_block, &(Samples){ self, n_sinks, thread, origin_ns });
  dh_builder_count_samples (self->builder, n_samples);
  dh_builder_count_loss (self->builder, "badRecords", self->decks[0].n_samples,
                         "samples name a node that the profile lacks");
}

/* The list of samples is optional. */
static void
add_own_weights (Adder *self, guint32 thread, const DhHandover *handover)
{
  gboolean is_heap = self->profile->is_heap;
  DhMetricSink sink = { self->builder, is_heap ? "liveBytes" : "samples", is_heap ? "bytes" : "count",
                        handover };

  for (gsize i = 0; i < self->profile->nodes.len; i++)
    {
      double weight = DH_ITEM (self->profile->nodes, DhV8Node, i).own_weight;

      if (!(weight > 0))
        continue;
      dh_metric_sink_add (&sink, &(DhSample){ 0, thread, self->nodes[i + 1].stack, 0, weight });
      dh_builder_count_samples (self->builder, is_heap ? 1 : dh_to_u32 (weight));
    }
}

static void
adder_init (Adder *self, const DhV8Profile *profile, const DhJsonWalk *walk, DhBuilder *builder)
{
  gsize n_nodes = profile->nodes.len + 1;
  gsize n_recent = MIN ((gsize) 1 << g_bit_storage (n_nodes), N_RECENT_FUNCTIONS);

  *self = (Adder){
    .profile = profile,
    .walk = walk,
    .builder = builder,
    .sparse_ids = g_hash_table_new (NULL, NULL),
    .dense_ids = g_new0 (guint32, 2 * n_nodes),
    .n_dense = 2 * n_nodes,
    .nodes = dh_new0_populated (Resolved, n_nodes),
    .decks = g_new0 (Deck, n_nodes),
    .slots = DH_ARRAY_OF (guint32),
    .files = g_hash_table_new (NULL, NULL),
    .recent = g_new0 (Function, n_recent),
    .recent_mask = n_recent - 1,
    .stacks = g_new (guint32, profile->samples.len),
    .clocks = g_new (Clock, profile->samples.len / DH_BLOCK_ROWS + 1),
  };
}

static void
adder_clear (Adder *self)
{
  g_hash_table_unref (self->sparse_ids);
  g_hash_table_unref (self->files);
  dh_array_clear (&self->slots);
  g_free (self->dense_ids);
  g_free (self->nodes);
  g_free (self->decks);
  g_free (self->recent);
  g_free (self->stacks);
  g_free (self->clocks);
}

void
dh_v8_profile_add (const DhV8Profile *self, const DhJsonWalk *walk, DhBuilder *builder, guint32 thread,
                   gint64 origin_ns, const DhHandover *handover)
{
  Adder adder;

  adder_init (&adder, self, walk, builder);
  link_nodes (&adder);
  dh_parallel_for (self->samples.len > 0 ? 2 : 1, prepare, &adder, NULL);
  if (self->samples.len > 0)
    add_samples (&adder, thread, origin_ns, handover);
  else
    add_own_weights (&adder, thread, handover);
  adder_clear (&adder);
}
