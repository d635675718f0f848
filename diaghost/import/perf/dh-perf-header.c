#include "diaghost/import/perf/dh-perf-header.h"

#include "symbols/dh-elf-file.h"

#define DEFAULT_MAX_STACK 127
#define LINUX_CLOCK_MONOTONIC 1
#define MISC_BUILD_ID_SIZE 0x8000
#define UPDATE_NAME 2

enum
{
  FLAG_FREQUENCY = 10,
  FLAG_SAMPLE_ID_ALL = 18,
  FLAG_USE_CLOCK_ID = 25,
};

enum
{
  FEATURE_BUILD_ID = 2,
  FEATURE_HOST = 3,
  FEATURE_OS_RELEASE = 4,
  FEATURE_ARCHITECTURE = 6,
  FEATURE_COMMAND_LINE = 11,
  FEATURE_EVENT_NAMES = 12,
  FEATURE_FOLDER = 24,
};

static void
event_free (DhPerfEvent *event)
{
  g_free (event->name);
  g_free (event);
}

void
dh_perf_header_init (DhPerfHeader *self)
{
  *self = (DhPerfHeader){
    .events = g_ptr_array_new_with_free_func ((GDestroyNotify) event_free),
    .events_by_id = g_hash_table_new (NULL, NULL),
    .build_ids = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free),
  };
}

void
dh_perf_header_clear (DhPerfHeader *self)
{
  g_ptr_array_unref (self->events);
  g_hash_table_unref (self->events_by_id);
  g_hash_table_unref (self->build_ids);
  g_free (self->host);
  g_free (self->os_release);
  g_free (self->architecture);
  g_free (self->command_line);
}

gboolean
dh_perf_record_read (DhReader *reader, DhPerfRecord *out_record)
{
  DhReader ahead = *reader;
  guint64 size;

  out_record->type = dh_reader_u32 (&ahead);
  out_record->misc = dh_reader_u16 (&ahead);
  out_record->time_ns = 0;
  size = dh_reader_u16 (&ahead);
  out_record->body = dh_reader_sub (&ahead, size - DH_PERF_RECORD_HEADER_SIZE);
  if (!ahead.failed)
    *reader = ahead;
  return !ahead.failed;
}

/* The text in a field that is padded with NULs. */
static char *
read_padded (DhReader *reader, gsize size)
{
  const char *text = (const char *) dh_reader_take (reader, size);

  return text != NULL ? g_strndup (text, size) : g_strdup ("");
}

static void
replace (char **field, char *text)
{
  g_free (*field);
  *field = text;
}

static char *
read_string (DhReader *reader)
{
  return read_padded (reader, dh_reader_u32 (reader));
}

/* For files that do not name their events. */
static char *
make_event_name (const DhPerfEvent *event)
{
  static const char *const names[2][7] = {
    { "cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses",
      "bus-cycles" },
    { "cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations", "minor-faults",
      "major-faults" },
  };

  if (event->type < G_N_ELEMENTS (names) && event->config < G_N_ELEMENTS (names[0]))
    return g_strdup (names[event->type][event->config]);
  return g_strdup_printf ("event %u:0x%" G_GINT64_MODIFIER "x", event->type, event->config);
}

/* Compilers for big-endian machines lay bit fields out from the top. */
static gboolean
has_flag (guint64 flags, guint flag, gboolean is_big_endian)
{
  return (flags >> (is_big_endian ? 63 - flag : flag) & 1) != 0;
}

/* Fields that an older, shorter attr lacks read as zero. */
void
dh_perf_header_add_event (DhPerfHeader *self, DhReader attr, DhReader ids)
{
  DhPerfEvent *event = g_new0 (DhPerfEvent, 1);
  guint64 flags;

  event->index = self->events->len;
  event->type = dh_reader_u32 (&attr);
  dh_reader_skip (&attr, 4); /* its size */
  event->config = dh_reader_u64 (&attr);
  event->period = dh_reader_u64 (&attr);
  event->sample_type = dh_reader_u64 (&attr);
  event->read_format = dh_reader_u64 (&attr);
  flags = dh_reader_u64 (&attr);
  event->is_frequency = has_flag (flags, FLAG_FREQUENCY, attr.big_endian);
  event->has_sample_id_all = has_flag (flags, FLAG_SAMPLE_ID_ALL, attr.big_endian);
  dh_reader_skip (&attr, 24); /* wake-ups and breakpoints */
  event->branch_sample_type = dh_reader_u64 (&attr);
  event->user_registers = dh_reader_u64 (&attr);
  dh_reader_skip (&attr, 4); /* the size of stack copies */
  event->has_monotonic_clock =
      dh_reader_u32 (&attr) == LINUX_CLOCK_MONOTONIC && has_flag (flags, FLAG_USE_CLOCK_ID, attr.big_endian);
  dh_reader_skip (&attr, 12); /* interrupt registers, the AUX watermark */
  event->max_stack = dh_reader_u16 (&attr) ?: DEFAULT_MAX_STACK;
  event->name = make_event_name (event);

  g_ptr_array_add (self->events, event);
  while (dh_reader_left (&ids) >= 8)
    g_hash_table_insert (self->events_by_id, GSIZE_TO_POINTER (dh_reader_u64 (&ids)), event);
}

