#include "diaghost/collect/runtimes/dh-runtime-log.h"

#include <glib/gstdio.h>

#include "diaghost/collect/linux/dh-proc.h"
#include "diaghost/model/dh-standard-tables.h"

#define MAX_FIELDS 64

typedef struct
{
  int pid;
  off_t offset;
  DhArray stacks; /* guint32 */
  gboolean has_ended;
} Process;

struct _DhRuntimeLog
{
  DhDriver *driver;
  DhBuilder *builder;
  GHashTable *processes; /* by path */
  GHashTable *own_threads;
  int first_pid;
};

static const DhTableSpec *const tables[] = { &dh_allocations_table, &dh_exceptions_table, &dh_gcs_table,
                                             &dh_lock_waits_table };

static void
process_free (gpointer data)
{
  dh_array_clear (&((Process *) data)->stacks);
  g_free (data);
}

DhRuntimeLog *
dh_runtime_log_new (DhDriver *driver)
{
  DhRuntimeLog *self = g_new (DhRuntimeLog, 1);

  *self = (DhRuntimeLog){ driver, dh_recording_get_builder (driver->recording),
                          g_hash_table_new_full (g_str_hash, g_str_equal, g_free, process_free),
                          g_hash_table_new (NULL, NULL) };
  return self;
}

void
dh_runtime_log_free (DhRuntimeLog *self)
{
  g_hash_table_unref (self->processes);
  g_hash_table_unref (self->own_threads);
  g_free (self);
}

static guint64
to_integer (const char *field)
{
  return g_ascii_strtoull (field, NULL, 10);
}

static guint32
find_stack (const Process *process, const char *field)
{
  guint64 number = to_integer (field);

  return number - 1 < process->stacks.len ? DH_ITEM (process->stacks, guint32, number - 1) : 0;
}

static void
read_stack (DhRuntimeLog *self, Process *process, char **fields)
{
  DhFunctionInfo info = { .name = fields[2],
                          .file = dh_builder_file (self->builder, fields[3]),
                          .kind = DH_CODE_SCRIPT };
  guint32 frame, stack;

  if (info.file == 0)
    info.kind = g_str_equal (info.name, DH_CUT_STACK) ? DH_CODE_MARKER : DH_CODE_TYPE;
  frame = dh_builder_source_frame (self->builder, dh_builder_function (self->builder, &info), info.file,
                                   to_integer (fields[4]));
  stack = dh_builder_stack (self->builder, find_stack (process, fields[1]), frame);
  DH_PUSH (process->stacks, guint32) = stack;
}

/* The time, thread and stack of a sample or a row. */
static DhSample
read_origin (DhRuntimeLog *self, const Process *process, char **fields)
{
  return (DhSample){
    .time_ns =
        dh_to_ns ((double) to_integer (fields[2])) - dh_recording_get_origin_ns (self->driver->recording),
    .thread = to_integer (fields[3]) != 0
                  ? dh_builder_thread (self->builder, process->pid, to_integer (fields[3]))
                  : 0,
    .stack = find_stack (process, fields[4]),
  };
}

static void
read_sample (DhRuntimeLog *self, Process *process, char **fields)
{
  DhSample sample = read_origin (self, process, fields);

  sample.weight = g_ascii_strtod (fields[5], NULL);
  dh_builder_count_samples (self->builder, g_str_equal (fields[1], "wall"));
  dh_driver_take (fields[1], NULL, &sample, self->driver);
}

static void
add_row (DhRuntimeLog *self, DhTable *table, DhSample origin, char **pairs)
{
  DhCell row[DH_MAX_COLUMNS];

  dh_row_init (row, &table->spec);
  dh_row_set_stack (row, &table->spec, origin.stack);
  row[dh_table_find_type (table, DH_COLUMN_TIME)].time_ns = origin.time_ns;
  row[dh_table_find_type (table, DH_COLUMN_THREAD)].id = origin.thread;
  for (; pairs[0] != NULL && pairs[1] != NULL; pairs += 2)
    {
      int column = dh_table_find_column (table, pairs[0]);

      if (column >= 0 && table->spec.columns[column].type == DH_COLUMN_TEXT)
        row[column].text = pairs[1];
      else if (column >= 0 && table->spec.columns[column].type == DH_COLUMN_NUMBER)
        row[column].number = g_ascii_strtod (pairs[1], NULL);
    }
  dh_table_append (table, row);
}

static void
read_row (DhRuntimeLog *self, Process *process, char **fields)
{
  DhSample origin = read_origin (self, process, fields);

  /* Collections go on in a pause, as they do in .NET. */
  for (guint i = 0; i < G_N_ELEMENTS (tables); i++)
    if (g_str_equal (fields[1], tables[i]->name) &&
        (tables[i] == &dh_gcs_table || !dh_recording_was_paused_at (self->driver->recording, origin.time_ns)))
      add_row (self, dh_builder_table (self->builder, tables[i]), origin, fields + 5);
}

static void
read_thread (DhRuntimeLog *self, Process *process, char **fields)
{
  dh_builder_name_thread (self->builder,
                          dh_builder_thread (self->builder, process->pid, to_integer (fields[1])), fields[2],
                          NULL);
}

