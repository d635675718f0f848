#include "diaghost/import/dotnet/dh-nettrace-blocks.h"

#include "diaghost/import/dotnet/dh-event-fields.h"
#include "diaghost/import/dotnet/dh-event-header.h"
#include "diaghost/import/dotnet/dh-event-queue.h"
#include "diaghost/import/dotnet/dh-nettrace-scope.h"
#include "diaghost/import/dotnet/dh-nettrace-threads.h"
#include "diaghost/import/dotnet/dh-nettrace-types.h"

#define NS_PER_SECOND 1000000000

/* Times stay far enough from the limit that differences and sums of two cannot overflow. */
#define MAX_TIME_NS ((gint64) 1 << 61)

struct _DhNettraceBlocks
{
  DhNettraceInfo *info;
  DhEventQueue *queue;
  gpointer user_data;
  DhNettraceTypeFunc is_wanted; /* NULL wants all, with their stacks */

  GPtrArray *all_types;
  DhIdMap types;
  DhNettraceThreads *threads;
  DhNettraceScope scope;
};

DhNettraceBlocks *
dh_nettrace_blocks_new (DhNettraceInfo *info, DhNettraceEventFunc on_event, gpointer user_data)
{
  DhNettraceBlocks *self = g_new0 (DhNettraceBlocks, 1);

  self->info = info;
  self->queue = dh_event_queue_new (on_event, user_data);
  self->user_data = user_data;
  self->all_types = g_ptr_array_new_with_free_func ((GDestroyNotify) dh_nettrace_type_free);
  self->types = dh_id_map_new ();
  self->threads = dh_nettrace_threads_new (info);
  dh_nettrace_scope_init (&self->scope);
  return self;
}

void
dh_nettrace_blocks_free (DhNettraceBlocks *self)
{
  dh_event_queue_free (self->queue);
  g_ptr_array_unref (self->all_types);
  dh_id_map_clear (&self->types);
  dh_nettrace_threads_free (self->threads);
  dh_nettrace_scope_clear (&self->scope);
  g_free (self);
}

void
dh_nettrace_blocks_skim (DhNettraceBlocks *self, DhNettraceTypeFunc is_wanted)
{
  self->is_wanted = is_wanted;
}

void
dh_nettrace_blocks_drain (DhNettraceBlocks *self)
{
  dh_event_queue_release (self->queue, G_MAXINT64);
}

static void
end_scope (DhNettraceBlocks *self)
{
  dh_nettrace_blocks_drain (self);
  dh_nettrace_scope_reset (&self->scope);
}

static inline gint64
ticks_to_ns (DhNettraceBlocks *self, guint64 ticks)
{
  unsigned __int128 ns = ticks;

  if (self->info->ticks_per_second != NS_PER_SECOND)
    ns = ns * NS_PER_SECOND / self->info->ticks_per_second;
  return (gint64) MIN (ns, (unsigned __int128) MAX_TIME_NS);
}

static gint64
read_unix_ns (DhReader *reader)
{
  g_autoptr (GDateTime) time = dh_nettrace_read_system_time (reader);

  if (time == NULL || g_date_time_get_year (time) < 1970 || g_date_time_get_year (time) > 2200)
    return 0;
  return g_date_time_to_unix (time) * NS_PER_SECOND + g_date_time_get_microsecond (time) * (gint64) 1000;
}

static void
read_trace_properties (DhNettraceInfo *info, DhReader *reader)
{
  for (guint32 n = dh_reader_u32 (reader); n > 0 && !reader->failed; n--)
    {
      g_autofree char *key = dh_reader_dup_counted_text (reader);
      g_autofree char *value = dh_reader_dup_counted_text (reader);
      guint32 number = g_ascii_strtoull (value, NULL, 10);

      if (g_str_equal (key, "ProcessId"))
        info->pid = number;
      else if (g_str_equal (key, "HardwareThreadCount"))
        info->n_processors = number;
      else if (g_str_equal (key, "ExpectedCPUSamplingRate"))
        info->sample_period_ns = number;
    }
}

