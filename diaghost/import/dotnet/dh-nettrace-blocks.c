#include "diaghost/import/dotnet/dh-nettrace-blocks.h"

#include "diaghost/import/dotnet/dh-event-fields.h"
#include "diaghost/import/dotnet/dh-event-queue.h"
#include "diaghost/import/dotnet/dh-nettrace-types.h"

#include <string.h>

#define GUID_SIZE 16
#define NS_PER_SECOND 1000000000

/* Times stay far enough from the limit that differences and sums of two cannot overflow. */
#define MAX_TIME_NS ((gint64) 1 << 61)

/* What a compressed event header holds; the rest is as in the event before. */
enum
{
  HAS_TYPE = 1,
  HAS_CAPTURE_THREAD = 2,
  HAS_THREAD = 4,
  HAS_STACK = 8,
  HAS_ACTIVITY = 16, /* in version 6, a label list */
  HAS_RELATED_ACTIVITY = 32,
  IS_SORTED = 64,
  HAS_PAYLOAD_SIZE = 128,
};

typedef struct
{
  guint flags; /* which members may differ from the header before */
  guint32 type_id;
  guint32 sequence;
  guint32 stack_id;
  guint32 labels_id;
  guint32 payload_size;
  guint64 capture_thread;
  guint64 thread;
  guint64 ticks;
  const guint8 *activity;
  const guint8 *related_activity;
  const guint8 *payload;
} Header;

/* Keyed by its id, or in version 6 by its index. */
typedef struct
{
  guint64 key;
  guint64 id;
  guint32 pid;
  guint32 sequence; /* of the last event that it captured */
  const char *name;
} Thread;

typedef struct
{
  guint8 activity[GUID_SIZE];
  guint8 related_activity[GUID_SIZE];
} Labels;

struct _DhNettraceBlocks
{
  DhNettraceInfo *info;
  DhEventQueue *queue;
  guint64 ticks_per_second;
  gboolean skip_stacks;

  GPtrArray *all_types;
  GHashTable *types;
  GHashTable *threads;
  GStringChunk *thread_names;

  /* Valid up to the next sequence point. */
  GHashTable *stacks;
  GHashTable *labels;
  GPtrArray *scoped;
};

DhNettraceBlocks *
dh_nettrace_blocks_new (DhNettraceInfo *info, DhNettraceEventFunc on_event, gpointer user_data)
{
  DhNettraceBlocks *self = g_new0 (DhNettraceBlocks, 1);

  self->info = info;
  self->queue = dh_event_queue_new (on_event, user_data);
  self->all_types = g_ptr_array_new_with_free_func ((GDestroyNotify) dh_nettrace_type_free);
  self->types = g_hash_table_new (NULL, NULL);
  self->threads = g_hash_table_new_full (g_int64_hash, g_int64_equal, NULL, g_free);
  self->thread_names = g_string_chunk_new (256);
  self->stacks = g_hash_table_new (NULL, NULL);
  self->labels = g_hash_table_new (NULL, NULL);
  self->scoped = g_ptr_array_new_with_free_func (g_free);
  return self;
}

void
dh_nettrace_blocks_free (DhNettraceBlocks *self)
{
  dh_event_queue_free (self->queue);
  g_ptr_array_unref (self->all_types);
  g_hash_table_unref (self->types);
  g_hash_table_unref (self->threads);
  g_string_chunk_free (self->thread_names);
  g_hash_table_unref (self->stacks);
  g_hash_table_unref (self->labels);
  g_ptr_array_unref (self->scoped);
  g_free (self);
}

void
dh_nettrace_blocks_skip_stacks (DhNettraceBlocks *self)
{
  self->skip_stacks = TRUE;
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
  g_hash_table_remove_all (self->stacks);
  g_hash_table_remove_all (self->labels);
  g_ptr_array_set_size (self->scoped, 0);
}

static inline gint64
ticks_to_ns (DhNettraceBlocks *self, guint64 ticks)
{
  unsigned __int128 ns = ticks;

  if (self->ticks_per_second != NS_PER_SECOND)
    ns = ns * NS_PER_SECOND / self->ticks_per_second;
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
      g_autofree char *key = dh_nettrace_read_string (reader);
      g_autofree char *value = dh_nettrace_read_string (reader);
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
  self->ticks_per_second = dh_reader_u64 (reader);
  info->pointer_size = dh_reader_u32 (reader);
  if (version >= 6)
    read_trace_properties (info, reader);
  else
    {
      info->pid = dh_reader_u32 (reader);
      info->n_processors = dh_reader_u32 (reader);
      info->sample_period_ns = dh_reader_u32 (reader);
    }

  if (reader->failed || self->ticks_per_second == 0 || (info->pointer_size != 4 && info->pointer_size != 8))
    return FALSE;
  info->start_ns = ticks_to_ns (self, start_ticks);
  info->ticks_per_second = self->ticks_per_second;
  info->version = version;
  return TRUE;
}

