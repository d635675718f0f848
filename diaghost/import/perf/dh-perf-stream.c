#include "diaghost/import/perf/dh-perf-stream.h"

#include <zstd.h>

#include "diaghost/import/perf/dh-perf-metric.h"
#include "diaghost/import/perf/dh-perf-sample.h"
#include "diaghost/model/dh-array.h"
#include "symbols/dh-bisect.h"

#define MAGIC_SIZE 8
#define PIPE_HEADER_SIZE 16
#define FILE_HEADER_SIZE 104
#define N_FEATURES 256
#define FREE_RECORDS (1 << 20)
#define MAX_ROUND_SIZE (32 << 20) /* some files mark no rounds */
#define UNPACKED_SIZE (1 << 18)   /* several records of the largest size */

typedef struct
{
  guint64 time_ns;
  guint32 offset; /* in the round's bytes */
  guint32 type;
  guint16 misc, size;
  guint16 round;
} Queued;

/* Records in a file. `perf record --threads` writes a folder, with such a file for each of its threads. */
typedef struct
{
  DhInput *input;
  gboolean owns_input;
  guint64 at, end;
  guint64 last_ns;

  ZSTD_DStream *zstd;
  guint8 *unpacked;
  gsize n_unpacked;
} Part;

/* perf empties each processor's buffer in turn, and marks the end of such a round. No record is older than
 * the newest of two rounds before, so two rounds are all that need sorting at once. */
typedef struct
{
  DhImport *import;
  GArray *parts;
  DhPerfHeader *header;
  DhPerfRecordFunc func;
  gpointer user_data;
  gboolean is_big_endian;

  DhArray queue;
  DhArray rounds[2];
  guint round;
  guint64 newest_ns, newest_before_round_ns;
  guint64 last_ns;
  gboolean is_sorted;

  /* No two samples are alike, so each takes more than a byte however well it is compressed. */
  gint64 records_left;
  guint64 bytes_lost;
} Stream;

static void
part_clear (gpointer data)
{
  Part *part = data;

  if (part->owns_input)
    dh_input_free (part->input);
  ZSTD_freeDStream (part->zstd);
  g_free (part->unpacked);
}

static void
stream_clear (Stream *self)
{
  dh_array_clear (&self->queue);
  dh_array_clear (&self->rounds[0]);
  dh_array_clear (&self->rounds[1]);
  g_array_unref (self->parts);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Stream, stream_clear)

gboolean
dh_perf_stream_sniff (const guint8 *head, gsize len)
{
  return len >= MAGIC_SIZE &&
         (memcmp (head, "PERFILE2", MAGIC_SIZE) == 0 || memcmp (head, "2ELIFREP", MAGIC_SIZE) == 0);
}

/* Ordering */

static int
compare_times (gconstpointer a, gconstpointer b, gpointer unused)
{
  return dh_compare_addresses (a, b);
}

static void
end_round (Stream *self)
{
  Queued *queue = self->queue.data;
  gsize n = 0;

  if (!self->is_sorted)
    g_qsort_with_data (queue, self->queue.len, sizeof *queue, compare_times, NULL); /* which is stable */
  self->is_sorted = TRUE;

  for (; n < self->queue.len && queue[n].time_ns <= self->newest_before_round_ns; n++)
    {
      DhPerfRecord record = { queue[n].type, queue[n].misc, queue[n].time_ns,
                              dh_reader_new ((guint8 *) self->rounds[queue[n].round].data + queue[n].offset,
                                             queue[n].size) };

      record.body.big_endian = self->is_big_endian;
      self->func (&record, self->user_data);
    }

  self->queue.len -= n;
  if (n > 0)
    memmove (queue, queue + n, self->queue.len * sizeof *queue);
  self->newest_before_round_ns = self->newest_ns;
  self->round = !self->round;
  self->rounds[self->round].len = 0;
}

