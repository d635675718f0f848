/* From rows, summed by the server, to a session. */

#include "diaghost/fleet/dh-fleet.h"

#include "base/dh-error.h"
#include "base/dh-quantity.h"

#define MAX_BUCKETS 60 /* of the timeline; the answer has up to a row for each bucket and stack */
#define NS_PER_SECOND G_GINT64_CONSTANT (1000000000)

typedef struct
{
  DhTable *metric;
  guint64 stack;
  guint32 bucket;
  double weight;
} Sum;

typedef struct
{
  guint64 hash;
  guint32 id; /* the builder's */
} Known;

typedef struct
{
  guint32 since_s, until_s, bucket_s;
  GString *condition; /* on slices */
  DhClickHouse *server;
  DhBuilder *builder;
  GArray *sums;
  GHashTable *stacks, *frames; /* sets of Known */
} Query;

static GString *
make_condition (guint32 since_s, guint32 until_s, const char *const *tags)
{
  GString *condition = g_string_new (NULL);

  g_string_printf (condition, "end_ms > %u000 AND start_ms < %u000 AND expires_ms > toUInt64(now()) * 1000",
                   MAX (since_s, 1), MAX (until_s, 1));
  for (const char *const *wanted = tags; wanted != NULL && *wanted != NULL; wanted += 2)
    {
      const char *joint = " AND (";

      for (const char *const *same = tags; *same != NULL; same += 2)
        if (g_str_equal (*same, *wanted))
          {
            g_autofree char *tag = g_strconcat (same[0], "=", same[1], NULL);

            g_string_append_printf (condition, "%shas(tags, ", joint);
            dh_clickhouse_append_text (condition, tag);
            g_string_append_c (condition, ')');
            joint = " OR ";
          }
      g_string_append_c (condition, ')');
    }
  return condition;
}

static gboolean
check_answer (const DhReader *reader, GError **error)
{
  return !reader->failed ||
         dh_fail (error, DH_ERROR_IO,
                  "The server's answer is not what was asked for: check that the URL is ClickHouse's");
}

/* Narrows the range to what there is. */
static gboolean
read_extent (Query *self, GError **error)
{
  g_autoptr (GBytes) rows = dh_clickhouse_select (
      self->server, NULL, error,
      "SELECT uniqExact(slice), uniqExact(host), min(start_ms), max(end_ms) FROM %s." DH_FLEET_SAMPLES
      " WHERE %s",
      dh_clickhouse_get_database (self->server), self->condition->str);

  if (rows == NULL)
    return FALSE;

  DhReader reader = dh_row_reader_new (rows);
  guint64 n_slices = dh_reader_u64 (&reader), n_hosts = dh_reader_u64 (&reader);
  guint64 start_ms = dh_reader_u64 (&reader), end_ms = dh_reader_u64 (&reader);
  g_autofree char *slices = g_strdup_printf ("%" G_GUINT64_FORMAT, n_slices);
  g_autofree char *hosts = g_strdup_printf ("%" G_GUINT64_FORMAT, n_hosts);

  if (!check_answer (&reader, error))
    return FALSE;
  self->since_s = MAX (self->since_s, MIN (start_ms / 1000, G_MAXUINT32));
  self->until_s = MIN (self->until_s, (end_ms + 999) / 1000);
  if (n_slices == 0 || self->since_s >= self->until_s)
    return dh_fail (
        error, DH_ERROR_NOT_FOUND,
        "No slice of the fleet has that time range and those tags: widen the range, or drop a tag");

  g_autofree char *started_at = dh_format_moment ((gint64) self->since_s * G_USEC_PER_SEC);

  self->bucket_s = (self->until_s - self->since_s - 1) / MAX_BUCKETS + 1;
  dh_builder_extend_duration (self->builder, (self->until_s - self->since_s) * NS_PER_SECOND);
  dh_builder_set_info (self->builder, "startedAt", started_at);
  dh_builder_set_info (self->builder, "slices", slices);
  dh_builder_set_info (self->builder, "hosts", hosts);
  return TRUE;
}

