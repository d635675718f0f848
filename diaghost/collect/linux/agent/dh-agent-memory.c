/* Native allocations and frees. A free counts where its block was allocated, so that what is live in the end
 * shows the leaks. C has no types, so blocks are told apart by size. */
#include "diaghost/collect/linux/agent/dh-agent-peer.h"
#include "diaghost/collect/linux/agent/dh-blocks.h"
#include "diaghost/model/dh-standard-tables.h"

#include <math.h>

#define N_SIZE_CLASSES 65
#define SMALLEST_CLASS 4
#define N_RECENT_FREES 64

enum
{
  BYTES,
  OBJECTS,
  FREED_BYTES,
  FREED_OBJECTS,
  N_VALUES
};

typedef struct
{
  DhAgentPeer *peer;
  DhSums *sums;
  DhTable *metrics[N_VALUES], *live_bytes, *live_objects, *table;
  DhBlocks blocks;
  DhBlock last_free[N_RECENT_FREES]; /* by tid */
  char *class_names[N_SIZE_CLASSES];
  guint32 class_labels[N_SIZE_CLASSES];
} Memory;

static void
name_size_class (Memory *self, guint size_class)
{
  g_autofree char *limit =
      g_format_size_full (G_GUINT64_CONSTANT (1) << MIN (size_class, 63), G_FORMAT_SIZE_IEC_UNITS);
  g_autofree char *floor =
      g_format_size_full (G_GUINT64_CONSTANT (1) << (size_class - 1), G_FORMAT_SIZE_IEC_UNITS);

  self->class_names[size_class] = size_class == SMALLEST_CLASS
                                      ? g_strdup_printf ("up to %s", limit)
                                      : g_strdup_printf ("over %s, up to %s", floor, limit);
  self->class_labels[size_class] =
      dh_builder_labels (self->peer->builder, 0, "size", self->class_names[size_class]);
}

static void
write_entry (const DhSum *entry, gpointer user_data)
{
  Memory *self = user_data;
  const double *values = entry->values;
  guint size_class = entry->key.subject;
  DhCell row[DH_ALLOCATION_N_COLUMNS];
  guint32 labels;

  if (self->class_names[size_class] == NULL)
    name_size_class (self, size_class);
  labels = self->class_labels[size_class];
  for (guint i = 0; i < N_VALUES; i++)
    dh_agent_peer_add_sample (self->peer, self->metrics[i], entry, labels, values[i]);
  dh_agent_peer_add_sample (self->peer, self->live_bytes, entry, labels, values[BYTES] - values[FREED_BYTES]);
  dh_agent_peer_add_sample (self->peer, self->live_objects, entry, labels,
                            values[OBJECTS] - values[FREED_OBJECTS]);

  dh_row_init (row, &dh_allocations_table);
  row[DH_ALLOCATION_TIME].time_ns = entry->time_ns;
  row[DH_ALLOCATION_THREAD].id = entry->key.thread;
  row[DH_ALLOCATION_TYPE].text = self->class_names[size_class];
  row[DH_ALLOCATION_BYTES].number = values[BYTES];
  row[DH_ALLOCATION_OBJECTS].number = values[OBJECTS];
  row[DH_ALLOCATION_FREED_BYTES].number = values[FREED_BYTES];
  row[DH_ALLOCATION_FREED_OBJECTS].number = values[FREED_OBJECTS];
  row[DH_ALLOCATION_ACCURACY].text =
      size_class > 63 || self->peer->shared->sample_bytes <= (G_GUINT64_CONSTANT (1) << size_class >> 1) + 1
          ? "exact"
          : "sampled";
  dh_table_append (self->table, row);
}

/* `first` is BYTES or FREED_BYTES. */
static void
sum_block (Memory *self, const DhBlock *block, gint64 time_ns, guint first, double sign)
{
  DhSum *entry = dh_sums_at (self->sums, block->key, time_ns);

  entry->values[first] += sign * block->bytes;
  entry->values[first + 1] += sign * block->objects;
}

