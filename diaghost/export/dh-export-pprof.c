/* pprof, written as many small profiles in a row, which Protocol Buffers reads as one. */

#include <math.h>

#include "dh-pprof.pb-c.h"
#include "diaghost/export/dh-export.h"
#include "diaghost/query/dh-compare.h"

typedef struct
{
  const DhProfile *profile;
  DhOutput *output;
  GHashTable *strings; /* text to index */
  GByteArray *packed;
  double samples_per_unit; /* 0 unless there is a count beside the metric */
  double carried[2];
  guint32 thread;
  gint64 thread_name;
} Writer;

static void
write_piece (Writer *self, const Dh__Pprof__Profile *piece)
{
  g_byte_array_set_size (self->packed, dh__pprof__profile__get_packed_size (piece));
  dh_output_write (self->output, self->packed->data, dh__pprof__profile__pack (piece, self->packed->data));
}

#define WRITE_ONE(self, field, ...)                                                                          \
  G_STMT_START                                                                                               \
  {                                                                                                          \
    Dh__Pprof__Profile piece = DH__PPROF__PROFILE__INIT;                                                     \
    __typeof__ (*piece.field) item = __VA_ARGS__;                                                            \
                                                                                                             \
    piece.n_##field = 1;                                                                                     \
    piece.field = &item;                                                                                     \
    write_piece (self, &piece);                                                                              \
  }                                                                                                          \
  G_STMT_END

static gint64
write_string (Writer *self, const char *text)
{
  g_autofree char *valid = NULL;
  gpointer index;

  if (g_hash_table_lookup_extended (self->strings, text, NULL, &index))
    return GPOINTER_TO_UINT (index);
  valid = g_utf8_make_valid (text, -1);
  WRITE_ONE (self, strings, { strlen (valid), (guint8 *) valid });
  g_hash_table_insert (self->strings, g_strdup (text), GUINT_TO_POINTER (g_hash_table_size (self->strings)));
  return g_hash_table_size (self->strings) - 1;
}

static gint64
write_text (Writer *self, guint32 text)
{
  return write_string (self, dh_profile_text (self->profile, text));
}

static void
write_header (Writer *self, const DhExport *job)
{
  Dh__Pprof__ValueType type = DH__PPROF__VALUE_TYPE__INIT;
  Dh__Pprof__Profile header = DH__PPROF__PROFILE__INIT;
  const DhFilter *filter = job->filter;

  write_string (self, "");
  if (self->samples_per_unit > 0)
    {
      type.type = write_string (self, "samples");
      type.unit = write_string (self, "count");
      WRITE_ONE (self, sample_types, &type);
    }
  type.type = write_string (self, filter->metric->spec.name);
  type.unit = write_string (self, dh_metric_unit (filter->metric));
  WRITE_ONE (self, sample_types, &type);
  header.duration_ns =
      MAX (MIN (filter->end_ns, self->profile->overview->duration_ns) - MAX (filter->start_ns, 0), 0);
  write_piece (self, &header);

  for (guint32 m = 1; m < self->profile->n_modules; m++)
    {
      Dh__Pprof__Mapping mapping = DH__PPROF__MAPPING__INIT;

      mapping.id = m;
      mapping.path = write_text (self, self->profile->modules[m].path);
      mapping.build_id = write_text (self, self->profile->modules[m].build_id);
      mapping.has_functions = TRUE;
      WRITE_ONE (self, mappings, &mapping);
    }
}

/* A line has no file of its own in pprof, so a function is written once for each file that it has lines in.
 */
static guint32
write_function (Writer *self, const DhPlace *place, DhRecords *functions)
{
  const DhFunction *source = &self->profile->functions[place->function];
  guint32 file = place->file ?: source->file;
  gsize n_known = functions->items.len;
  Dh__Pprof__Function function = DH__PPROF__FUNCTION__INIT;

  function.id = dh_records_intern (functions, (guint32[]){ place->function + 1, file });
  if (function.id < n_known)
    return function.id;
  function.name = write_string (self, dh_profile_function_name (self->profile, place->function));
  function.file = file != 0 ? write_string (self, self->profile->locations[file].path) : 0;
  function.start_line = file == source->file ? source->line : 0;
  WRITE_ONE (self, functions, &function);
  return function.id;
}

