#include "diaghost/collect/linux/agent/dh-sums.h"

#include "diaghost/agent/dh-agent-region.h"
#include "diaghost/model/dh-intern.h"

#include <string.h>

#define FIRST_SLICE_NS G_GINT64_CONSTANT (1000000)
#define RECENT_BITS 13
#define MAX_DOUBLINGS 9
#define ENTRIES_PER_DOUBLING 100000

struct _DhSums
{
  DhSumFunc write;
  gpointer user_data;
  DhRecords keys;  /* DhSumKey */
  DhArray entries; /* DhSum, by key; time_ns is 0 while one is unused */
  guint64 n_written;
  gint64 slice_ns, flushed_ns;
  guint32 recent[1 << RECENT_BITS]; /* guesses at a key's entry, which save most look-ups */
};

static void
start_afresh (DhSums *self)
{
  dh_records_init (&self->keys, sizeof (DhSumKey));
  self->entries = DH_ARRAY_OF (DhSum);
}

static void
clear (DhSums *self)
{
  dh_records_clear (&self->keys);
  dh_array_clear (&self->entries);
}

DhSums *
dh_sums_new (DhSumFunc write, gpointer user_data)
{
  DhSums *self = g_new (DhSums, 1);

  *self = (DhSums){ write, user_data, .slice_ns = FIRST_SLICE_NS };
  start_afresh (self);
  return self;
}

void
dh_sums_free (DhSums *self)
{
  clear (self);
  g_free (self);
}

static void
write_entry (DhSums *self, const DhSum *entry)
{
  if (entry->time_ns == 0)
    return;

  self->write (entry, self->user_data);
  self->n_written++;
  self->slice_ns = FIRST_SLICE_NS << MIN (self->n_written / ENTRIES_PER_DOUBLING, MAX_DOUBLINGS);
}

static inline DhSum *
find_entry (DhSums *self, DhSumKey key)
{
  guint64 mixed = (guint64) (key.stack + (key.thread << 20)) << 24 ^ key.subject ^ (guint64) key.run << 8;
  guint32 *index = &self->recent[dh_agent_hash (mixed, RECENT_BITS)];
  DhSum *entries = self->entries.data;

  if (G_LIKELY (*index < self->entries.len && memcmp (&entries[*index].key, &key, sizeof key) == 0))
    return &entries[*index];

  *index = dh_records_intern (&self->keys, &key);
  dh_array_fill_to (&self->entries, *index + 1);
  return (DhSum *) self->entries.data + *index;
}

DhSum *
dh_sums_at (DhSums *self, DhSumKey key, gint64 time_ns)
{
  DhSum *entry = find_entry (self, key);

  if (entry->time_ns == 0 || ABS (time_ns - entry->time_ns) >= self->slice_ns)
    {
      write_entry (self, entry);
      *entry = (DhSum){ key, MAX (time_ns, 1) };
    }
  return entry;
}

void
dh_sums_flush (DhSums *self, gint64 now_ns)
{
  if (now_ns - self->flushed_ns < self->slice_ns)
    return;

  for (gsize i = 0; i < self->entries.len; i++)
    write_entry (self, (DhSum *) self->entries.data + i);
  clear (self);
  start_afresh (self);
  self->flushed_ns = now_ns;
}
