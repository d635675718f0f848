/* Native locks. Waiting and holding count where the lock was taken, and releases where it was let go. */
#include "diaghost/collect/linux/agent/dh-agent-peer.h"
#include "diaghost/model/dh-standard-tables.h"

#define OWNER_BITS 12
#define MAX_HELD 4096

enum
{
  ACQUIRES,
  CONTENTIONS,
  WAIT_NS,
  MAX_WAIT_NS,
  HELD_NS,
  RELEASES,
};

static const DhColumn lock_columns[] = {
  { "timeMs", "First", "milliseconds", DH_COLUMN_TIME, DH_FOLD_MIN, .hidden = TRUE },
  { "thread", "Thread", NULL, DH_COLUMN_THREAD, DH_FOLD_FIRST, .hidden = TRUE },
  DH_SITE_COLUMNS ("Taken in"),
  { "lock", "First lock", NULL, DH_COLUMN_TEXT, DH_FOLD_FIRST },
  { "acquires", "Acquires", "count", DH_COLUMN_NUMBER, DH_FOLD_SUM },
  { "contentions", "Waits", "count", DH_COLUMN_NUMBER, DH_FOLD_SUM },
  { "waitNs", "Waited", "nanoseconds", DH_COLUMN_NUMBER, DH_FOLD_SUM },
  { "maxWaitNs", "Longest wait", "nanoseconds", DH_COLUMN_NUMBER, DH_FOLD_MAX },
  { "heldNs", "Held", "nanoseconds", DH_COLUMN_NUMBER, DH_FOLD_SUM },
  { "stack", "Stack", NULL, DH_COLUMN_STACK, DH_FOLD_FIRST, .hidden = TRUE },
};
static const DhTableSpec locks_table = DH_TABLE_SPEC ("locks", "Locks", lock_columns, "waitNs", TRUE);

enum
{
  COLUMN_TIME,
  COLUMN_THREAD,
  COLUMN_LOCK = 5,
  COLUMN_FIRST_VALUE,
};

typedef struct
{
  guint64 lock;
  DhSumKey key;
  gint64 since_ns;
} Hold;

typedef struct
{
  DhAgentPeer *peer;
  DhSums *sums;
  DhTable *wait, *held, *acquires, *releases, *table, *waits;
  GHashTable *holds; /* a GArray of Hold by tid */

  /* Who took a lock last. It is a cache, since a program may have a lock in each of its objects. */
  struct
  {
    guint64 lock;
    guint32 thread;
  } owners[1 << OWNER_BITS];
} Locks;

static void
write_entry (const DhSum *entry, gpointer user_data)
{
  Locks *self = user_data;
  DhCell row[G_N_ELEMENTS (lock_columns)];
  char lock[24];

  dh_agent_peer_add_sample (self->peer, self->held, entry, 0, entry->values[HELD_NS]);
  dh_agent_peer_add_sample (self->peer, self->acquires, entry, 0, entry->values[ACQUIRES]);
  dh_agent_peer_add_sample (self->peer, self->releases, entry, 0, entry->values[RELEASES]);
  if (entry->note == 0)
    return;

  g_snprintf (lock, sizeof lock, "0x%" G_GINT64_MODIFIER "x", entry->note);
  dh_row_set_stack (row, &locks_table, entry->key.stack);
  row[COLUMN_TIME].time_ns = entry->time_ns;
  row[COLUMN_THREAD].id = entry->key.thread;
  row[COLUMN_LOCK].text = lock;
  for (guint i = 0; i <= HELD_NS; i++)
    row[COLUMN_FIRST_VALUE + i].number = entry->values[i];
  dh_table_append (self->table, row);
}

static DhSum *
sum_lock (Locks *self, DhSumKey key, gint64 time_ns, guint64 lock)
{
  DhSum *entry = dh_sums_at (self->sums, key, time_ns);

  if (entry->note == 0)
    entry->note = lock;
  return entry;
}

static GArray *
get_holds (Locks *self, const DhAgentThread *thread)
{
  GArray *holds = g_hash_table_lookup (self->holds, GUINT_TO_POINTER (thread->tid));

  if (holds == NULL)
    g_hash_table_insert (self->holds, GUINT_TO_POINTER (thread->tid),
                         holds = g_array_new (FALSE, FALSE, sizeof (Hold)));
  return holds;
}

static void
end_hold (Locks *self, GArray *holds, guint index, gint64 time_ns)
{
  const Hold *hold = &g_array_index (holds, Hold, index);

  sum_lock (self, hold->key, hold->since_ns, hold->lock)->values[HELD_NS] +=
      (double) MAX (time_ns - hold->since_ns, 0);
  g_array_remove_index (holds, index);
}

