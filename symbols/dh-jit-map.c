#include "symbols/dh-jit-map.h"

#include "base/dh-mapped-file.h"
#include "base/dh-slice.h"
#include "symbols/dh-bisect.h"

#define DUMP_MAGIC 0x4a695444
#define DUMP_HAS_CPU_TIMESTAMPS 1
#define RECORD_PADDING 16
#define RECORD_HEADER_SIZE 16

enum
{
  RECORD_LOAD,
  RECORD_MOVE,
  RECORD_DEBUG_INFO,
};

typedef struct
{
  guint64 offset;
  const char *file;
  guint line;
} Line;

struct _DhJitCode
{
  guint64 start, end;
  guint64 reach; /* the highest end of this and all that start below it */
  gint64 time_ns;
  guint order; /* in the file */
  const char *name;
  GArray *lines; /* NULL if there are none */
};

struct _DhJitMap
{
  GArray *bodies;
  GStringChunk *strings;
};

static const char *
keep (DhJitMap *self, const char *text)
{
  g_autofree char *valid = g_utf8_make_valid (text, -1);

  return g_string_chunk_insert_const (self->strings, valid);
}

static void
add_body (DhJitMap *self, DhJitCode code)
{
  code.order = self->bodies->len;
  g_array_append_val (self->bodies, code);
}

/* Each line is "START SIZE name", the numbers in hex. */
static void
read_perf_map (DhJitMap *self, const char *text, gsize length)
{
  for (const char *start = text, *end; (end = memchr (start, '\n', text + length - start)) != NULL;
       start = end + 1)
    {
      g_autofree char *line = g_strndup (start, end - start);
      DhJitCode code = { 0 };
      char *rest;

      code.start = g_ascii_strtoull (line, &rest, 16);
      code.end = code.start + g_ascii_strtoull (rest, &rest, 16);
      code.name = keep (self, g_strstrip (rest));
      if (code.end > code.start && code.name[0] != '\0')
        add_body (self, code);
    }
}

static GArray *
read_lines (DhJitMap *self, DhReader *record, guint64 start)
{
  GArray *lines = g_array_new (FALSE, FALSE, sizeof (Line));
  guint64 count = dh_reader_u64 (record);
  Line line = { 0 };

  for (guint64 i = 0; i < count && !record->failed; i++)
    {
      const char *file;

      line.offset = dh_reader_u64 (record) - start;
      line.line = dh_reader_u32 (record);
      dh_reader_skip (record, 4); /* the discriminator */
      file = dh_reader_string (record);
      if (strcmp (file, "\xff") != 0 && !g_utf8_validate (file, -1, NULL))
        dh_reader_fail (record);
      else if (file[0] != '\xff') /* which means the file before */
        line.file = keep (self, g_str_has_prefix (file, "file://") ? file + strlen ("file://") : file);
      if (!record->failed && line.file != NULL)
        g_array_append_val (lines, line);
    }
  /* Some versions of Node write freed memory over the start of each name, so no entry can be trusted. */
  if (record->failed || dh_reader_left (record) >= RECORD_PADDING)
    g_array_set_size (lines, 0);
  g_array_sort (lines, dh_compare_addresses);
  return lines;
}

