#include "diaghost/import/perf/dh-perf-stream.h"

#include <zstd.h>

#include "diaghost/import/perf/dh-perf-sample.h"
#include "diaghost/model/dh-array.h"
#include "symbols/dh-bisect.h"

#define MAGIC_SIZE 8
#define PIPE_HEADER_SIZE 16
#define FILE_HEADER_SIZE 104
#define N_FEATURES 256
#define MAX_EVENTS 65536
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

/* perf empties each processor's buffer in turn, and marks the end of such a round. No record is older than
 * the newest of two rounds before, so two rounds are all that need sorting at once. */
typedef struct
{
  DhInput *input;
  DhPerfHeader *header;
  DhPerfRecordFunc func;
  gpointer user_data;
  gboolean is_big_endian;

  DhArray queue;
  DhArray rounds[2];
  guint round;
  guint64 newest_ns, newest_before_round_ns;
  gboolean is_sorted;

  ZSTD_DStream *zstd;
  guint8 *unpacked;
  gsize n_unpacked;
  guint64 bytes_lost;
} Stream;

static void
stream_clear (Stream *self)
{
  dh_array_clear (&self->queue);
  dh_array_clear (&self->rounds[0]);
  dh_array_clear (&self->rounds[1]);
  ZSTD_freeDStream (self->zstd);
  g_free (self->unpacked);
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
  self->is_sorted &= time_ns >= self->newest_ns;
  self->newest_ns = MAX (self->newest_ns, time_ns);
  if (bytes->len + self->queue.len * sizeof (Queued) > MAX_ROUND_SIZE)
    end_round (self);
}

static void
take_record (Stream *self, DhPerfRecord *record)
{
  if (record->type == DH_PERF_FINISHED_ROUND)
    end_round (self);
  else if (record->type >= DH_PERF_ATTR && record->type != DH_PERF_AUXTRACE)
    dh_perf_header_add_record (self->header, record);
  else if (record->body.len > 0)
    enqueue (self, record);
}

/* The compressed records are one zstd stream, and a record inside it may span two of them. */
static gboolean
unpack (Stream *self, DhPerfRecord *packed)
{
  DhReader data = dh_reader_sub (
      &packed->body, packed->type == DH_PERF_COMPRESSED2 ? dh_reader_u64 (&packed->body) : packed->body.len);
  ZSTD_inBuffer in = { data.data, data.len, 0 };
  ZSTD_outBuffer out;

  if (self->zstd == NULL)
    {
      self->zstd = ZSTD_createDStream ();
      self->unpacked = g_malloc (UNPACKED_SIZE);
    }

  do
    {
      DhPerfRecord record;
      DhReader reader;

      out = (ZSTD_outBuffer){ self->unpacked, UNPACKED_SIZE, self->n_unpacked };
      if (out.pos == out.size || ZSTD_isError (ZSTD_decompressStream (self->zstd, &out, &in)))
        return FALSE;

      reader = (DhReader){ .data = self->unpacked, .len = out.pos, .big_endian = self->is_big_endian };
      while (dh_perf_record_read (&reader, &record))
        take_record (self, &record);
      self->n_unpacked = dh_reader_left (&reader);
      memmove (self->unpacked, self->unpacked + reader.pos, self->n_unpacked);
    }
  while (in.pos < in.size || out.pos == out.size);
  return !data.failed;
}

/* The file */

static gboolean
read_bytes (Stream *self, guint64 size, DhReader *out_reader, GError **error)
{
  if (!dh_input_read (self->input, size, out_reader, error))
    return FALSE;
  out_reader->big_endian = self->is_big_endian;
  return TRUE;
}

static gboolean
read_at (Stream *self, guint64 offset, guint64 size, DhReader *out_reader, GError **error)
{
  dh_input_seek (self->input, MIN (offset, dh_input_get_size (self->input)));
  return read_bytes (self, size, out_reader, error);
}

/* Two kinds of record are followed by data that their size does not count. */
static guint64
size_after (DhPerfRecord record)
{
  if (record.type == DH_PERF_AUXTRACE)
    return dh_reader_u64 (&record.body);
  return record.type == DH_PERF_TRACING_DATA ? dh_reader_u32 (&record.body) : 0;
}

static gboolean
read_records (Stream *self, guint64 at, guint64 end, GError **error)
{
  dh_input_seek (self->input, at);
  while (end - at >= DH_PERF_RECORD_HEADER_SIZE)
    {
      DhPerfRecord record = { 0 };
      guint64 size, extra;
      DhReader head;

      if (!read_bytes (self, DH_PERF_RECORD_HEADER_SIZE, &head, error))
        return FALSE;
      record.type = dh_reader_u32 (&head);
      record.misc = dh_reader_u16 (&head);
      size = dh_reader_u16 (&head);
      if (size < DH_PERF_RECORD_HEADER_SIZE || size > end - at)
        break;
      if (!read_bytes (self, size - DH_PERF_RECORD_HEADER_SIZE, &record.body, error))
        return FALSE;

      extra = MIN (size_after (record), end - at - size);
      if (record.type != DH_PERF_COMPRESSED && record.type != DH_PERF_COMPRESSED2)
        take_record (self, &record);
      else if (!unpack (self, &record))
        break;

      at += size + extra;
      if (extra > 0)
        dh_input_seek (self->input, at);
    }

  self->bytes_lost += end - at + self->n_unpacked;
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

/* Each entry is an attr, then the section with its ids. */
static gboolean
read_events (Stream *self, Section events, guint64 entry_size, GError **error)
{
  if (entry_size <= sizeof (Section) || events.size / entry_size > MAX_EVENTS)
    return dh_fail (error, DH_ERROR_BAD_FILE,
                    "The list of events in this perf.data file is damaged; record again");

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
  guint64 file_size = dh_input_get_size (self->input), entry_size, features[N_FEATURES / 64];
  Section events, data;
  DhReader header;

  if (!read_bytes (self, FILE_HEADER_SIZE - PIPE_HEADER_SIZE, &header, error))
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

  if (self->header->is_folder)
    return dh_fail (
        error, DH_ERROR_UNSUPPORTED,
        "This is one part of a perf.data folder; join the parts with `perf inject -i FOLDER -o FILE`");
  return read_records (self, data.offset, data.offset + data.size, error);
}

gboolean
dh_perf_stream_read (DhInput *input, DhPerfHeader *header, DhPerfRecordFunc func, gpointer user_data,
                     guint64 *out_bytes_lost, GError **error)
{
  g_auto (Stream) self = { input,
                           header,
                           func,
                           user_data,
                           .queue = DH_ARRAY_OF (Queued),
                           .rounds = { DH_ARRAY_OF (guint8), DH_ARRAY_OF (guint8) },
                           .is_sorted = TRUE };
  DhReader start;
  gboolean ok;

  if (!dh_input_read (input, PIPE_HEADER_SIZE, &start, error))
    return FALSE;
  self.is_big_endian = start.big_endian = start.data[0] != 'P';
  dh_reader_skip (&start, MAGIC_SIZE);

  ok = dh_reader_u64 (&start) == PIPE_HEADER_SIZE
           ? read_records (&self, PIPE_HEADER_SIZE, dh_input_get_size (input), error)
           : read_file (&self, error);
  *out_bytes_lost = self.bytes_lost;
  return ok;
}