static gboolean
read_trace (DhNettraceBlocks *self, guint version, DhReader *reader)
{
  DhNettraceInfo *info = self->info;
  guint64 start_ticks;

  if (info->version != 0)
    return FALSE;

  info->start_unix_ns = read_unix_ns (reader);
  start_ticks = dh_reader_u64 (reader);
  info->ticks_per_second = dh_reader_u64 (reader);
  info->pointer_size = dh_reader_u32 (reader);
  if (version >= 6)
    read_trace_properties (info, reader);
  else
    {
      info->pid = dh_reader_u32 (reader);
      info->n_processors = dh_reader_u32 (reader);
      info->sample_period_ns = dh_reader_u32 (reader);
    }

  if (reader->failed || info->ticks_per_second == 0 || (info->pointer_size != 4 && info->pointer_size != 8))
    return FALSE;
  info->start_ns = ticks_to_ns (self, start_ticks);
  info->version = version;
  return TRUE;
}

static gboolean
add_type (DhNettraceBlocks *self, DhReader row)
{
  guint32 id;
  DhNettraceType *type = dh_nettrace_type_read (&row, self->info->version, &id);

  if (type == NULL)
    return FALSE;
  type->index = self->all_types->len;
  g_ptr_array_add (self->all_types, type);
  dh_id_map_set (&self->types, id, type);
  return TRUE;
}

/* Looks up what the header names anew. `event` still holds the one that was described before. */
static inline void
describe_event (DhNettraceBlocks *self, const DhEventHeader *header, guint changed, DhNettraceEvent *event)
{
  event->stack = dh_id_map_get (&self->scope.stacks, header->stack_id);
  event->time_ns = ticks_to_ns (self, header->ticks);
  event->payload = header->payload;
  event->payload_len = header->payload_size;

  if (self->info->version < 6)
    {
      event->thread_id = header->thread;
      event->activity_id = header->activity;
      event->related_activity_id = header->related_activity;
      return;
    }
  if (changed & DH_HEADER_HAS_THREAD)
    {
      const DhNettraceThread *thread = dh_nettrace_threads_get (self->threads, header->thread);

      event->thread_id = thread->id;
      event->pid = thread->pid;
      event->thread_name = thread->name;
    }
  if (changed & DH_HEADER_HAS_ACTIVITY)
    {
      const DhNettraceLabels *labels = dh_id_map_get (&self->scope.labels, header->labels_id);

      event->activity_id = labels != NULL ? dh_guid_or_null (labels->activity) : NULL;
      event->related_activity_id = labels != NULL ? dh_guid_or_null (labels->related_activity) : NULL;
    }
}

/* NULL if the event is not to be delivered. */
static inline const DhNettraceType *
count_event (DhNettraceBlocks *self, guint32 type_id)
{
  DhNettraceType *type = dh_id_map_get (&self->types, type_id);

  if (G_UNLIKELY (type == NULL))
    {
      self->info->n_orphan_events++;
      return NULL;
    }
  if (G_UNLIKELY (!type->has_events))
    {
      type->has_events = TRUE;
      type->is_wanted = self->is_wanted == NULL || self->is_wanted (type, self->user_data);
    }
  return type->is_wanted ? type : NULL;
}

/* The state between the rows of one block. */
typedef struct
{
  DhEventHeader header;
  guint changed; /* the header's flags since `event` was described */
  DhNettraceEvent event;
  DhNettraceThread *capturer;
  DhArray events;
  gint64 sorted_ns; /* no later event is earlier than this */
} Rows;

static inline void
add_event (DhNettraceBlocks *self, Rows *rows, DhReader *after_payload)
{
  const DhEventHeader *header = &rows->header;

  if (self->info->version > 3)
    {
      if (rows->capturer == NULL || rows->capturer->key != header->capture_thread)
        rows->capturer = dh_nettrace_threads_get (self->threads, header->capture_thread);
      self->info->n_lost_events += dh_nettrace_thread_catch_up (rows->capturer, header->sequence - 1);
      rows->capturer->sequence = header->sequence;
    }
  if (header->flags & DH_HEADER_IS_SORTED)
    rows->sorted_ns = ticks_to_ns (self, header->ticks);

  rows->event.type = count_event (self, header->type_id);
  if (rows->event.type == NULL)
    return;
  describe_event (self, header, rows->changed, &rows->event);
  rows->changed = 0;
  if (self->info->version == 3 && self->is_wanted == NULL)
    rows->event.stack = dh_nettrace_scope_read_stack (&self->scope, after_payload, self->info->pointer_size);
  *(DhNettraceEvent *) dh_array_extend (&rows->events, 1) = rows->event;
}

/* Reads the rows of an event block, or before version 6 of a metadata block. Returns the offset after the
 * last whole one. */