static Thread *
ensure_thread (DhNettraceBlocks *self, guint64 key)
{
  Thread *thread = g_hash_table_lookup (self->threads, &key);

  if (thread == NULL)
    {
      thread = g_new (Thread, 1);
      *thread = (Thread){ .key = key, .id = key, .pid = self->info->pid };
      g_hash_table_insert (self->threads, &thread->key, thread);
    }
  return thread;
}

/* The thread had numbered its events up to `sequence`. A step back is a new thread with an old id. */
static inline void
catch_up (DhNettraceBlocks *self, Thread *thread, guint32 sequence)
{
  gint32 missing = (gint32) (sequence - thread->sequence);

  if (G_UNLIKELY (missing > 0))
    {
      self->info->n_lost_events += missing;
      thread->sequence = sequence;
    }
}

static gboolean
add_type (DhNettraceBlocks *self, DhReader *row)
{
  guint32 id;
  DhNettraceType *type = dh_nettrace_type_read (row, self->info->version, &id);

  if (type == NULL)
    return FALSE;
  type->index = self->all_types->len;
  g_ptr_array_add (self->all_types, type);
  g_hash_table_insert (self->types, GUINT_TO_POINTER (id), type);
  return TRUE;
}

static DhNettraceStack *
read_stack (DhNettraceBlocks *self, DhReader *reader)
{
  guint32 size = dh_reader_u32 (reader);
  DhReader bytes = dh_reader_sub (reader, size);
  guint32 n_frames = size / self->info->pointer_size;
  DhNettraceStack *stack;

  if (n_frames == 0 || self->skip_stacks || reader->failed)
    return NULL;

  stack = g_malloc (sizeof *stack + n_frames * sizeof (guint64));
  stack->cookie = 0;
  stack->n_frames = n_frames;
  for (guint32 i = 0; i < n_frames; i++)
    stack->frames[i] = dh_reader_word (&bytes, self->info->pointer_size);
  g_ptr_array_add (self->scoped, stack);
  return stack;
}

static gboolean
read_stacks (DhNettraceBlocks *self, DhReader *reader)
{
  guint32 id = dh_reader_u32 (reader);

  if (self->skip_stacks)
    return TRUE;
  for (guint32 n = dh_reader_u32 (reader); n > 0 && !reader->failed; n--, id++)
    g_hash_table_insert (self->stacks, GUINT_TO_POINTER (id), read_stack (self, reader));
  return !reader->failed;
}

static inline const guint8 *
null_if_zero (const guint8 *guid)
{
  static const guint8 zero[GUID_SIZE];

  return guid != NULL && memcmp (guid, zero, GUID_SIZE) != 0 ? guid : NULL;
}

static inline void
read_compressed_header (DhReader *reader, guint version, Header *header)
{
  guint flags = header->flags = dh_reader_u8 (reader);

  if (flags & HAS_TYPE)
    header->type_id = dh_reader_varint (reader);
  if (flags & HAS_CAPTURE_THREAD)
    {
      header->sequence += dh_reader_varint (reader);
      header->capture_thread = dh_reader_varint (reader);
      dh_reader_varint (reader); /* processor */
    }
  header->sequence++;
  if (flags & HAS_THREAD)
    header->thread = dh_reader_varint (reader);
  if (flags & HAS_STACK)
    header->stack_id = dh_reader_varint (reader);
  header->ticks += dh_reader_varint (reader);
  if ((flags & HAS_ACTIVITY) && version >= 6)
    header->labels_id = dh_reader_varint (reader);
  else if (flags & HAS_ACTIVITY)
    header->activity = null_if_zero (dh_reader_take (reader, GUID_SIZE));
  if ((flags & HAS_RELATED_ACTIVITY) && version < 6)
    header->related_activity = null_if_zero (dh_reader_take (reader, GUID_SIZE));
  if (flags & HAS_PAYLOAD_SIZE)
    header->payload_size = dh_reader_varint (reader);
  header->payload = dh_reader_take (reader, header->payload_size);
}

