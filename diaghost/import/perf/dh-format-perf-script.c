/* The text of `perf script`: a line for each sample, followed by its frames, the leaf first.
 * Names stay as perf printed them. */
#include "diaghost/import/dh-format.h"
#include "diaghost/import/perf/dh-perf-metric.h"
#include "diaghost/import/perf/dh-perf-text.h"

#define KERNEL_ADDRESS_BITS G_GUINT64_CONSTANT (0xffff000000000000)

typedef struct
{
  DhSample sample;
  guint32 event; /* in the pool of event names; the weight is 0 if no period was printed */
} Pending;

/* What one frame line stands for. */
typedef struct
{
  guint64 address;
  DhFunctionInfo function;
  guint32 file, line;
  guint32 frame; /* 0 once the fields above are changed */
} Frame;

typedef struct
{
  DhBuilder *builder;
  GHashTable *frames_by_line; /* lines repeat, and parsing one costs more than finding it */
  GStringChunk *names;
  DhTextPool events;

  /* The metrics and the start of time are known only at the end. */
  DhArray samples;
  GArray *frames;         /* of the last sample */
  gboolean is_open;       /* whether frame lines belong to it */
  gboolean has_own_frame; /* whether its frame came from its own line, which a call chain then replaces */
  guint64 n_unread_lines;
} Importer;

static void
importer_clear (Importer *self)
{
  g_hash_table_unref (self->frames_by_line);
  g_string_chunk_free (self->names);
  dh_text_pool_clear (&self->events);
  dh_array_clear (&self->samples);
  g_array_unref (self->frames);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Importer, importer_clear)

static gboolean
is_remark (const char *line)
{
  return line[0] == '#' || line[strspn (line, " \t\r")] == '\0';
}

static gboolean
is_other_record (const DhPerfTextSample *sample)
{
  const char *text = sample->event ?: sample->rest;

  return text != NULL && g_str_has_prefix (text, "PERF_RECORD_");
}

/* The first line must be a sample's. If that has no time, a frame must vouch for it. */
static gboolean
sniff_perf_script (const guint8 *head, gsize len)
{
  g_autofree char *text = g_strndup ((const char *) head, len);
  gboolean needs_frame = FALSE;
  DhPerfTextSample sample;
  DhPerfTextFrame frame;
  char *rest = NULL;

  for (char *line = strtok_r (text, "\r\n", &rest); line != NULL; line = strtok_r (NULL, "\r\n", &rest))
    {
      if (is_remark (line))
        continue;
      if (needs_frame)
        return line[0] == '\t' && dh_perf_text_parse_frame (line, &frame);
      if (strchr ("{[\"", line[0]) != NULL || !dh_perf_text_parse_sample (line, &sample))
        return FALSE;
      if (sample.time_ns > 0 ||
          (sample.rest != NULL && dh_perf_text_parse_frame (sample.rest, &frame) && frame.module != NULL))
        return TRUE;
      needs_frame = TRUE;
    }
  return FALSE;
}

static guint32
make_frame (Importer *self, const Frame *frame)
{
  return dh_builder_source_frame (self->builder, dh_builder_function (self->builder, &frame->function),
                                  frame->file, frame->line);
}

static gboolean
add_frame (Importer *self, char *line)
{
  Frame *frame = g_hash_table_lookup (self->frames_by_line, line);

  if (frame == NULL)
    {
      g_autofree char *key = g_strdup (line);
      DhPerfTextFrame parsed;

      if (!dh_perf_text_parse_frame (line, &parsed))
        return FALSE;
      frame = g_new0 (Frame, 1);
      frame->address = parsed.address;
      frame->function.name = g_string_chunk_insert_const (self->names, parsed.symbol ?: "[unknown]");
      frame->function.module =
          parsed.module != NULL ? dh_builder_module (self->builder, parsed.module, NULL) : 0;
      frame->function.kind = parsed.address >= KERNEL_ADDRESS_BITS ? DH_CODE_KERNEL : DH_CODE_NATIVE;
      frame->frame = make_frame (self, frame);
      g_hash_table_insert (self->frames_by_line, g_steal_pointer (&key), frame);
    }

  if (self->has_own_frame)
    g_array_set_size (self->frames, 0);
  self->has_own_frame = FALSE;
  g_array_append_vals (self->frames, frame, 1);
  return TRUE;
}

static gboolean
add_source_line (Importer *self, char *line)
{
  const char *file;
  guint number;
  Frame *frame;

  if (self->frames->len == 0 || !dh_perf_text_parse_source_line (line, &file, &number))
    return FALSE;
  frame = &g_array_index (self->frames, Frame, self->frames->len - 1);
  if (file != NULL)
    *frame = (Frame){ frame->address, frame->function, dh_builder_file (self->builder, file), number };
  return TRUE;
}

