/* contention: who waited for which lock, for how long, and who held it. */
#include "diaghost/import/dotnet/dh-trace-tool.h"

#define KEYWORD_CONTENTION 0x4000

/* A long wait is weighed piece by piece, so that it shows while it lasts and in any range that it spans. */
#define PIECE_NS (1000 * DH_NS_PER_MS)
#define MAX_PIECES 4096

/* After this many pieces in all, waits are cut in two at most, so that memory follows the number of events.
 */
#define PIECE_BUDGET (1 << 20)

typedef struct
{
  gint64 start_ns;
  gint64 weighed_ns; /* up to when it is in the metric */
  guint32 thread;
  guint32 stack;
  guint32 owner;
  guint64 lock;
} Wait;

typedef struct
{
  DhBuilder *builder;
  DhTable *metric;
  DhTable *table;
  GHashTable *waits; /* by thread */
  guint64 n_pieces;
} Locks;

static gboolean
add_providers (GArray *providers, const DhTraceOptions *options, GError **error)
{
  dh_trace_providers_add (providers, DH_PROVIDER_RUNTIME, KEYWORD_CONTENTION, DH_LEVEL_INFORMATIONAL, NULL);
  return TRUE;
}

static gpointer
create (const DhTraceContext *context)
{
  Locks *self = g_new0 (Locks, 1);

  self->builder = context->builder;
  self->metric = dh_builder_metric (context->builder, "lockWait", "nanoseconds");
  self->table = dh_builder_table (context->builder, &dh_lock_waits_table);
  self->waits = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  return self;
}

static void
free_locks (gpointer data)
{
  Locks *self = data;

  g_hash_table_unref (self->waits);
  g_free (self);
}

static void
weigh (Locks *self, Wait *wait, gint64 duration_ns)
{
  dh_builder_add_sample (self->builder, self->metric,
                         &(DhSample){ wait->weighed_ns, wait->thread, wait->stack, 0, (double) duration_ns });
  wait->weighed_ns += duration_ns;
}

/* Leaves at least a piece, since the wait may have ended in events that are still on their way. */
static void
weigh_pieces (Locks *self, Wait *wait, gint64 now_ns)
{
  gint64 piece_ns =
      MAX (PIECE_NS, (now_ns - wait->weighed_ns) / (self->n_pieces < PIECE_BUDGET ? MAX_PIECES : 2));

  for (; now_ns - wait->weighed_ns >= 2 * piece_ns; self->n_pieces++)
    weigh (self, wait, piece_ns);
}

static void
end_wait (Locks *self, Wait *wait, gint64 end_ns)
{
  DhCell row[DH_LOCK_WAIT_N_COLUMNS];
  char lock[20] = "";

  weigh_pieces (self, wait, end_ns);
  weigh (self, wait, end_ns - wait->weighed_ns);

  if (wait->lock != 0)
    g_snprintf (lock, sizeof lock, "0x%" G_GINT64_MODIFIER "x", wait->lock);
  dh_row_set_stack (row, &dh_lock_waits_table, wait->stack);
  row[DH_LOCK_WAIT_START].time_ns = wait->start_ns;
  row[DH_LOCK_WAIT_DURATION].number = dh_to_ms (end_ns - wait->start_ns);
  row[DH_LOCK_WAIT_THREAD].id = wait->thread;
  row[DH_LOCK_WAIT_LOCK].text = lock;
  row[DH_LOCK_WAIT_OWNER].id = wait->owner;
  dh_table_append (self->table, row);
}

static void
on_start (gpointer data, DhTraceEvent *event)
{
  Locks *self = data;
  const DhEventValues *values = dh_trace_event_values (event);
  guint64 owner = dh_event_values_integer (values, "LockOwnerThreadID");
  Wait *wait;

  if (dh_trace_event_is_paused (event))
    return;

  /* The lock's id names it for good, while its object moves with each compaction. */
  wait = g_new (Wait, 1);
  *wait = (Wait){ event->time_ns,
                  event->time_ns,
                  event->thread,
                  dh_trace_event_stack (event),
                  owner != 0 ? dh_trace_context_thread (event->context, owner) : 0,
                  dh_event_values_integer (values, "LockID") };
  g_hash_table_insert (self->waits, GUINT_TO_POINTER (event->thread), wait);
}

static void
on_stop (gpointer data, DhTraceEvent *event)
{
  Locks *self = data;
  g_autofree Wait *wait = NULL;
  double duration_ns;

  if (g_hash_table_steal_extended (self->waits, GUINT_TO_POINTER (event->thread), NULL, (gpointer *) &wait))
    {
      end_wait (self, wait, event->time_ns);
      return;
    }

  /* It began before the trace did, where only its end knows how long ago. */
  duration_ns = dh_event_values_number (dh_trace_event_values (event), "DurationNs");
  if (duration_ns > 0 && !dh_trace_event_is_paused (event))
    {
      gint64 start_ns = duration_ns < (double) event->time_ns ? event->time_ns - (gint64) duration_ns : 0;

      end_wait (self, &(Wait){ start_ns, start_ns, event->thread, dh_trace_event_stack (event) },
                event->time_ns);
    }
}

static void
flush (gpointer data, gint64 now_ns, gboolean final)
{
  Locks *self = data;
  GHashTableIter iter;
  Wait *wait;

  g_hash_table_iter_init (&iter, self->waits);
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *) &wait))
    if (final)
      end_wait (self, wait, MAX (now_ns, wait->weighed_ns));
    else
      weigh_pieces (self, wait, now_ns);
  if (final)
    g_hash_table_remove_all (self->waits);
}

static const DhTraceRoute routes[] = {
  { DH_PROVIDER_RUNTIME, "ContentionStart", on_start },
  { DH_PROVIDER_RUNTIME, "ContentionStop", on_stop },
  { NULL },
};

const DhTraceTool dh_trace_tool_locks = {
  DH_TOOL_CONTENTION, add_providers, create, routes, flush, free_locks
};