/* Returns what follows the payload inside the event: in version 3, its stack. */
static DhReader
read_plain_header (DhReader *reader, guint version, Header *header)
{
  DhReader row = dh_reader_sub (reader, dh_reader_u32 (reader));
  guint32 type_and_flag = dh_reader_u32 (&row);

  /* The type's top bit says "sorted" in the specification and "not sorted" in the runtime, so it is no help.
   */
  header->flags = 0xff & ~IS_SORTED;
  header->type_id = type_and_flag & G_MAXINT32;
  if (version == 3)
    header->thread = dh_reader_u32 (&row);
  else
    {
      header->sequence = dh_reader_u32 (&row);
      header->thread = dh_reader_u64 (&row);
      header->capture_thread = dh_reader_u64 (&row);
      dh_reader_u32 (&row); /* processor */
      header->stack_id = dh_reader_u32 (&row);
    }
  header->ticks = dh_reader_u64 (&row);
  if (version >= 6)
    header->labels_id = dh_reader_u32 (&row);
  else
    {
      header->activity = null_if_zero (dh_reader_take (&row, GUID_SIZE));
      header->related_activity = null_if_zero (dh_reader_take (&row, GUID_SIZE));
    }
  header->payload_size = dh_reader_u32 (&row);
  header->payload = dh_reader_take (&row, header->payload_size);
  if (row.failed)
    header->payload = NULL;
  if (version < 6)
    dh_reader_skip (reader, MIN (-reader->pos & 3, dh_reader_left (reader)));
  return row;
}

/* Looks up what the header names anew. `event` still holds the event before. */
static inline void
resolve_header (DhNettraceBlocks *self, const Header *header, guint changed, DhNettraceEvent *event)
{
  if (changed & HAS_TYPE)
    event->type = g_hash_table_lookup (self->types, GUINT_TO_POINTER (header->type_id));
  if ((changed & HAS_STACK) && !self->skip_stacks)
    event->stack = g_hash_table_lookup (self->stacks, GUINT_TO_POINTER (header->stack_id));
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
  if (changed & HAS_THREAD)
    {
      const Thread *thread = ensure_thread (self, header->thread);

      event->thread_id = thread->id;
      event->pid = thread->pid;
      event->thread_name = thread->name;
    }
  if (changed & HAS_ACTIVITY)
    {
      const Labels *labels = g_hash_table_lookup (self->labels, GUINT_TO_POINTER (header->labels_id));

      event->activity_id = labels != NULL ? null_if_zero (labels->activity) : NULL;
      event->related_activity_id = labels != NULL ? null_if_zero (labels->related_activity) : NULL;
    }
}

/* Reads the rows of an event block, or before version 6 of a metadata block, into `events`. Returns the
 * offset after the last whole one. */
static gsize
read_rows (DhNettraceBlocks *self, DhReader *reader, gboolean compressed, GArray *events, gint64 *sorted_ns)
{
  guint version = self->info->version;
  DhNettraceEvent event = { .pid = self->info->pid, .pointer_size = self->info->pointer_size };
  guint stale = 0xff;
  Thread *capturer = NULL;
  Header header = { 0 };
  gsize end;

  while (end = reader->pos, dh_reader_left (reader) > 0)
    {
      DhReader rest = { 0 };

      if (compressed)
        read_compressed_header (reader, version, &header);
      else
        rest = read_plain_header (reader, version, &header);
      if (reader->failed || header.payload == NULL)
        break;

      stale |= header.flags;
      if (header.type_id == 0 && version < 6)
        {
          DhReader row = dh_reader_new (header.payload, header.payload_size);

          if (!add_type (self, &row))
            break;
          continue;
        }

      resolve_header (self, &header, stale, &event);
      if (version == 3)
        event.stack = read_stack (self, &rest);
      else
        {
          if (stale & HAS_CAPTURE_THREAD)
            capturer = ensure_thread (self, header.capture_thread);
          catch_up (self, capturer, header.sequence - 1);
          capturer->sequence = header.sequence;
        }
      stale = 0;

      if (header.flags & IS_SORTED)
        *sorted_ns = event.time_ns;
      if (event.type != NULL)
        g_array_append_val (events, event);
      else
        self->info->n_orphan_events++;
    }
  return end;
}

static gboolean
read_events (DhNettraceBlocks *self, const guint8 *data, gsize len, gsize *out_n_used)
{
  gboolean netperf = self->info->version == 3;
  guint8 *bytes = g_memdup2 (data, len);
  DhReader reader = dh_reader_new (bytes, len);
  GArray *events = g_array_sized_new (FALSE, FALSE, sizeof (DhNettraceEvent), MIN (len / 16, 4096));
  gboolean compressed = FALSE;
  gint64 sorted_ns = -1;

  if (!netperf)
    {
      guint16 header_size = dh_reader_u16 (&reader);

      compressed = dh_reader_u16 (&reader) & 1;
      dh_reader_skip (&reader, (gsize) header_size - 4);
    }
  if (!reader.failed)
    *out_n_used = read_rows (self, &reader, compressed, events, &sorted_ns);

  self->info->n_events += events->len;
  dh_event_queue_add (self->queue, events, bytes, len);
  if (netperf)
    end_scope (self);
  else
    dh_event_queue_release (self->queue, sorted_ns);
  return *out_n_used == len;
}