DhPerfEvent *
dh_perf_header_find_event (const DhPerfHeader *self, guint64 id)
{
  return g_hash_table_lookup (self->events_by_id, GSIZE_TO_POINTER (id));
}

static void
add_build_id (DhPerfHeader *self, DhPerfRecord *record)
{
  const guint8 *id;

  dh_reader_skip (&record->body, 4); /* a pid */
  id = dh_reader_take (&record->body, 24);
  if (id != NULL)
    g_hash_table_insert (
        self->build_ids, read_padded (&record->body, dh_reader_left (&record->body)),
        dh_build_id_to_string (id, (record->misc & MISC_BUILD_ID_SIZE) ? MIN (id[20], 20) : 20));
}

static void
read_event_names (DhPerfHeader *self, DhReader *data)
{
  guint32 count = dh_reader_u32 (data), attr_size = dh_reader_u32 (data);

  for (guint i = 0; i < MIN (count, self->events->len); i++)
    {
      g_autofree char *name = NULL;
      DhPerfEvent *event;
      guint64 n_ids;
      DhReader ids;

      dh_reader_skip (data, attr_size);
      n_ids = dh_reader_u32 (data);
      name = read_string (data);
      ids = dh_reader_sub (data, n_ids * 8);
      event = dh_perf_header_find_event (self, dh_reader_u64 (&ids)) ?: g_ptr_array_index (self->events, i);
      if (!data->failed && name[0] != '\0')
        replace (&event->name, g_steal_pointer (&name));
    }
}

static char *
read_command_line (DhReader *data)
{
  GString *line = g_string_new (NULL);

  for (guint32 n = dh_reader_u32 (data); n > 0 && !data->failed; n--)
    {
      g_autofree char *word = read_string (data);

      g_string_append_printf (line, "%s%s", line->len > 0 ? " " : "", word);
    }
  return g_string_free (line, FALSE);
}

gboolean
dh_perf_header_wants_feature (guint feature)
{
  return (feature >= FEATURE_BUILD_ID && feature <= FEATURE_EVENT_NAMES) || feature == FEATURE_FOLDER;
}

void
dh_perf_header_add_feature (DhPerfHeader *self, guint feature, DhReader data)
{
  DhPerfRecord record;

  if (feature == FEATURE_BUILD_ID)
    while (dh_perf_record_read (&data, &record))
      add_build_id (self, &record);
  else if (feature == FEATURE_HOST)
    replace (&self->host, read_string (&data));
  else if (feature == FEATURE_OS_RELEASE)
    replace (&self->os_release, read_string (&data));
  else if (feature == FEATURE_ARCHITECTURE)
    replace (&self->architecture, read_string (&data));
  else if (feature == FEATURE_COMMAND_LINE)
    replace (&self->command_line, read_command_line (&data));
  else if (feature == FEATURE_EVENT_NAMES)
    read_event_names (self, &data);
  else if (feature == FEATURE_FOLDER)
    self->is_folder = TRUE;
}

static void
add_attr_record (DhPerfHeader *self, DhReader *body)
{
  DhReader ahead = *body, attr;

  dh_reader_skip (&ahead, 4);
  attr = dh_reader_sub (body, dh_reader_u32 (&ahead));
  if (!attr.failed)
    dh_perf_header_add_event (self, attr, *body);
}

void
dh_perf_header_add_record (DhPerfHeader *self, DhPerfRecord *record)
{
  DhReader *body = &record->body;
  DhPerfEvent *event;

  if (record->type == DH_PERF_ATTR)
    add_attr_record (self, body);
  else if (record->type == DH_PERF_BUILD_ID)
    add_build_id (self, record);
  else if (record->type == DH_PERF_FEATURE)
    {
      guint feature = dh_reader_u64 (body);

      dh_perf_header_add_feature (self, feature, *body);
    }
  else if (record->type == DH_PERF_EVENT_UPDATE && dh_reader_u64 (body) == UPDATE_NAME &&
           (event = dh_perf_header_find_event (self, dh_reader_u64 (body))) != NULL)
    replace (&event->name, read_padded (body, dh_reader_left (body)));
}