static void
enqueue (Stream *self, const DhPerfRecord *record)
{
  DhArray *bytes = &self->rounds[self->round];
  guint64 time_ns = dh_perf_record_get_time (record, self->header);

  /* Samples with no time, such as those of --off-cpu, need the mappings so far. */
  if (time_ns == 0 && record->type == DH_PERF_SAMPLE)
    time_ns = self->newest_ns;

  *(Queued *) dh_array_extend (&self->queue, 1) =
      (Queued){ time_ns, bytes->len, record->type, record->misc, record->body.len, self->round };
  memcpy (dh_array_extend (bytes, record->body.len), record->body.data, record->body.len);
  self->last_ns = time_ns;
  self->is_sorted &= time_ns >= self->newest_ns;
  self->newest_ns = MAX (self->newest_ns, time_ns);
  if (bytes->len + self->queue.len * sizeof (Queued) > MAX_ROUND_SIZE)
    end_round (self);
}

static void
take_record (Stream *self, DhPerfRecord *record)
{
  if (record->type == DH_PERF_FINISHED_ROUND && !self->header->is_folder)
    end_round (self);
  else if (record->type >= DH_PERF_ATTR && record->type != DH_PERF_AUXTRACE)
    dh_perf_header_add_record (self->header, record);
  else if (record->body.len > 0)
    enqueue (self, record);
}

/* The compressed records are one zstd stream, and a record inside it may span two of them. */
static gboolean
unpack (Stream *self, Part *part, DhPerfRecord *packed)
{
  DhReader data = dh_reader_sub (
      &packed->body, packed->type == DH_PERF_COMPRESSED2 ? dh_reader_u64 (&packed->body) : packed->body.len);
  ZSTD_inBuffer in = { data.data, data.len, 0 };
  ZSTD_outBuffer out;

  if (part->zstd == NULL)
    {
      part->zstd = ZSTD_createDStream ();
      part->unpacked = g_malloc (UNPACKED_SIZE);
    }

  self->records_left += data.len;
  do
    {
      DhPerfRecord record;
      DhReader reader;

      out = (ZSTD_outBuffer){ part->unpacked, UNPACKED_SIZE, part->n_unpacked };
      if (out.pos == out.size || ZSTD_isError (ZSTD_decompressStream (part->zstd, &out, &in)))
        return FALSE;

      reader = (DhReader){ .data = part->unpacked, .len = out.pos, .big_endian = self->is_big_endian };
      for (; dh_perf_record_read (&reader, &record); self->records_left--)
        take_record (self, &record);
      part->n_unpacked = dh_reader_left (&reader);
      memmove (part->unpacked, part->unpacked + reader.pos, part->n_unpacked);
    }
  while ((in.pos < in.size || out.pos == out.size) && self->records_left >= 0);
  return !data.failed;
}

/* The file */

static gboolean
read_bytes (Stream *self, DhInput *input, guint64 size, DhReader *out_reader, GError **error)
{
  if (!dh_input_read (input, size, out_reader, error))
    return FALSE;
  out_reader->big_endian = self->is_big_endian;
  return TRUE;
}

static gboolean
read_at (Stream *self, guint64 offset, guint64 size, DhReader *out_reader, GError **error)
{
  dh_input_seek (self->import->input, MIN (offset, dh_input_get_size (self->import->input)));
  return read_bytes (self, self->import->input, size, out_reader, error);
}

/* Two kinds of record are followed by data that their size does not count. */
static guint64
size_after (DhPerfRecord record)
{
  if (record.type == DH_PERF_AUXTRACE)
    return dh_reader_u64 (&record.body);
  return record.type == DH_PERF_TRACING_DATA ? dh_reader_u32 (&record.body) : 0;
}

/* Gives up on the rest of the part. */
static gboolean
end_part (Stream *self, Part *part)
{
  self->bytes_lost += part->end - part->at;
  part->at = part->end;
  return TRUE;
}