/* Each wait is a sample and a row of its own, at the time when it began. */
static void
on_wait (gpointer state, const DhAgentRecord *record)
{
  Locks *self = state;
  guint64 lock = record->event->subject;
  double wait_ns = dh_agent_peer_ticks_to_ns (self->peer, record->event->amount);
  gint64 start_ns = MAX (record->time_ns - (gint64) wait_ns, 0);
  guint slot = dh_agent_hash (lock, OWNER_BITS);
  DhCell row[DH_LOCK_WAIT_N_COLUMNS];
  DhSum *entry;
  char name[24];

  if (record->event->amount == 0)
    return;

  entry = sum_lock (self, dh_agent_record_get_key (record, 0), start_ns, lock);
  entry->values[CONTENTIONS]++;
  entry->values[WAIT_NS] += wait_ns;
  entry->values[MAX_WAIT_NS] = MAX (entry->values[MAX_WAIT_NS], wait_ns);
  dh_builder_add_sample (self->peer->builder, self->wait,
                         &(DhSample){ start_ns, record->thread->id, record->stack, 0, wait_ns });

  g_snprintf (name, sizeof name, "0x%" G_GINT64_MODIFIER "x", lock);
  dh_row_init (row, &dh_lock_waits_table);
  dh_row_set_stack (row, &dh_lock_waits_table, record->stack);
  row[DH_LOCK_WAIT_START].time_ns = start_ns;
  row[DH_LOCK_WAIT_DURATION].number = wait_ns / 1e6;
  row[DH_LOCK_WAIT_THREAD].id = record->thread->id;
  row[DH_LOCK_WAIT_LOCK].text = name;
  row[DH_LOCK_WAIT_OWNER].id = self->owners[slot].lock == lock ? self->owners[slot].thread : 0;
  dh_table_append (self->waits, row);
}

static void
on_acquire (gpointer state, const DhAgentRecord *record)
{
  Locks *self = state;
  Hold hold = { record->event->subject, dh_agent_record_get_key (record, 0), record->time_ns };
  GArray *holds = get_holds (self, record->thread);
  guint slot = dh_agent_hash (hold.lock, OWNER_BITS);

  on_wait (self, record);
  sum_lock (self, hold.key, record->time_ns, hold.lock)->values[ACQUIRES]++;
  self->owners[slot].lock = hold.lock;
  self->owners[slot].thread = record->thread->id;

  /* Locks that other threads release would pile up. */
  if (holds->len == MAX_HELD)
    g_array_remove_range (holds, 0, MAX_HELD / 2);
  g_array_append_val (holds, hold);
}

static void
on_release (gpointer state, const DhAgentRecord *record)
{
  Locks *self = state;
  GArray *holds = get_holds (self, record->thread);

  dh_sums_at (self->sums, dh_agent_record_get_key (record, 0), record->time_ns)->values[RELEASES]++;
  for (guint i = holds->len; i > 0; i--)
    if (g_array_index (holds, Hold, i - 1).lock == record->event->subject)
      {
        end_hold (self, holds, i - 1, record->time_ns);
        break;
      }
}

/* Releases go unseen in a pause, and at the end. */
static void
end_all_holds (gpointer state, gint64 time_ns)
{
  Locks *self = state;
  GHashTableIter threads;
  GArray *holds;

  g_hash_table_iter_init (&threads, self->holds);
  while (g_hash_table_iter_next (&threads, NULL, (gpointer *) &holds))
    while (holds->len > 0)
      end_hold (self, holds, holds->len - 1, time_ns);
}

static gpointer
locks_create (DhAgentPeer *peer)
{
  Locks *self = g_new0 (Locks, 1);

  self->peer = peer;
  self->sums = dh_sums_new (write_entry, self);
  self->holds = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) g_array_unref);
  self->wait = dh_builder_metric (peer->builder, "lockWait", "nanoseconds");
  self->held = dh_builder_metric (peer->builder, "lockHeld", "nanoseconds");
  self->acquires = dh_builder_metric (peer->builder, "lockAcquires", "count");
  self->releases = dh_builder_metric (peer->builder, "lockReleases", "count");
  self->table = dh_builder_table (peer->builder, &locks_table);
  self->waits = dh_builder_table (peer->builder, &dh_lock_waits_table);
  return self;
}

static void
locks_flush (gpointer state, gint64 now_ns)
{
  dh_sums_flush (((Locks *) state)->sums, now_ns);
}

static void
locks_end (gpointer state, DhAgentEnd end, gint64 time_ns)
{
  end_all_holds (state, time_ns);
}

static void
locks_free (gpointer state)
{
  Locks *self = state;

  g_hash_table_unref (self->holds);
  dh_sums_free (self->sums);
  g_free (self);
}

const DhAgentTool dh_agent_tool_locks = {
  .tools = DH_AGENT_LOCKS,
  .create = locks_create,
  .handlers = { [DH_EVENT_ACQUIRE] = on_acquire,
                [DH_EVENT_WAIT_FAILED] = on_wait,
                [DH_EVENT_RELEASE] = on_release },
  .end_pause = end_all_holds,
  .flush = locks_flush,
  .end = locks_end,
  .free = locks_free,
};