static void
read_dump (DhJitMap *self, DhReader reader)
{
  /* The runtime's number to ours, plus one. */
  g_autoptr (GHashTable) by_index = g_hash_table_new (NULL, NULL);
  g_autoptr (GArray) lines = NULL;
  guint64 lines_start = 0;
  gboolean has_times;
  guint32 header_size;

  dh_reader_seek (&reader, 8);
  header_size = dh_reader_u32 (&reader);
  dh_reader_seek (&reader, 32);
  has_times = (dh_reader_u64 (&reader) & DUMP_HAS_CPU_TIMESTAMPS) == 0;
  dh_reader_seek (&reader, header_size);

  while (dh_reader_left (&reader) > 0)
    {
      guint32 kind = dh_reader_u32 (&reader), size = dh_reader_u32 (&reader);
      gint64 time_ns = dh_reader_u64 (&reader);
      DhReader record = dh_reader_sub (&reader, (guint64) size - RECORD_HEADER_SIZE);
      DhJitCode code = { .time_ns = has_times ? time_ns : 0 };
      gpointer index;
      guint earlier;

      if (kind == RECORD_DEBUG_INFO)
        {
          g_clear_pointer (&lines, g_array_unref);
          lines_start = dh_reader_u64 (&record);
          lines = read_lines (self, &record, lines_start);
        }
      if (kind != RECORD_LOAD && kind != RECORD_MOVE)
        continue;

      dh_reader_skip (&record, kind == RECORD_LOAD ? 16 : 24); /* pid, tid, vma, and the old address */
      code.start = dh_reader_u64 (&record);
      code.end = code.start + dh_reader_u64 (&record);
      index = GSIZE_TO_POINTER (dh_reader_u64 (&record));
      earlier = GPOINTER_TO_UINT (g_hash_table_lookup (by_index, index));
      if (kind == RECORD_LOAD)
        code.name = keep (self, dh_reader_string (&record));
      if (record.failed || (kind == RECORD_MOVE && earlier == 0))
        continue;

      if (kind == RECORD_MOVE)
        {
          const DhJitCode *moved = &g_array_index (self->bodies, DhJitCode, earlier - 1);

          code.name = moved->name;
          code.lines = moved->lines != NULL ? g_array_ref (moved->lines) : NULL;
        }
      else if (lines_start == code.start)
        code.lines = g_steal_pointer (&lines);
      add_body (self, code);
      g_hash_table_insert (by_index, index, GUINT_TO_POINTER (self->bodies->len));
    }
}

static void
clear_body (gpointer data)
{
  g_clear_pointer (&((DhJitCode *) data)->lines, g_array_unref);
}

DhJitMap *
dh_jit_map_open (const char *path)
{
  g_autoptr (GBytes) contents =
      dh_map_regular_file (path, NULL); /* a dump is mostly code, which is skipped */
  guint64 reach = 0;
  DhReader reader;
  DhJitMap *self;
  guint32 magic;

  if (contents == NULL)
    return NULL;

  self = g_new0 (DhJitMap, 1);
  self->bodies = g_array_new (FALSE, FALSE, sizeof (DhJitCode));
  self->strings = g_string_chunk_new (1 << 14);
  g_array_set_clear_func (self->bodies, clear_body);

  reader = dh_reader_for_bytes (contents);
  magic = dh_reader_u32 (&reader);
  reader.big_endian = magic != DUMP_MAGIC;
  if (magic == DUMP_MAGIC || magic == GUINT32_SWAP_LE_BE (DUMP_MAGIC))
    read_dump (self, reader);
  else if (reader.len > 0)
    read_perf_map (self, (const char *) reader.data, reader.len);

  g_array_sort (self->bodies, dh_compare_addresses);
  for (guint i = 0; i < self->bodies->len; i++)
    {
      DhJitCode *code = &g_array_index (self->bodies, DhJitCode, i);

      code->reach = reach = MAX (reach, code->end);
    }
  return self;
}

void
dh_jit_map_free (DhJitMap *self)
{
  g_array_unref (self->bodies);
  g_string_chunk_free (self->strings);
  g_free (self);
}

/* The last to be loaded by that time; failing that, the first to be loaded after it. */
static gboolean
is_better (const DhJitCode *code, const DhJitCode *best, gint64 time_ns)
{
  if (best == NULL)
    return TRUE;
  if (code->time_ns <= time_ns)
    return best->time_ns > time_ns || code->order > best->order;
  return best->time_ns > time_ns && code->order < best->order;
}

const DhJitCode *
dh_jit_map_find (DhJitMap *self, guint64 address, gint64 time_ns)
{
  const DhJitCode *all = (const DhJitCode *) self->bodies->data, *best = NULL;

  for (guint n = dh_bisect (all, self->bodies->len, sizeof *all, address);
       n > 0 && all[n - 1].reach > address; n--)
    if (address < all[n - 1].end && is_better (&all[n - 1], best, time_ns))
      best = &all[n - 1];
  return best;
}

DhSourcePlace
dh_jit_code_get_place (const DhJitCode *self, guint64 address)
{
  const Line *line = self->lines != NULL ? dh_bisect_array (self->lines, address - self->start) : NULL;

  return line != NULL ? (DhSourcePlace){ self->name, line->file, line->line } : (DhSourcePlace){ self->name };
}