/* Returns how many samples the sums stand for, or -1. */
static gint64
read_sums (Query *self, const char *metric_id, const char *unit, GError **error)
{
  Sum sum = { .metric = dh_builder_metric (self->builder, metric_id, unit) };
  g_autoptr (GString) metric = g_string_new (NULL);
  g_autoptr (GBytes) rows = NULL;
  guint64 n_samples = 0;
  DhReader reader;

  dh_clickhouse_append_text (metric, metric_id);
  rows = dh_clickhouse_select (
      self->server, NULL, error,
      "SELECT one_stack, toUInt32(intDiv(one_second - %u, %u)) AS bucket, sum(one_weight), sum(one_count) "
      "FROM %s." DH_FLEET_SAMPLES " FINAL ARRAY JOIN seconds AS one_second, stacks AS one_stack, "
      "weights AS one_weight, counts AS one_count PREWHERE %s AND metric = %s "
      "WHERE one_second >= %u AND one_second < %u GROUP BY one_stack, bucket",
      self->since_s, self->bucket_s, dh_clickhouse_get_database (self->server), self->condition->str,
      metric->str, self->since_s, self->until_s);
  if (rows == NULL)
    return -1;

  for (reader = dh_row_reader_new (rows); dh_reader_left (&reader) > 0; g_array_append_val (self->sums, sum))
    {
      sum.stack = dh_reader_u64 (&reader);
      sum.bucket = dh_reader_u32 (&reader);
      sum.weight = dh_reader_f64 (&reader);
      n_samples += dh_reader_u64 (&reader);
    }
  return check_answer (&reader, error) ? (gint64) (n_samples & G_MAXINT64) : -1;
}

static gboolean
read_metrics (Query *self, GError **error)
{
  g_autoptr (GBytes) rows =
      dh_clickhouse_select (self->server, NULL, error,
                            "SELECT metric, any(unit) FROM %s." DH_FLEET_SAMPLES
                            " WHERE %s GROUP BY metric ORDER BY metric != 'cpu', metric",
                            dh_clickhouse_get_database (self->server), self->condition->str);
  gint64 most_samples = 0;

  if (rows == NULL)
    return FALSE;
  for (DhReader reader = dh_row_reader_new (rows); dh_reader_left (&reader) > 0;)
    {
      g_autofree char *id = dh_row_read_text (&reader);
      g_autofree char *unit = dh_row_read_text (&reader);
      gint64 n_samples = check_answer (&reader, error) ? read_sums (self, id, unit, error) : -1;

      if (n_samples < 0)
        return FALSE;
      /* One sample may weigh in several metrics. */
      most_samples = MAX (most_samples, n_samples);
    }
  dh_builder_count_samples (self->builder, most_samples);
  return TRUE;
}

/* Stacks and places */

static Known *
want (GHashTable *set, guint64 hash, GArray *wanted)
{
  Known *known = g_hash_table_lookup (set, &hash);

  if (known == NULL)
    {
      known = g_memdup2 (&(Known){ hash, 0 }, sizeof *known);
      g_hash_table_add (set, known);
      if (wanted != NULL)
        g_array_append_val (wanted, hash);
    }
  return known;
}

static GBytes *
look_up (Query *self, const char *table, const char *columns, GArray *hashes, GError **error)
{
  return dh_clickhouse_select (self->server, hashes, error,
                               "SELECT hash, %s FROM %s.%s WHERE hash GLOBAL IN wanted LIMIT 1 BY hash",
                               columns, dh_clickhouse_get_database (self->server), table);
}

static guint32
read_file (Query *self, DhReader *reader)
{
  g_autofree char *path = dh_row_read_text (reader);

  return *path != '\0' ? dh_builder_file (self->builder, path) : 0;
}

static void
read_place (Query *self, DhReader *reader)
{
  Known *frame = want (self->frames, dh_reader_u64 (reader), NULL);
  g_autofree char *name = dh_row_read_text (reader);
  g_autofree char *module = dh_row_read_text (reader);
  DhFunctionInfo function = { .name = name };
  guint32 file;

  function.module = *module != '\0' ? dh_builder_module (self->builder, module, NULL) : 0;
  function.kind = dh_reader_u8 (reader) % DH_N_CODE_KINDS;
  function.file = read_file (self, reader);
  function.line = dh_reader_u32 (reader);
  function.column = dh_reader_u32 (reader);
  file = read_file (self, reader);
  frame->id = dh_builder_source_frame (self->builder, dh_builder_function (self->builder, &function), file,
                                       dh_reader_u32 (reader));
}

