#include "diaghost/import/dotnet/dh-nettrace-threads.h"

#include "diaghost/import/dotnet/dh-event-fields.h"

enum
{
  FACT_NAME = 1,
  FACT_PID,
  FACT_ID,
  FACT_KEY_AND_VALUE,
};

struct _DhNettraceThreads
{
  DhNettraceInfo *info;
  GHashTable *by_key;
  GStringChunk *names; /* events that are held back outlive their threads */
};

DhNettraceThreads *
dh_nettrace_threads_new (DhNettraceInfo *info)
{
  DhNettraceThreads *self = g_new (DhNettraceThreads, 1);

  self->info = info;
  self->by_key = g_hash_table_new_full (g_int64_hash, g_int64_equal, NULL, g_free);
  self->names = g_string_chunk_new (256);
  return self;
}

void
dh_nettrace_threads_free (DhNettraceThreads *self)
{
  g_hash_table_unref (self->by_key);
  g_string_chunk_free (self->names);
  g_free (self);
}

void
dh_nettrace_threads_forget (DhNettraceThreads *self)
{
  g_hash_table_remove_all (self->by_key);
}

DhNettraceThread *
dh_nettrace_threads_get (DhNettraceThreads *self, guint64 key)
{
  DhNettraceThread *thread = g_hash_table_lookup (self->by_key, &key);

  if (thread == NULL)
    {
      thread = g_new (DhNettraceThread, 1);
      *thread = (DhNettraceThread){ .key = key, .id = key, .pid = self->info->pid };
      g_hash_table_insert (self->by_key, &thread->key, thread);
    }
  return thread;
}

static void
read_thread (DhNettraceThreads *self, DhReader row)
{
  DhNettraceThread *thread = dh_nettrace_threads_get (self, dh_reader_varint (&row));

  while (dh_reader_left (&row) > 0)
    switch (dh_reader_u8 (&row))
      {
      case FACT_NAME:
        {
          g_autofree char *name = dh_reader_dup_counted_text (&row);

          thread->name = g_string_chunk_insert_const (self->names, name);
          break;
        }
      case FACT_PID:
        thread->pid = dh_reader_varint (&row);
        break;
      case FACT_ID:
        thread->id = dh_reader_varint (&row);
        break;
      case FACT_KEY_AND_VALUE:
        dh_nettrace_skip_strings (&row, 2);
        break;
      default:
        return;
      }
}

gboolean
dh_nettrace_threads_read_added (DhNettraceThreads *self, DhReader *block)
{
  while (dh_reader_left (block) > 0)
    read_thread (self, dh_reader_sub (block, dh_reader_u16 (block)));
  return !block->failed;
}

/* Returns the thread's key. */
static guint64
read_sequence (DhNettraceThreads *self, DhReader *reader)
{
  gboolean v6 = self->info->version >= 6;
  guint64 key = v6 ? dh_reader_varint (reader) : dh_reader_u64 (reader);
  guint32 sequence = v6 ? dh_reader_varint (reader) : dh_reader_u32 (reader);

  if (!reader->failed)
    self->info->n_lost_events += dh_nettrace_thread_catch_up (dh_nettrace_threads_get (self, key), sequence);
  return key;
}

gboolean
dh_nettrace_threads_read_removed (DhNettraceThreads *self, DhReader *block)
{
  while (dh_reader_left (block) > 0)
    g_hash_table_remove (self->by_key, &(guint64){ read_sequence (self, block) });
  return !block->failed;
}

void
dh_nettrace_threads_read_sequences (DhNettraceThreads *self, DhReader *reader)
{
  for (guint32 n = dh_reader_u32 (reader); n > 0 && !reader->failed; n--)
    read_sequence (self, reader);
}