static void
read_own_thread (DhRuntimeLog *self, Process *process, char **fields)
{
  g_hash_table_add (self->own_threads, GSIZE_TO_POINTER (to_integer (fields[1])));
}

static void
read_note (DhRuntimeLog *self, Process *process, char **fields)
{
  dh_builder_diagnose (self->builder, fields[1], NULL, "%s", fields[2]);
}

/* A process that calls exec keeps its id, and begins again. */
static void
read_begin (DhRuntimeLog *self, Process *process, char **fields)
{
  process->stacks.len = 0;
  process->has_ended = FALSE;
}

static void
read_end (DhRuntimeLog *self, Process *process, char **fields)
{
  process->has_ended = TRUE;
}

/* g_strcompress () warns of a backslash at the end, which only damage leaves there. */
static char *
unescape (char *field)
{
  gsize length = strlen (field), n_backslashes = 0;

  while (n_backslashes < length && field[length - 1 - n_backslashes] == '\\')
    n_backslashes++;
  field[length - n_backslashes % 2] = '\0';
  return g_strcompress (field);
}

static void
read_line (DhRuntimeLog *self, Process *process, const char *line)
{
  static const struct
  {
    const char *name;
    guint n_fields;
    void (*read) (DhRuntimeLog *self, Process *process, char **fields);
  } kinds[] = {
    { "sample", 6, read_sample }, { "stack", 5, read_stack },    { "row", 5, read_row },
    { "thread", 3, read_thread }, { "own", 2, read_own_thread }, { "note", 3, read_note },
    { "begin", 1, read_begin },   { "end", 1, read_end },
  };
  g_auto (GStrv) fields = g_strsplit (line, "\t", MAX_FIELDS);
  guint n_fields = 0;

  for (; fields[n_fields] != NULL; n_fields++)
    {
      g_autofree char *escaped = fields[n_fields];

      fields[n_fields] = unescape (escaped);
    }
  for (guint i = 0; i < G_N_ELEMENTS (kinds); i++)
    if (n_fields >= kinds[i].n_fields && g_str_equal (fields[0], kinds[i].name))
      kinds[i].read (self, process, fields);
}

static void
read_file (DhRuntimeLog *self, Process *process, const char *path)
{
  FILE *file = g_fopen (path, "re");
  g_autofree char *line = NULL;
  size_t capacity = 0;
  ssize_t length;

  if (file == NULL)
    return;
  fseeko (file, process->offset, SEEK_SET);
  /* A line without its end is still being written. */
  while ((length = getline (&line, &capacity, file)) > 0 && line[length - 1] == '\n')
    {
      line[length - 1] = '\0';
      read_line (self, process, line);
      process->offset += length;
    }
  fclose (file);
}

static void
count_if_cut (gpointer path, gpointer process, gpointer builder)
{
  dh_builder_count_loss (
      builder, "lostProfile", !((Process *) process)->has_ended,
      "processes ended without running their exit handlers, so what they had not yet reported is lost");
}

/* The log of a process that has gone is dropped, so that thousands of children cost no more than one. */
static void
follow_process (DhRuntimeLog *self, Process *process, const char *path)
{
  gboolean is_gone = !dh_proc_is_running (process->pid);

  read_file (self, process, path);
  if (is_gone && g_unlink (path) == 0)
    {
      count_if_cut (NULL, process, self->builder);
      g_hash_table_remove (self->processes, path);
    }
}

void
dh_runtime_log_read (DhRuntimeLog *self)
{
  g_autoptr (GPtrArray) paths =
      dh_list_matching_files (dh_recording_get_scratch_dir (self->driver->recording), "log-*");

  for (guint i = 0; i < paths->len; i++)
    {
      Process *process = g_hash_table_lookup (self->processes, paths->pdata[i]);

      if (process == NULL)
        {
          process = g_new (Process, 1);
          *process = (Process){ (int) to_integer (strrchr (paths->pdata[i], '-') + 1),
                                .stacks = DH_ARRAY_OF (guint32) };
          g_hash_table_insert (self->processes, g_strdup (paths->pdata[i]), process);
          self->first_pid = self->first_pid ?: process->pid;
        }
      follow_process (self, process, paths->pdata[i]);
    }
}

int
dh_runtime_log_get_first_pid (const DhRuntimeLog *self)
{
  return self->first_pid;
}

gboolean
dh_runtime_log_is_own_thread (const DhRuntimeLog *self, guint64 tid)
{
  return g_hash_table_contains (self->own_threads, GSIZE_TO_POINTER (tid));
}

static gboolean
is_writing (gpointer path, gpointer data, gpointer unused)
{
  const Process *process = data;

  return !process->has_ended;
}

gboolean
dh_runtime_log_is_settled (gpointer data)
{
  DhRuntimeLog *self = data;

  dh_runtime_log_read (self);
  return g_hash_table_find (self->processes, is_writing, NULL) == NULL;
}

void
dh_runtime_log_finish (DhRuntimeLog *self)
{
  dh_runtime_log_read (self);
  g_hash_table_foreach (self->processes, count_if_cut, self->builder);
}
