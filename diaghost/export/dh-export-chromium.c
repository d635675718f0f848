/* A trace for Perfetto and Chromium: each thread's samples as nested slices, and the spans as async events.
 */

#include <math.h>

#include "diaghost/export/dh-export.h"
#include "diaghost/query/dh-table-query.h"

/* Viewers want every event in a process, and no real one has this id. */
#define NO_PROCESS G_MAXINT32

typedef struct
{
  const DhExport *job;
  const DhProfile *profile;
  DhExportStacks stacks;
  DhJson *json;
  DhOutput *output;
  guint32 pid;
  guint64 tid;
  DhExportPath open, next;
  double ns_per_unit;
} Writer;

static void
begin_event (Writer *self, const char *phase, const char *name, double time_ns)
{
  dh_json_begin_object (self->json, NULL);
  dh_json_string (self->json, "ph", phase);
  dh_json_string (self->json, "name", name);
  dh_json_int (self->json, "pid", self->pid);
  dh_json_int (self->json, "tid", (gint64) self->tid);
  dh_json_number (self->json, "ts", round (time_ns) / 1e3);
}

static void
end_event (Writer *self)
{
  dh_json_end_object (self->json);
  dh_output_drain (self->output, self->json);
}

static void
write_name (Writer *self, const char *kind, const char *name)
{
  if (name[0] == '\0')
    return;
  begin_event (self, "M", kind, 0);
  dh_json_begin_object (self->json, "args");
  dh_json_string (self->json, "name", name);
  dh_json_end_object (self->json);
  end_event (self);
}

static void
enter_thread (Writer *self, guint32 thread)
{
  const DhThreadName *name = dh_profile_thread_name (self->profile, thread);

  self->pid = self->profile->threads[thread].pid ?: NO_PROCESS;
  self->tid = dh_thread_tid (&self->profile->threads[thread]);
  write_name (self, "thread_name", dh_profile_text (self->profile, name->name));
  write_name (self, "process_name", dh_profile_text (self->profile, name->process));
}

static void
write_edge (Writer *self, const char *phase, guint32 place, double time_ns)
{
  guint32 function = dh_export_stacks_get_place (&self->stacks, place)->function;

  begin_event (self, phase, dh_profile_function_name (self->profile, function), time_ns);
  dh_json_string (self->json, "cat", "stack");
  end_event (self);
}

/* Ends the slices that `stack` lacks, and begins those that it adds. */
static void
move_to (Writer *self, guint32 stack, double time_ns)
{
  guint n_shared = dh_export_path_move (&self->next, &self->stacks, stack);

  for (guint i = self->open.len; i-- > n_shared;)
    write_edge (self, "E", self->open.steps[i].place, time_ns);
  for (guint i = n_shared; i < self->next.len; i++)
    write_edge (self, "B", self->next.steps[i].place, time_ns);
  dh_export_path_move (&self->open, &self->stacks, stack);
}

/* A sample lasts as long as it weighs. It follows the last one directly, unless a real gap lies between. */
static void
write_samples (Writer *self)
{
  const DhSample *samples = self->stacks.samples.data;
  double now_ns = 0, carried_ns = 0;

  for (gsize i = 0; i < self->stacks.samples.len && dh_output_is_ok (self->output); i++)
    {
      /* Lengths are whole; carrying the remainder keeps the total. */
      double exact_ns = samples[i].weight * self->ns_per_unit + carried_ns,
             length_ns = floor (exact_ns + 0.5);
      gboolean is_first = i == 0 || samples[i].thread != samples[i - 1].thread;

      if (is_first || (double) samples[i].time_ns > now_ns + 2 * length_ns)
        {
          move_to (self, 0, now_ns);
          now_ns = (double) samples[i].time_ns;
        }
      if (is_first)
        enter_thread (self, samples[i].thread);
      move_to (self, samples[i].stack, now_ns);
      now_ns += length_ns;
      carried_ns = exact_ns - length_ns;
    }
  move_to (self, 0, now_ns);
}