static gboolean
read_types (DhNettraceBlocks *self, DhReader *reader)
{
  dh_reader_skip (reader, dh_reader_u16 (reader));
  while (dh_reader_left (reader) > 0)
    {
      DhReader row = dh_reader_sub (reader, dh_reader_u16 (reader));

      if (!add_type (self, &row))
        return FALSE;
    }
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
  gboolean v6 = self->info->version >= 6;
  guint32 flags;

  dh_reader_u64 (reader); /* time */
  flags = v6 ? dh_reader_u32 (reader) : 0;
  for (guint32 n = dh_reader_u32 (reader); n > 0; n--)
    {
      guint64 key = v6 ? dh_reader_varint (reader) : dh_reader_u64 (reader);
      guint32 sequence = v6 ? dh_reader_varint (reader) : dh_reader_u32 (reader);

      if (reader->failed)
        break;
      catch_up (self, ensure_thread (self, key), sequence);
    }

  end_scope (self);
  if (flags & FORGET_THREADS)
    g_hash_table_remove_all (self->threads);
  if (flags & FORGET_TYPES)
    g_hash_table_remove_all (self->types);
  return !reader->failed;
}

static void
skip_string (DhReader *reader)
{
  dh_reader_skip (reader, dh_reader_varint (reader));
}

static void
read_thread (DhNettraceBlocks *self, DhReader *row)
{
  Thread *thread = ensure_thread (self, dh_reader_varint (row));

  while (dh_reader_left (row) > 0)
    switch (dh_reader_u8 (row))
      {
      case 1:
        {
          g_autofree char *name = dh_nettrace_read_string (row);

          thread->name = g_string_chunk_insert_const (self->thread_names, name);
          break;
        }
      case 2:
        thread->pid = dh_reader_varint (row);
        break;
      case 3:
        thread->id = dh_reader_varint (row);
        break;
      case 4: /* a key and its value */
        skip_string (row);
        skip_string (row);
        break;
      default:
        return;
      }
}

static gboolean
read_threads (DhNettraceBlocks *self, DhReader *reader)
{
  while (dh_reader_left (reader) > 0)
    {
      DhReader row = dh_reader_sub (reader, dh_reader_u16 (reader));

      read_thread (self, &row);
    }
  return !reader->failed;
}

static gboolean
read_removed_threads (DhNettraceBlocks *self, DhReader *reader)
{
  while (dh_reader_left (reader) > 0)
    {
      guint64 key = dh_reader_varint (reader);
      guint32 sequence = dh_reader_varint (reader);

      if (reader->failed)
        return FALSE;
      catch_up (self, ensure_thread (self, key), sequence);
      g_hash_table_remove (self->threads, &key);
    }
  return TRUE;
}

static gboolean
read_label (DhReader *reader, guint kind, Labels *labels)
{
  /* By kind: the two activity ids, trace id, span id, two with keys, opcode, keywords, level, version. */
  static const guint8 sizes[] = { 0, GUID_SIZE, GUID_SIZE, 16, 8, 0, 0, 1, 8, 1, 1 };
  const guint8 *bytes;

  if (kind == 0 || kind >= G_N_ELEMENTS (sizes))
    return FALSE;
  if (kind == 5 || kind == 6)
    skip_string (reader);
  if (kind == 5)
    skip_string (reader);
  if (kind == 6)
    dh_reader_varint (reader);

  bytes = dh_reader_take (reader, sizes[kind]);
  if (bytes != NULL && kind <= 2)
    memcpy (kind == 1 ? labels->activity : labels->related_activity, bytes, GUID_SIZE);
  return !reader->failed;
}

static gboolean
read_labels (DhNettraceBlocks *self, DhReader *reader)
{
  const guint last_of_list = 0x80;
  guint32 id = dh_reader_u32 (reader);

  for (guint32 n = dh_reader_u32 (reader); n > 0; n--, id++)
    {
      Labels *labels = g_new0 (Labels, 1);
      guint kind;

      g_ptr_array_add (self->scoped, labels);
      g_hash_table_insert (self->labels, GUINT_TO_POINTER (id), labels);
      do
        {
          kind = dh_reader_u8 (reader);
          if (!read_label (reader, kind & ~last_of_list, labels))
            return FALSE;
        }
      while (!(kind & last_of_list));
    }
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
      return read_stacks (self, &reader);
    case DH_BLOCK_THREADS:
      return read_threads (self, &reader);
    case DH_BLOCK_REMOVED_THREADS:
      return read_removed_threads (self, &reader);
    case DH_BLOCK_LABELS:
      return read_labels (self, &reader);
    default:
      return TRUE;
    }
}