static void
on_free (gpointer state, const DhAgentRecord *record)
{
  Memory *self = state;
  DhBlock *block = dh_blocks_find (&self->blocks, record->event->subject);

  if (block->address == 0)
    return;

  sum_block (self, block, record->time_ns, FREED_BYTES, 1);
  self->last_free[record->thread->tid % N_RECENT_FREES] = *block;
  dh_blocks_remove (&self->blocks, block);
}

static void
on_keep (gpointer state, const DhAgentRecord *record)
{
  Memory *self = state;
  const DhBlock *block = &self->last_free[record->thread->tid % N_RECENT_FREES];

  if (block->address != record->event->subject || block->address == 0)
    return;

  sum_block (self, block, record->time_ns, FREED_BYTES, -1);
  dh_blocks_put (&self->blocks, dh_blocks_find (&self->blocks, block->address), block);
}

static void
on_allocate (gpointer state, const DhAgentRecord *record)
{
  Memory *self = state;
  guint64 size = record->event->amount, n_points = record->event->detail;
  guint size_class = MAX (g_bit_storage (MAX (size, 1) - 1), SMALLEST_CLASS);
  DhBlock block = { record->event->subject, dh_agent_record_get_key (record, size_class), (double) size, 1 };
  DhBlock *slot = dh_blocks_find (&self->blocks, block.address);

  /* Binary fractions add up without error, so that nothing is left over when all blocks have been freed. */
  if (n_points != 0)
    {
      double stretches = (double) n_points * (double) self->peer->shared->sample_bytes;

      block.bytes = size != 0 ? stretches : 0;
      block.objects = round (stretches / (double) MAX (size, 1) * 1024) / 1024;
    }

  /* If the address is still taken, its free was dropped. */
  if (slot->address != 0)
    sum_block (self, slot, record->time_ns, FREED_BYTES, 1);
  sum_block (self, &block, record->time_ns, BYTES, 1);
  dh_blocks_put (&self->blocks, slot, &block);
}

static gpointer
memory_create (DhAgentPeer *peer)
{
  Memory *self = g_new0 (Memory, 1);

  self->peer = peer;
  self->sums = dh_sums_new (write_entry, self);
  dh_blocks_init (&self->blocks);
  self->metrics[BYTES] = dh_builder_metric (peer->builder, "allocatedBytes", "bytes");
  self->metrics[OBJECTS] = dh_builder_metric (peer->builder, "allocatedObjects", "count");
  self->live_bytes = dh_builder_live_metric (peer->builder, "liveBytes", "bytes");
  self->live_objects = dh_builder_live_metric (peer->builder, "liveObjects", "count");
  self->metrics[FREED_BYTES] = dh_builder_metric (peer->builder, "freedBytes", "bytes");
  self->metrics[FREED_OBJECTS] = dh_builder_metric (peer->builder, "freedObjects", "count");
  self->table = dh_builder_table (peer->builder, &dh_allocations_table);
  return self;
}

static void
memory_flush (gpointer state, gint64 now_ns)
{
  dh_sums_flush (((Memory *) state)->sums, now_ns);
}

/* What exec discards has not leaked. */
static void
memory_end (gpointer state, DhAgentEnd end, gint64 time_ns)
{
  Memory *self = state;

  for (gsize i = 0; end == DH_AGENT_END_EXEC && i < self->blocks.n_slots; i++)
    if (self->blocks.slots[i].address != 0)
      sum_block (self, &self->blocks.slots[i], time_ns, FREED_BYTES, 1);
}

static void
memory_free (gpointer state)
{
  Memory *self = state;

  for (guint i = 0; i < N_SIZE_CLASSES; i++)
    g_free (self->class_names[i]);
  dh_blocks_clear (&self->blocks);
  dh_sums_free (self->sums);
  g_free (self);
}

const DhAgentTool dh_agent_tool_memory = {
  .tools = DH_AGENT_ALLOCATIONS,
  .create = memory_create,
  .handlers = { [DH_EVENT_ALLOCATE] = on_allocate, [DH_EVENT_FREE] = on_free, [DH_EVENT_KEEP] = on_keep },
  .flush = memory_flush,
  .end = memory_end,
  .free = memory_free,
};