static gboolean
read_record (Stream *self, Part *part, GError **error)
{
  DhPerfRecord record = { 0 };
  guint64 size, extra;
  DhReader head;

  if (part->end - part->at < DH_PERF_RECORD_HEADER_SIZE)
    return end_part (self, part);
  if (!read_bytes (self, part->input, DH_PERF_RECORD_HEADER_SIZE, &head, error))
    return FALSE;
  record.type = dh_reader_u32 (&head);
  record.misc = dh_reader_u16 (&head);
  size = dh_reader_u16 (&head);
  if (size < DH_PERF_RECORD_HEADER_SIZE || size > part->end - part->at)
    return end_part (self, part);
  if (!read_bytes (self, part->input, size - DH_PERF_RECORD_HEADER_SIZE, &record.body, error))
    return FALSE;

  extra = MIN (size_after (record), part->end - part->at - size);
  if (record.type != DH_PERF_COMPRESSED && record.type != DH_PERF_COMPRESSED2)
    take_record (self, &record);
  else if (!unpack (self, part, &record))
    return end_part (self, part);

  part->at += size + extra;
  part->last_ns = self->last_ns;
  if (extra > 0)
    dh_input_seek (part->input, part->at);
  return TRUE;
}

static gboolean
check_limits (Stream *self, GError **error)
{
  if (self->records_left < 0)
    return dh_fail (error, DH_ERROR_TOO_LARGE,
                    "It unpacks to more records than it has bytes; record again without -z");
  return dh_perf_check_event_count (self->header->events->len, error);
}

/* The part that is furthest behind, or NULL at the end. */
static Part *
choose_part (Stream *self)
{
  Part *best = NULL;

  for (guint i = 0; i < self->parts->len; i++)
    {
      Part *part = &g_array_index (self->parts, Part, i);

      if (part->at < part->end && (best == NULL || part->last_ns < best->last_ns))
        best = part;
    }
  return best;
}

static gboolean
open_other_parts (Stream *self, GError **error)
{
  g_autofree char *folder = g_path_get_dirname (self->import->path);

  for (guint number = 0;; number++)
    {
      char *path = g_strdup_printf ("%s/data.%u", folder, number);
      Part part = { .owns_input = TRUE };

      g_ptr_array_add (self->import->dependencies, path);
      if (!g_file_test (path, G_FILE_TEST_IS_REGULAR))
        return TRUE;
      if ((part.input = dh_input_open (path, self->import->progress, error)) == NULL)
        return FALSE;
      part.end = dh_input_get_size (part.input);
      g_array_append_val (self->parts, part);
    }
}

static gboolean
read_records (Stream *self, guint64 at, guint64 end, GError **error)
{
  dh_input_seek (self->import->input, at);
  g_array_append_vals (self->parts, &(Part){ .input = self->import->input, .at = at, .end = end }, 1);
  if (self->header->is_folder && !open_other_parts (self, error))
    return FALSE;

  for (Part *part; (part = choose_part (self)) != NULL;)
    if (!read_record (self, part, error) || !check_limits (self, error))
      return FALSE;

  for (guint i = 0; i < self->parts->len; i++)
    self->bytes_lost += g_array_index (self->parts, Part, i).n_unpacked;
  end_round (self);
  end_round (self);
  return TRUE;
}

typedef struct
{
  guint64 offset, size;
} Section;

static Section
read_section (DhReader *reader)
{
  guint64 offset = dh_reader_u64 (reader);

  return (Section){ offset, dh_reader_u64 (reader) };
}

static gboolean
fail_events (GError **error)
{
  return dh_fail (error, DH_ERROR_BAD_FILE,
                  "The list of events in this perf.data file is damaged; record again");
}

/* Each entry is an attr, then the section with its ids. */
static gboolean
read_events (Stream *self, Section events, guint64 entry_size, GError **error)
{
  guint64 bytes_left = dh_input_get_size (self->import->input); /* the sections do not overlap */

  if (entry_size <= sizeof (Section) || events.size > bytes_left)
    return fail_events (error);
  if (!dh_perf_check_event_count (events.size / entry_size, error))
    return FALSE;

  for (guint64 i = 0; i < events.size / entry_size; i++)
    {
      g_autofree guint8 *copy = NULL;
      DhReader entry, attr, ids;
      Section section;

      if (!read_at (self, events.offset + i * entry_size, entry_size, &entry, error))
        return FALSE;
      entry.data = copy = g_memdup2 (entry.data, entry.len);
      attr = dh_reader_sub (&entry, entry_size - sizeof section);
      section = read_section (&entry);
      if (section.size > bytes_left)
        return fail_events (error);
      bytes_left -= section.size;
      if (!read_at (self, section.offset, section.size, &ids, error))
        return FALSE;
      dh_perf_header_add_event (self->header, attr, ids);
    }
  return TRUE;
}

