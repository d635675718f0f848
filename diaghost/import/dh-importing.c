#include "diaghost/import/dh-importing.h"

/* A timeline has about this many buckets. */
#define PIECES_PER_TRACE 500

#define N_UNSHRUNK_SEGMENTS 8

gboolean
dh_hand_over_file (const char *path, DhLoadFunc load, DhBuilder *builder, const DhHandover *handover,
                   GError **error)
{
  g_autoptr (GPtrArray) dependencies = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (DhInput) input = dh_input_open (path, NULL, error);
  DhImport import = { .path = path, .input = input, .builder = builder, .dependencies = dependencies };

  return input != NULL && load (&import, handover, error);
}

DhTable *
dh_ensure_metric (DhBuilder *builder, const char *id, const char *unit)
{
  gboolean is_live = g_str_equal (id, "liveBytes") || g_str_equal (id, "liveObjects");

  return is_live ? dh_builder_live_metric (builder, id, unit) : dh_builder_metric (builder, id, unit);
}

static void
pack_segment (gpointer segment, gpointer unused)
{
  dh_segment_pack (segment);
  dh_segment_unref (segment);
}

static gpointer
start_packer (gpointer unused)
{
  return g_thread_pool_new (pack_segment, NULL, 1, FALSE, NULL);
}

/* Another thread packs the newest segment, and is mostly done when its columns are dropped. */
static void
shrink_behind (GPtrArray *segments)
{
  static GOnce packer = G_ONCE_INIT;

  g_thread_pool_push (g_once (&packer, start_packer, NULL),
                      dh_segment_ref (segments->pdata[segments->len - 1]), NULL);
  if (segments->len > N_UNSHRUNK_SEGMENTS)
    dh_segment_shrink (segments->pdata[segments->len - 1 - N_UNSHRUNK_SEGMENTS]);
}

void
dh_metric_sink_add (DhMetricSink *self, const DhSample *sample)
{
  guint n_sealed;

  if (self->handover != NULL)
    {
      self->handover->take (self->id, self->unit, sample, self->handover->data);
      return;
    }
  if (G_UNLIKELY (self->table == NULL))
    self->table = dh_ensure_metric (self->builder, self->id, self->unit);
  n_sealed = self->table->segments->len;
  dh_builder_add_sample (self->builder, self->table, sample);
  if (G_UNLIKELY (self->table->segments->len > n_sealed) && self->is_spare)
    shrink_behind (self->table->segments);
}

void
dh_metric_sink_spread (DhMetricSink *self, const DhSample *sample, gint64 end_ns, gint64 whole_ns)
{
  gint64 length_ns = end_ns - sample->time_ns;
  gint64 n_pieces = CLAMP (length_ns / (whole_ns / PIECES_PER_TRACE + 1), 1, PIECES_PER_TRACE);
  DhSample piece = *sample;

  /* Whole pieces add up exactly; the last takes the remainder. */
  piece.weight = floor (sample->weight / n_pieces);
  if (piece.weight < 1)
    n_pieces = 1;
  for (gint64 i = 1; i < n_pieces; i++)
    {
      dh_metric_sink_add (self, &piece);
      piece.time_ns += length_ns / n_pieces;
    }
  piece.weight = sample->weight - piece.weight * (n_pieces - 1);
  dh_metric_sink_add (self, &piece);
}

const char *
dh_convert_unit (const char *unit, double *out_factor)
{
  static const struct
  {
    const char *from, *to;
    double factor;
  } units[] = {
    { "ns", "nanoseconds", 1 },
    { "microseconds", "nanoseconds", 1e3 },
    { "us", "nanoseconds", 1e3 },
    { "µs", "nanoseconds", 1e3 },
    { "milliseconds", "nanoseconds", 1e6 },
    { "ms", "nanoseconds", 1e6 },
    { "tracing-ms", "nanoseconds", 1e6 },
    { "seconds", "nanoseconds", 1e9 },
    { "kilobytes", "bytes", 1024 },
    { "", "count", 1 },
    { "none", "count", 1 },
    { "samples", "count", 1 },
    { "objects", "count", 1 },
  };

  *out_factor = 1;
  for (guint i = 0; i < G_N_ELEMENTS (units); i++)
    if (g_str_equal (unit, units[i].from))
      {
        *out_factor = units[i].factor;
        return units[i].to;
      }
  return unit;
}

const char *
dh_name_bare_metric (const char *unit)
{
  if (g_str_equal (unit, "nanoseconds"))
    return "time";
  return g_str_equal (unit, "count") ? "samples" : unit;
}

guint32
dh_file_for_url (DhBuilder *builder, const char *url)
{
  g_autofree char *path = g_str_has_prefix (url, "file://") ? g_filename_from_uri (url, NULL, NULL) : NULL;

  return dh_builder_file (builder, path != NULL ? path : url);
}

/* Where the ":12" that ends at `end` begins, or NULL. */
static const char *
find_number_suffix (const char *start, const char *end)
{
  const char *c = end;

  while (c > start && g_ascii_isdigit (c[-1]))
    c--;
  return c < end && c > start && c[-1] == ':' ? c - 1 : NULL;
}

guint32
dh_frame_for_label (DhBuilder *builder, const char *label)
{
  DhFunctionInfo info = { .name = label };
  const char *open = g_str_has_suffix (label, ")") ? strstr (label, " (") : NULL;
  const char *last = open != NULL ? find_number_suffix (open, label + strlen (label) - 1) : NULL;

  if (last != NULL)
    {
      const char *line = find_number_suffix (open, last) ?: last;
      g_autofree char *url = g_strndup (open + 2, line - open - 2);

      info.file = dh_file_for_url (builder, url);
      info.line = dh_to_u32 (g_ascii_strtoull (line + 1, NULL, 10));
      info.kind = DH_CODE_SCRIPT;
    }
  else if (g_str_has_suffix (label, "_[k]"))
    info.kind = DH_CODE_KERNEL;
  return dh_builder_source_frame (builder, dh_builder_function (builder, &info), info.file, info.line);
}

gboolean
dh_forgive_cut (DhBuilder *builder, gboolean has_data, GError *cause, GError **error)
{
  if (cause == NULL)
    return TRUE;
  if (!has_data || !g_error_matches (cause, DH_ERROR, DH_ERROR_TRUNCATED))
    {
      g_propagate_error (error, cause);
      return FALSE;
    }
  dh_builder_diagnose (builder, "truncated", NULL,
                       "The file is cut short, so only what came before the cut is shown.");
  g_error_free (cause);
  return TRUE;
}