static void
write_locations (Writer *self, const DhExportStacks *stacks)
{
  g_auto (DhRecords) functions = { 0 };

  dh_records_init (&functions, 2 * sizeof (guint32));
  for (guint32 p = 0; p < stacks->places.items.len; p++)
    {
      const DhPlace *place = dh_export_stacks_get_place (stacks, p);
      Dh__Pprof__Location location = DH__PPROF__LOCATION__INIT;
      Dh__Pprof__Line line = DH__PPROF__LINE__INIT, *lines = &line;

      line.function_id = write_function (self, place, &functions);
      line.line = place->line;
      location.id = p + 1;
      location.mapping_id = self->profile->functions[place->function].module;
      location.n_lines = 1;
      location.lines = &lines;
      WRITE_ONE (self, locations, &location);
    }
}

static void
add_label (GPtrArray *labels, gint64 key, gint64 text)
{
  Dh__Pprof__Label *label = g_new (Dh__Pprof__Label, 1);

  dh__pprof__label__init (label);
  label->key = key;
  label->text = text;
  g_ptr_array_add (labels, label);
}

/* A thread's samples come together. */
static gint64
write_thread_name (Writer *self, guint32 thread)
{
  g_autofree char *name = thread != self->thread ? dh_export_dup_thread_name (self->profile, thread) : NULL;

  if (name != NULL)
    self->thread_name = write_string (self, name);
  self->thread = thread;
  return self->thread_name;
}

/* Values are whole; carrying the remainder keeps the total. */
static gint64
make_whole (double value, double *carried)
{
  double whole = floor (value + *carried + 0.5);

  *carried += value - whole;
  return (gint64) CLAMP (whole, -9e18, 9e18);
}

static void
write_sample (Writer *self, const DhSample *source, const DhExportPath *path)
{
  gint64 values[] = { make_whole (source->weight * self->samples_per_unit, &self->carried[0]),
                      make_whole (source->weight, &self->carried[1]) };
  const DhProfile *profile = self->profile;
  g_autoptr (GPtrArray) labels = g_ptr_array_new_with_free_func (g_free);
  g_autofree guint64 *ids = g_new (guint64, path->len);
  Dh__Pprof__Sample sample = DH__PPROF__SAMPLE__INIT;

  for (guint i = 0; i < path->len; i++)
    ids[path->len - 1 - i] = path->steps[i].place + 1;
  for (guint32 set = source->labels; set != 0; set = profile->label_sets[set].parent)
    {
      const DhLabel *label = &profile->labels[profile->label_sets[set].key];

      add_label (labels, write_text (self, label->key), write_text (self, label->value));
    }
  if (source->thread != 0)
    add_label (labels, write_string (self, "thread"), write_thread_name (self, source->thread));
  sample.n_location_ids = path->len;
  sample.location_ids = ids;
  sample.n_values = self->samples_per_unit > 0 ? 2 : 1;
  sample.values = values + 2 - sample.n_values;
  sample.n_labels = labels->len;
  sample.labels = (Dh__Pprof__Label **) labels->pdata;
  WRITE_ONE (self, samples, &sample);
}

/* As in Go's own CPU profiles, a time comes with the samples behind it, which a comparison needs to judge
 * noise. */
static gboolean
count_samples (Writer *self, const DhExport *job, const DhExportStacks *stacks, GError **error)
{
  double n_samples, total = 0;

  if (!g_str_equal (dh_metric_unit (job->filter->metric), "nanoseconds") || stacks->has_negative)
    return TRUE;
  if (!dh_count_observations (job->profile, job->filter, &n_samples, job->progress, error))
    return FALSE;
  for (gsize i = 0; i < stacks->samples.len; i++)
    total += ((const DhSample *) stacks->samples.data)[i].weight;
  self->samples_per_unit = total > 0 ? n_samples / total : 0;
  return TRUE;
}

gboolean
dh_export_pprof (const DhExport *job, DhOutput *output, GError **error)
{
  g_autoptr (GHashTable) strings = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  g_autoptr (GByteArray) packed = g_byte_array_new ();
  g_auto (DhExportPath) path = { 0 };
  g_auto (DhExportStacks) stacks = { 0 };
  Writer writer = { job->profile, output, strings, packed };
  DhKeep keep = DH_KEEP_LINES | DH_KEEP_LABELS | DH_KEEP_THREADS;

  if (!dh_export_stacks_init (&stacks, job, keep, error) || !count_samples (&writer, job, &stacks, error))
    return FALSE;
  write_header (&writer, job);
  write_locations (&writer, &stacks);
  for (gsize i = 0; i < stacks.samples.len && dh_output_is_ok (output); i++)
    {
      const DhSample *sample = (DhSample *) stacks.samples.data + i;

      dh_export_path_move (&path, &stacks, sample->stack);
      write_sample (&writer, sample, &path);
    }
  return TRUE;
}
