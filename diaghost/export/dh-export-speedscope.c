/* A sampled profile for each thread. */

#include "diaghost/export/dh-export.h"

static void
write_frames (const DhProfile *profile, const DhExportStacks *stacks, DhJson *json, DhOutput *output)
{
  dh_json_begin_object (json, "shared");
  dh_json_begin_array (json, "frames");
  for (guint32 place = 0; place < stacks->places.items.len; place++)
    {
      guint32 id = dh_export_stacks_get_place (stacks, place)->function;
      const DhFunction *function = &profile->functions[id];

      dh_json_begin_object (json, NULL);
      dh_json_string (json, "name", dh_profile_function_name (profile, id));
      if (function->file != 0)
        dh_json_string (json, "file", profile->locations[function->file].path);
      if (function->file != 0 && function->line != 0)
        {
          dh_json_int (json, "line", function->line);
          dh_json_int (json, "col", function->column);
        }
      dh_json_end_object (json);
      dh_output_drain (output, json);
    }
  dh_json_end_array (json);
  dh_json_end_object (json);
}

static const char *
choose_unit (const DhTable *metric)
{
  const char *unit = dh_metric_unit (metric);

  return g_str_equal (unit, "nanoseconds") || g_str_equal (unit, "bytes") ? unit : "none";
}

/* Writes the samples of the thread of `first`, and returns the next thread's first. */
static const DhSample *
write_thread (const DhExport *job, const DhExportStacks *stacks, const DhSample *first, DhJson *json,
              DhOutput *output)
{
  const DhSample *end = (DhSample *) stacks->samples.data + stacks->samples.len, *sample;
  g_autofree char *name = dh_export_dup_thread_name (job->profile, first->thread);
  g_auto (DhExportPath) path = { 0 };
  g_autoptr (GArray) weights = g_array_new (FALSE, FALSE, sizeof (double));
  double total = 0;

  dh_json_begin_object (json, NULL);
  dh_json_string (json, "type", "sampled");
  dh_json_string (json, "name", name);
  dh_json_string (json, "unit", choose_unit (job->filter->metric));
  dh_json_begin_array (json, "samples");
  for (sample = first; sample < end && sample->thread == first->thread && dh_output_is_ok (output); sample++)
    {
      total += sample->weight;
      if (sample > first && sample->stack == sample[-1].stack)
        {
          g_array_index (weights, double, weights->len - 1) += sample->weight;
          continue;
        }
      g_array_append_vals (weights, &sample->weight, 1);
      dh_export_path_move (&path, stacks, sample->stack);
      dh_json_begin_array (json, NULL);
      for (guint i = 0; i < path.len; i++)
        dh_json_int (json, NULL, path.steps[i].place);
      dh_json_end_array (json);
      dh_output_drain (output, json);
    }
  dh_json_end_array (json);
  dh_json_begin_array (json, "weights");
  for (guint i = 0; i < weights->len; i++)
    dh_json_number (json, NULL, g_array_index (weights, double, i));
  dh_json_end_array (json);
  dh_json_int (json, "startValue", 0);
  dh_json_number (json, "endValue", total);
  dh_json_end_object (json);
  return sample;
}

gboolean
dh_export_speedscope (const DhExport *job, DhOutput *output, GError **error)
{
  const DhTable *metric = job->filter->metric;
  g_autoptr (DhJson) json = dh_json_new ();
  g_auto (DhExportStacks) stacks = { 0 };
  const DhSample *sample;

  if (!dh_export_stacks_init (&stacks, job, DH_KEEP_THREADS | DH_KEEP_TIMES, error) ||
      !dh_export_stacks_require_positive (&stacks, error))
    return FALSE;

  dh_json_begin_object (json, NULL);
  dh_json_string (json, "$schema", "https://www.speedscope.app/file-format-schema.json");
  dh_json_string (json, "exporter", "diaghost@" DH_VERSION);
  dh_json_string (json, "name", job->name);
  dh_json_string (json, "diaghostMetric", metric->spec.name);
  dh_json_string (json, "diaghostUnit", dh_metric_unit (metric));
  write_frames (job->profile, &stacks, json, output);
  dh_json_begin_array (json, "profiles");
  for (gsize i = 0; i < stacks.samples.len && dh_output_is_ok (output);
       i = sample - (DhSample *) stacks.samples.data)
    sample = write_thread (job, &stacks, (DhSample *) stacks.samples.data + i, json, output);
  dh_json_end_array (json);
  dh_json_end_object (json);
  dh_output_drain (output, json);
  return TRUE;
}