/* The bitmap is of the writer's longs, which shows only if it was big-endian. Every file has feature 3. */
static void
read_feature_bits (DhReader bitmap, guint64 *words)
{
  gboolean has_short_words = FALSE;

  for (guint i = 0; i < N_FEATURES / 64; i++)
    {
      words[i] = dh_reader_u64 (&bitmap);
      has_short_words |= i == 0 && bitmap.big_endian && (words[0] & 1 << 3) == 0;
      if (has_short_words)
        words[i] = words[i] << 32 | words[i] >> 32;
    }
}

/* They follow the records, so a cut file has none, and that is no reason to refuse it. */
static void
read_features (Stream *self, const guint64 *bits, guint64 table_offset)
{
  for (guint feature = 0; feature < N_FEATURES; feature++)
    {
      DhReader reader;
      Section section;

      if ((bits[feature / 64] >> feature % 64 & 1) == 0)
        continue;
      if (!read_at (self, table_offset, sizeof section, &reader, NULL))
        return;
      table_offset += sizeof section;
      section = read_section (&reader);
      if (dh_perf_header_wants_feature (feature) &&
          read_at (self, section.offset, section.size, &reader, NULL))
        dh_perf_header_add_feature (self->header, feature, reader);
    }
}

static gboolean
read_file (Stream *self, GError **error)
{
  guint64 file_size = dh_input_get_size (self->import->input), entry_size, features[N_FEATURES / 64];
  Section events, data;
  DhReader header;

  if (!read_bytes (self, self->import->input, FILE_HEADER_SIZE - PIPE_HEADER_SIZE, &header, error))
    return FALSE;
  entry_size = dh_reader_u64 (&header);
  events = read_section (&header);
  data = read_section (&header);
  read_section (&header); /* unused */
  read_feature_bits (header, features);
  if (!read_events (self, events, entry_size, error))
    return FALSE;

  /* perf writes the size when it ends, so it is 0 if perf was killed. */
  data.offset = MIN (data.offset, file_size);
  if (data.size > file_size - data.offset)
    self->bytes_lost = data.size - (file_size - data.offset);
  if (data.size == 0 || data.size > file_size - data.offset)
    data.size = file_size - data.offset;
  read_features (self, features, data.offset + data.size);
  return read_records (self, data.offset, data.offset + data.size, error);
}

gboolean
dh_perf_stream_read (DhImport *import, DhPerfHeader *header, DhPerfRecordFunc func, gpointer user_data,
                     guint64 *out_bytes_lost, GError **error)
{
  g_auto (Stream) self = { import,
                           g_array_new (FALSE, FALSE, sizeof (Part)),
                           header,
                           func,
                           user_data,
                           .queue = DH_ARRAY_OF (Queued),
                           .rounds = { DH_ARRAY_OF (guint8), DH_ARRAY_OF (guint8) },
                           .is_sorted = TRUE,
                           .records_left = FREE_RECORDS };
  DhReader start;
  gboolean ok;

  g_array_set_clear_func (self.parts, part_clear);
  if (!dh_input_read (import->input, PIPE_HEADER_SIZE, &start, error))
    return FALSE;
  self.is_big_endian = start.big_endian = start.data[0] != 'P';
  dh_reader_skip (&start, MAGIC_SIZE);

  ok = dh_reader_u64 (&start) == PIPE_HEADER_SIZE
           ? read_records (&self, PIPE_HEADER_SIZE, dh_input_get_size (import->input), error)
           : read_file (&self, error);
  *out_bytes_lost = self.bytes_lost;
  return ok;
}