static gboolean
read_places (Query *self, GBytes *stacks, GError **error)
{
  g_autoptr (GArray) wanted = g_array_new (FALSE, FALSE, sizeof (guint64));
  g_autoptr (GBytes) rows = NULL;
  DhReader reader = dh_row_reader_new (stacks);

  while (dh_reader_left (&reader) > 0)
    {
      dh_reader_skip (&reader, sizeof (guint64));
      for (guint64 n = dh_reader_varint (&reader); n > 0 && !reader.failed; n--)
        want (self->frames, dh_reader_u64 (&reader), wanted);
    }
  if (!check_answer (&reader, error) ||
      (rows = look_up (self, DH_FLEET_PLACES,
                       "name, module, kind, declared_file, declared_line, declared_column, file, line",
                       wanted, error)) == NULL)
    return FALSE;

  for (reader = dh_row_reader_new (rows); dh_reader_left (&reader) > 0;)
    read_place (self, &reader);
  return check_answer (&reader, error);
}

static guint32
count_unknown (Query *self)
{
  dh_builder_count_loss (
      self->builder, "missingFromFleet", 1,
      "stacks or frames are shown as [unknown], because the fleet's tables do not define them");
  return dh_builder_marker_frame (self->builder, "[unknown]", DH_CODE_MARKER);
}

/* The rows have been checked by read_places (). */
static void
build_stacks (Query *self, GBytes *stacks)
{
  for (DhReader reader = dh_row_reader_new (stacks); dh_reader_left (&reader) > 0;)
    {
      Known *stack = want (self->stacks, dh_reader_u64 (&reader), NULL);
      DhReader places = dh_reader_sub (&reader, dh_reader_varint (&reader) * sizeof (guint64));

      stack->id = 0;
      for (gsize end = places.len; end > 0; end -= sizeof (guint64))
        {
          dh_reader_seek (&places, end - sizeof (guint64));

          guint32 frame = want (self->frames, dh_reader_u64 (&places), NULL)->id;

          stack->id = dh_builder_stack (self->builder, stack->id, frame != 0 ? frame : count_unknown (self));
        }
    }
}

static gboolean
add_samples (Query *self, GError **error)
{
  g_autoptr (GArray) wanted = g_array_new (FALSE, FALSE, sizeof (guint64));
  g_autoptr (GBytes) stacks = NULL;

  for (guint i = 0; i < self->sums->len; i++)
    want (self->stacks, g_array_index (self->sums, Sum, i).stack, wanted);
  if ((stacks = look_up (self, DH_FLEET_STACKS, "places", wanted, error)) == NULL ||
      !read_places (self, stacks, error))
    return FALSE;
  build_stacks (self, stacks);

  for (guint i = 0; i < self->sums->len; i++)
    {
      const Sum *sum = &g_array_index (self->sums, Sum, i);
      Known *stack = want (self->stacks, sum->stack, NULL);

      if (stack->id == 0)
        stack->id = dh_builder_stack (self->builder, 0, count_unknown (self));
      dh_builder_add_sample (
          self->builder, sum->metric,
          &(DhSample){ .time_ns = (gint64) MIN (sum->bucket, MAX_BUCKETS) * self->bucket_s * NS_PER_SECOND,
                       .stack = stack->id,
                       .weight = sum->weight });
    }
  return TRUE;
}

/* Each server that is tried starts afresh, from the question alone. */
static gboolean
answer (DhClickHouse *server, gpointer user_data, GError **error)
{
  g_autoptr (DhBuilder) builder = dh_builder_new ();
  g_autoptr (GArray) sums = g_array_new (FALSE, FALSE, sizeof (Sum));
  g_autoptr (GHashTable) stacks = g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, NULL);
  g_autoptr (GHashTable) frames = g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, NULL);
  Query *question = user_data;
  Query query = {
    question->since_s, question->until_s, 0, question->condition, server, builder, sums, stacks, frames
  };

  if (!read_extent (&query, error) || !read_metrics (&query, error) || !add_samples (&query, error))
    return FALSE;
  question->builder = g_steal_pointer (&builder);
  return TRUE;
}

DhSession *
dh_fleet_open (DhClickHouse *server, gint64 since_us, gint64 until_us, const char *const *tags,
               DhSourceMap *sources, GError **error)
{
  guint32 since_s = CLAMP (since_us / G_USEC_PER_SEC, 0, G_MAXUINT32);
  guint32 until_s = CLAMP ((until_us - 1) / G_USEC_PER_SEC + 1, 0, G_MAXUINT32);
  g_autoptr (GString) condition = make_condition (since_s, until_s, tags);
  Query question = { .since_s = since_s, .until_s = until_s, .condition = condition };

  if (!dh_clickhouse_run (server, FALSE, answer, &question, error))
    return NULL;
  dh_builder_set_format (question.builder, "fleet");
  return dh_session_new_for_builder ("fleet", question.builder, sources);
}