static void
close_sample (Importer *self)
{
  guint32 stack = 0;

  for (guint i = self->frames->len; i > 0; i--)
    {
      Frame *frame = &g_array_index (self->frames, Frame, i - 1), *caller = frame + 1;

      /* An inlined call is printed without its module, at its caller's address. */
      if (frame->function.module == 0 && i < self->frames->len && caller->address == frame->address)
        {
          frame->function.module = caller->function.module;
          frame->frame = 0;
        }
      stack = dh_builder_stack (self->builder, stack, frame->frame ?: make_frame (self, frame));
    }
  if (self->is_open)
    ((Pending *) self->samples.data)[self->samples.len - 1].sample.stack = stack;
  g_array_set_size (self->frames, 0);
  self->is_open = self->has_own_frame = FALSE;
}

static gboolean
open_sample (Importer *self, char *line)
{
  DhPerfTextSample parsed;
  guint32 thread;

  if (!dh_perf_text_parse_sample (line, &parsed))
    return FALSE;
  close_sample (self);
  if (is_other_record (&parsed))
    return TRUE;

  thread = dh_builder_thread (self->builder, parsed.pid, parsed.tid);
  dh_builder_name_thread (self->builder, thread, parsed.command,
                          parsed.pid == parsed.tid ? parsed.command : NULL);
  *(Pending *) dh_array_extend (&self->samples, 1) = (Pending){
    { .time_ns = parsed.time_ns, .thread = thread, .weight = parsed.period },
    dh_text_pool_intern (&self->events, parsed.event),
  };
  self->is_open = TRUE;

  /* A tracepoint prints its own fields there. */
  if (parsed.rest != NULL && g_ascii_isxdigit (parsed.rest[0]) &&
      strspn (parsed.rest, "0123456789abcdef") == strcspn (parsed.rest, " \t"))
    self->has_own_frame = add_frame (self, parsed.rest);
  return TRUE;
}

/* perf indents frames with a tab, but editors turn that into spaces, as perf pads commands. */
static void
read_line (Importer *self, char *line)
{
  gboolean is_read = is_remark (line) ||
                     (line[0] != '\t' && (add_source_line (self, line) || open_sample (self, line))) ||
                     (g_ascii_isspace (line[0]) && self->is_open && add_frame (self, line));

  self->n_unread_lines += !is_read;
}

/* Periods of different events cannot be added up, so with several the default is to count samples. */
static void
add_samples (Importer *self)
{
  g_autoptr (GHashTable) metrics = g_hash_table_new (NULL, NULL);
  Pending *all = self->samples.data;
  gboolean has_several = FALSE, has_periods = FALSE, has_cpu = FALSE;
  gint64 start_ns = G_MAXINT64;
  DhTable *counts = NULL;

  for (gsize i = 0; i < self->samples.len; i++)
    {
      start_ns = MIN (start_ns, all[i].sample.time_ns);
      has_several |= all[i].event != all[0].event;
      has_periods |= all[i].sample.weight > 0;
    }
  if (has_several || !has_periods)
    counts = dh_builder_metric (self->builder, "samples", "count");

  for (gsize i = 0; i < self->samples.len; i++)
    {
      const char *event =
          all[i].event != 0 ? (const char *) self->events.bytes.data + all[i].event : "period";
      DhTable *metric = g_hash_table_lookup (metrics, GUINT_TO_POINTER (all[i].event));
      DhSample sample = all[i].sample;
      const char *id;

      if (metric == NULL && (has_several || has_periods))
        {
          metric = sample.weight > 0 ? dh_perf_metric (self->builder, event, &has_cpu, &id)
                                     : dh_builder_metric (self->builder, event, "count");
          g_hash_table_insert (metrics, GUINT_TO_POINTER (all[i].event), metric);
        }

      sample.time_ns -= start_ns;
      sample.weight = MAX (sample.weight, 1);
      if (metric != NULL && metric != counts)
        dh_builder_add_sample (self->builder, metric, &sample);
      sample.weight = 1;
      if (counts != NULL)
        dh_builder_add_sample (self->builder, counts, &sample);
    }
  dh_builder_count_samples (self->builder, self->samples.len);
}

static gboolean
load_perf_script (DhImport *import, GError **error)
{
  g_auto (Importer) self = {
    .builder = import->builder,
    .frames_by_line = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free),
    .names = g_string_chunk_new (1 << 14),
    .samples = DH_ARRAY_OF (Pending),
    .frames = g_array_new (FALSE, FALSE, sizeof (Frame)),
  };
  GError *read_error = NULL;

  dh_text_pool_init (&self.events);
  for (char *line; (line = dh_input_read_line (import->input, &read_error)) != NULL;)
    {
      read_line (&self, line);
      if (!dh_perf_check_event_count (self.events.index.n_used, error))
        return FALSE;
    }
  if (read_error != NULL)
    {
      g_propagate_error (error, read_error);
      return FALSE;
    }

  close_sample (&self);
  add_samples (&self);
  dh_builder_count_loss (self.builder, "unreadLines", self.n_unread_lines,
                         "lines are neither a sample nor a frame, and were left out.");
  return TRUE;
}

const DhFormat dh_format_perf_script = { "perf-script", "perf script text", sniff_perf_script,
                                         load_perf_script };