static inline gsize
read_rows (DhNettraceBlocks *self, DhReader reader, gboolean compressed, Rows *rows)
{
  guint version = self->info->version;
  DhEventHeader *header = &rows->header;
  gsize end;

  while (end = reader.pos, dh_reader_left (&reader) > 0)
    {
      DhReader rest = { 0 };

      if (compressed)
        dh_event_header_read_compressed (&reader, version, header);
      else
        rest = dh_event_header_read_plain (&reader, version, header);
      if (reader.failed || header->payload == NULL)
        break;

      rows->changed |= header->flags;
      if (header->type_id != 0 || version >= 6)
        add_event (self, rows, &rest);
      else if (!add_type (self, dh_reader_new (header->payload, header->payload_size)))
        break;
    }
  return end;
}

static gboolean
read_events (DhNettraceBlocks *self, const guint8 *data, gsize len, gsize *out_n_used)
{
  gboolean netperf = self->info->version == 3;
  guint8 *bytes = g_memdup2 (data, len);
  DhReader reader = dh_reader_new (bytes, len);
  Rows rows = { .changed = G_MAXUINT,
                .event = { .pid = self->info->pid, .pointer_size = self->info->pointer_size },
                .events = DH_ARRAY_OF (DhNettraceEvent),
                .sorted_ns = -1 };
  gboolean compressed = FALSE;

  if (!netperf)
    {
      guint16 header_size = dh_reader_u16 (&reader);

      compressed = dh_reader_u16 (&reader) & 1;
      dh_reader_skip (&reader, (gsize) header_size - 4);
    }
  dh_array_reserve (&rows.events, MIN (len / 16, 4096));
  if (!reader.failed)
    *out_n_used = read_rows (self, reader, compressed, &rows);

  dh_event_queue_add (self->queue, rows.events, bytes, len);
  if (netperf)
    end_scope (self);
  else
    dh_event_queue_release (self->queue, rows.sorted_ns);
  return *out_n_used == len;
}

static gboolean
read_types (DhNettraceBlocks *self, DhReader *reader)
{
  dh_reader_skip (reader, dh_reader_u16 (reader));
  while (dh_reader_left (reader) > 0)
    if (!add_type (self, dh_reader_sub (reader, dh_reader_u16 (reader))))
      return FALSE;
  return !reader->failed;
}

static gboolean
read_sequence_point (DhNettraceBlocks *self, DhReader *reader)
{
  enum
  {
    FORGET_THREADS = 1,
    FORGET_TYPES = 2,
  };
  guint32 flags;

  dh_reader_u64 (reader); /* time */
  flags = self->info->version >= 6 ? dh_reader_u32 (reader) : 0;
  dh_nettrace_threads_read_sequences (self->threads, reader);

  end_scope (self);
  if (flags & FORGET_THREADS)
    dh_nettrace_threads_forget (self->threads);
  if (flags & FORGET_TYPES)
    dh_id_map_remove_all (&self->types);
  return !reader->failed;
}

gboolean
dh_nettrace_blocks_read (DhNettraceBlocks *self, guint version, DhBlockKind kind, const guint8 *data,
                         gsize len, gsize *out_n_used)
{
  DhReader reader = dh_reader_new (data, len);

  *out_n_used = 0;
  if (kind == DH_BLOCK_TRACE)
    return read_trace (self, version, &reader);
  if (self->info->version == 0)
    return FALSE;

  switch (kind)
    {
    case DH_BLOCK_EVENTS:
      return read_events (self, data, len, out_n_used);
    case DH_BLOCK_METADATA:
      return version >= 6 ? read_types (self, &reader) : read_events (self, data, len, out_n_used);
    case DH_BLOCK_SEQUENCE_POINT:
      return read_sequence_point (self, &reader);
    case DH_BLOCK_STACKS:
      return self->is_wanted != NULL ||
             dh_nettrace_scope_read_stacks (&self->scope, &reader, self->info->pointer_size);
    case DH_BLOCK_THREADS:
      return dh_nettrace_threads_read_added (self->threads, &reader);
    case DH_BLOCK_REMOVED_THREADS:
      return dh_nettrace_threads_read_removed (self->threads, &reader);
    case DH_BLOCK_LABELS:
      return dh_nettrace_scope_read_labels (&self->scope, &reader);
    default:
      return TRUE;
    }
}