static DhValue
get_cell (DhTablePage *page, gsize row, const DhTable *table, const char *id)
{
  int column = dh_table_find_column (table, id);

  return column >= 0 ? dh_table_page_get (page, row, column) : (DhValue){ NULL, NAN };
}

static void
write_cells (Writer *self, DhTablePage *page, gsize row)
{
  const DhTableSpec *spec = dh_table_page_get_spec (page);

  dh_json_begin_object (self->json, "args");
  for (guint c = 0; c < spec->n_columns; c++)
    {
      DhValue value = dh_table_page_get (page, row, c);

      if (value.text != NULL && value.text[0] != '\0')
        dh_json_string (self->json, spec->columns[c].id, value.text);
      else if (value.text == NULL && !isnan (value.number))
        dh_json_number (self->json, spec->columns[c].id, value.number);
    }
  dh_json_end_object (self->json);
}

static void
write_span (Writer *self, DhTablePage *page, gsize row, const DhTable *table)
{
  g_autofree char *name = g_strdup (get_cell (page, row, table, "name").text ?: "");
  double start_ns = get_cell (page, row, table, "startMs").number * 1e6;
  double length_ns = get_cell (page, row, table, "durationMs").number * 1e6;

  /* A span that never ended has no length, and gets no end. */
  for (int is_end = 0; is_end <= !isnan (length_ns); is_end++)
    {
      begin_event (self, is_end ? "e" : "b", name, start_ns + (is_end ? length_ns : 0));
      /* The one category whose async events Chromium's developer tools draw. */
      dh_json_string (self->json, "cat", "blink.user_timing");
      dh_json_printf (self->json, "id", "0x%zx", row + 1);
      if (!is_end)
        write_cells (self, page, row);
      end_event (self);
    }
}

static gboolean
write_spans (Writer *self, GError **error)
{
  DhTable *table = dh_profile_find_table (self->profile, DH_ROLE_TABLE, "spans");
  DhTableQuery query = { .filter = self->job->filter, .limit = G_MAXINT64 };
  g_autoptr (DhTablePage) page = NULL;

  if (table == NULL)
    return TRUE;
  page = dh_table_query (self->job->profile, table, &query, self->job->progress, error);
  for (gsize row = 0; page != NULL && row < dh_table_page_get_n_rows (page); row++)
    write_span (self, page, row, table);
  return page != NULL;
}

static gboolean
write_trace (Writer *self, GError **error)
{
  const DhTable *metric = self->job->filter->metric;

  if (!dh_export_stacks_init (&self->stacks, self->job, DH_KEEP_THREADS | DH_KEEP_TIMES, error) ||
      !dh_export_stacks_require_positive (&self->stacks, error))
    return FALSE;
  dh_json_begin_object (self->json, NULL);
  dh_json_string (self->json, "displayTimeUnit", "ms");
  if (metric != NULL)
    {
      /* The format knows only time, so any other unit is drawn as a microsecond. */
      self->ns_per_unit = g_str_equal (dh_metric_unit (metric), "nanoseconds") ? 1 : 1e3;
      dh_json_begin_object (self->json, "otherData");
      dh_json_string (self->json, "diaghostMetric", metric->spec.name);
      dh_json_string (self->json, "diaghostUnit", dh_metric_unit (metric));
      dh_json_end_object (self->json);
    }
  dh_json_begin_array (self->json, "traceEvents");
  write_samples (self);
  if (!write_spans (self, error))
    return FALSE;
  dh_json_end_array (self->json);
  dh_json_end_object (self->json);
  dh_output_drain (self->output, self->json);
  return TRUE;
}

gboolean
dh_export_chromium (const DhExport *job, DhOutput *output, GError **error)
{
  g_autoptr (DhJson) json = dh_json_new ();
  Writer writer = { job, job->profile, .json = json, .output = output, .pid = NO_PROCESS };
  gboolean ok = write_trace (&writer, error);

  dh_export_path_clear (&writer.open);
  dh_export_path_clear (&writer.next);
  dh_export_stacks_clear (&writer.stacks);
  return ok;
}
