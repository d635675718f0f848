#include "diaghost/import/jfr/dh-jfr-private.h"

#define MAGIC 0x464c5200 /* "FLR\0" */
#define STEPS_PER_BYTE 16
#define FREE_STEPS (1 << 18)

enum
{
  METADATA_EVENT,
  CHECKPOINT_EVENT,
};

guint64
dh_jfr_chunk_measure (DhReader header)
{
  header.big_endian = TRUE;
  if (dh_reader_u32 (&header) != MAGIC)
    return 0;
  dh_reader_skip (&header, 4);
  return dh_reader_u64 (&header);
}

/* Moves past the next event, and returns what follows its type. */
static DhReader
next_event (const DhJfrChunk *self, DhReader *events, guint64 *out_type)
{
  DhReader peek = *events;
  guint64 size = dh_jfr_read_integer (self, &peek, 4);
  DhReader body = dh_reader_sub (events, size);

  dh_reader_skip (&body, peek.pos - (events->pos - size));
  *out_type = dh_jfr_read_integer (self, &body, 8);
  if (body.failed)
    dh_reader_fail (events);
  return body;
}

static void
index_events (DhJfrChunk *self)
{
  DhReader events = self->bytes;
  guint64 id;

  for (dh_reader_seek (&events, DH_JFR_HEADER_SIZE); dh_reader_left (&events) > 0;)
    {
      DhReader body = next_event (self, &events, &id);
      DhJfrType *type;

      if (body.failed || (id == CHECKPOINT_EVENT && !dh_jfr_read_constants (self, body)))
        self->n_damaged++;
      else if (id > CHECKPOINT_EVENT && (type = g_hash_table_lookup (self->types_by_id, &id)) != NULL)
        type->n_events++;
      else
        self->n_damaged += id > CHECKPOINT_EVENT;
    }
}

static void
free_type (gpointer data)
{
  g_free (((DhJfrType *) data)->fields);
  g_free (data);
}

gboolean
dh_jfr_chunk_init (DhJfrChunk *self, DhReader bytes, GError **error)
{
  guint64 metadata_offset, ticks_per_second, type;
  DhReader metadata;
  guint major;

  bytes.big_endian = TRUE;
  *self = (DhJfrChunk){ .bytes = bytes,
                        .texts = g_ptr_array_new_with_free_func (g_free),
                        .types = g_ptr_array_new_with_free_func (free_type),
                        .types_by_id = g_hash_table_new (g_int64_hash, g_int64_equal),
                        .constant_offsets = DH_ARRAY_OF (guint32),
                        .steps_left = FREE_STEPS + (gint64) bytes.len * STEPS_PER_BYTE };
  dh_records_init (&self->constant_keys, 3 * sizeof (guint32));
  DH_PUSH (self->constant_offsets, guint32) = 0;

  dh_reader_seek (&bytes, 4);
  major = dh_reader_u16 (&bytes);
  dh_reader_seek (&bytes, 24);
  metadata_offset = dh_reader_u64 (&bytes);
  self->start_unix_ns = dh_to_ns ((double) dh_reader_u64 (&bytes));
  self->duration_ns = dh_to_ns ((double) (gint64) dh_reader_u64 (&bytes));
  self->start_ticks = (gint64) dh_reader_u64 (&bytes);
  ticks_per_second = dh_reader_u64 (&bytes);
  self->ns_per_tick = 1e9 / (double) MAX (ticks_per_second, 1);
  self->has_varints = dh_reader_u32 (&bytes) & 1;
  if (major != 1 && major != 2)
    return dh_fail (error, DH_ERROR_BAD_FILE,
                    "Version %u of the JFR format cannot be read; record with Java 8u262 or later.", major);

  dh_reader_seek (&bytes, metadata_offset);
  metadata = next_event (self, &bytes, &type);
  if (metadata_offset == 0 || type != METADATA_EVENT || !dh_jfr_read_metadata (self, metadata))
    return dh_fail (error, DH_ERROR_TRUNCATED,
                    "The JFR file does not describe its events; let the recording finish and save it again.");
  index_events (self);
  return TRUE;
}

void
dh_jfr_chunk_clear (DhJfrChunk *self)
{
  g_clear_pointer (&self->types_by_id, g_hash_table_unref);
  g_clear_pointer (&self->types, g_ptr_array_unref);
  g_clear_pointer (&self->texts, g_ptr_array_unref);
  dh_records_clear (&self->constant_keys);
  dh_array_clear (&self->constant_offsets);
}

gboolean
dh_jfr_chunk_check_work (const DhJfrChunk *self, GError **error)
{
  return self->steps_left >= 0 ||
         dh_fail (
             error, DH_ERROR_TOO_LARGE,
             "Its events unpack to far more than its size; leave the largest kind out with `jfr scrub`.");
}

DhJfrType *
dh_jfr_chunk_find_type (const DhJfrChunk *self, const char *name)
{
  for (guint i = 0; i < self->types->len; i++)
    if (g_str_equal (((DhJfrType *) self->types->pdata[i])->name, name))
      return self->types->pdata[i];
  return NULL;
}

gsize
dh_jfr_chunk_count_constants (const DhJfrChunk *self)
{
  return self->constant_offsets.len;
}

void
dh_jfr_chunk_foreach_event (DhJfrChunk *self, const DhJfrType *type, DhJfrEventFunc visit, gpointer data)
{
  const DhJfrType *current = NULL;
  DhReader events = self->bytes;
  DhJfrRecord event;
  guint64 id;

  for (dh_reader_seek (&events, DH_JFR_HEADER_SIZE); dh_reader_left (&events) > 0 && self->steps_left >= 0;)
    {
      DhReader body = next_event (self, &events, &id);

      if (body.failed || id <= CHECKPOINT_EVENT || (type != NULL && id != type->id))
        continue;
      if (current == NULL || current->id != id)
        current = g_hash_table_lookup (self->types_by_id, &id);
      if (current != NULL && dh_jfr_read_record (self, &body, current, &event))
        visit (&event, data);
      else if (current != NULL && type == NULL)
        self->n_damaged++;
    }
}
