/* From rows, summed by the server, to a session or a list of tags. */

#include "diaghost/fleet/dh-fleet.h"

#include "base/dh-error.h"
#include "base/dh-quantity.h"
#include "base/dh-slice.h"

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
  const char *condition; /* on slices */
  DhClickHouse *server;
  DhBuilder *builder;
  GArray *sums;
  GHashTable *stacks, *frames; /* sets of Known */
} Query;

static guint32
first_second (const DhFleetChoice *choice)
{
  return CLAMP (choice->since_us / G_USEC_PER_SEC, 0, G_MAXUINT32);
}

static guint32
end_second (const DhFleetChoice *choice)
{
  return CLAMP ((choice->until_us - 1) / G_USEC_PER_SEC + 1, 0, G_MAXUINT32);
}

/* Any of the values that `tags` has for its first key. */
static void
append_alternatives (GString *condition, const char *const *tags)
{
  for (const char *const *same = tags; *same != NULL; same += 2)
    if (g_str_equal (*same, *tags))
      {
        g_autofree char *tag = g_strconcat (same[0], "=", same[1], NULL);

        g_string_append (condition, same == tags ? " AND (has(tags, " : " OR has(tags, ");
        dh_clickhouse_append_text (condition, tag);
        g_string_append_c (condition, ')');
      }
  g_string_append_c (condition, ')');
}

static char *
make_condition (const DhFleetChoice *choice)
{
  g_autoptr (GHashTable) keys = g_hash_table_new (g_str_hash, g_str_equal);
  GString *condition = g_string_new (NULL);

  g_string_printf (condition, "end_ms > %u000 AND start_ms < %u000 AND expires_ms > toUInt64(now()) * 1000",
                   MAX (first_second (choice), 1), MAX (end_second (choice), 1));
  for (const char *const *tags = choice->tags; tags != NULL && *tags != NULL; tags += 2)
    if (g_hash_table_add (keys, (gpointer) *tags))
      append_alternatives (condition, tags);
  return g_string_free (condition, FALSE);
}

static gboolean
check_answer (const DhReader *reader, GError **error)
{
  return !reader->failed ||
         dh_fail (error, DH_ERROR_IO,
                  "The server's answer is not what was asked for: check that the URL is ClickHouse's");
}

static void
set_count (DhBuilder *builder, const char *key, guint64 count)
{
  g_autofree char *text = g_strdup_printf ("%" G_GUINT64_FORMAT, count);

  dh_builder_set_info (builder, key, text);
}

/* Narrows the range to what there is. */
static gboolean
read_extent (Query *self, GError **error)
{
  g_autoptr (GBytes) rows = dh_clickhouse_select (
      self->server, NULL, error,
      "SELECT uniqExact(slice), uniqExact(host), min(start_ms), max(end_ms) FROM %s." DH_FLEET_SAMPLES
      " WHERE %s",
      dh_clickhouse_get_database (self->server), self->condition);

  if (rows == NULL)
    return FALSE;

  DhReader reader = dh_reader_for_bytes (rows);
  guint64 n_slices = dh_reader_u64 (&reader), n_hosts = dh_reader_u64 (&reader);
  guint64 start_ms = dh_reader_u64 (&reader), end_ms = dh_reader_u64 (&reader);

  if (!check_answer (&reader, error))
    return FALSE;
  self->since_s = MAX (self->since_s, MIN (start_ms / 1000, G_MAXUINT32));
  self->until_s = MIN (self->until_s, end_ms / 1000 + (end_ms % 1000 > 0));
  if (n_slices == 0 || self->since_s >= self->until_s)
    return dh_fail (
        error, DH_ERROR_NOT_FOUND,
        "No slice of the fleet has that time range and those tags: widen the range, or drop a tag");

  g_autofree char *started_at = dh_format_moment ((gint64) self->since_s * G_USEC_PER_SEC);

  self->bucket_s = (self->until_s - self->since_s - 1) / MAX_BUCKETS + 1;
  dh_builder_extend_duration (self->builder, (self->until_s - self->since_s) * NS_PER_SECOND);
  dh_builder_set_info (self->builder, "startedAt", started_at);
  set_count (self->builder, "slices", n_slices);
  set_count (self->builder, "hosts", n_hosts);
  set_count (self->builder, "stepSeconds", self->bucket_s);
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
      self->since_s, self->bucket_s, dh_clickhouse_get_database (self->server), self->condition, metric->str,
      self->since_s, self->until_s);
  if (rows == NULL)
    return -1;

  for (reader = dh_reader_for_bytes (rows); dh_reader_left (&reader) > 0;
       g_array_append_val (self->sums, sum))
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
                            dh_clickhouse_get_database (self->server), self->condition);
  gint64 most_samples = 0;

  if (rows == NULL)
    return FALSE;
  for (DhReader reader = dh_reader_for_bytes (rows); dh_reader_left (&reader) > 0;)
    {
      g_autofree char *id = dh_reader_dup_counted_text (&reader);
      g_autofree char *unit = dh_reader_dup_counted_text (&reader);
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
  g_autofree char *path = dh_reader_dup_counted_text (reader);

  return *path != '\0' ? dh_builder_file (self->builder, path) : 0;
}

static void
read_place (Query *self, DhReader *reader)
{
  Known *frame = want (self->frames, dh_reader_u64 (reader), NULL);
  g_autofree char *name = dh_reader_dup_counted_text (reader);
  g_autofree char *module = dh_reader_dup_counted_text (reader);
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
  DhReader reader = dh_reader_for_bytes (stacks);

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

  for (reader = dh_reader_for_bytes (rows); dh_reader_left (&reader) > 0;)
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
  for (DhReader reader = dh_reader_for_bytes (stacks); dh_reader_left (&reader) > 0;)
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

/* Tags */

static void
clear_tag (gpointer data)
{
  DhFleetTag *tag = data;

  g_free (tag->key);
  g_free (tag->value);
}

static DhFleetTag
read_tag (DhReader *reader)
{
  g_autofree char *text = dh_reader_dup_counted_text (reader);
  gsize key_length = strcspn (text, "=");

  return (DhFleetTag){ g_strndup (text, key_length), g_strdup (text + key_length + (text[key_length] == '=')),
                       dh_reader_u64 (reader) & G_MAXINT64 };
}

static GArray *
read_tags (DhClickHouse *server, const char *condition, GError **error)
{
  g_autoptr (GArray) tags = g_array_new (FALSE, FALSE, sizeof (DhFleetTag));
  g_autoptr (GBytes) rows =
      dh_clickhouse_select (server, NULL, error,
                            "SELECT tag, uniqExact(slice) FROM %s." DH_FLEET_SAMPLES
                            " ARRAY JOIN tags AS tag WHERE %s GROUP BY tag ORDER BY tag",
                            dh_clickhouse_get_database (server), condition);
  DhReader reader;

  if (rows == NULL)
    return NULL;
  g_array_set_clear_func (tags, clear_tag);
  for (reader = dh_reader_for_bytes (rows); dh_reader_left (&reader) > 0;)
    {
      DhFleetTag tag = read_tag (&reader);

      g_array_append_val (tags, tag);
    }
  return check_answer (&reader, error) ? g_steal_pointer (&tags) : NULL;
}

static gboolean
read_losses (Query *self, GError **error)
{
  g_autoptr (GArray) tags = read_tags (self->server, self->condition, error);

  for (guint i = 0; tags != NULL && i < tags->len; i++)
    {
      const DhFleetTag *tag = &g_array_index (tags, DhFleetTag, i);

      if (g_str_equal (tag->key, DH_FLEET_LOSS_KEY))
        dh_builder_diagnose (self->builder, tag->value, NULL,
                             "%" G_GUINT64_FORMAT
                             " of the slices had the diagnostic %s: `diaghost fleet tags "
                             "--tag %s=%s` lists their hosts, which have the details",
                             tag->n_slices, tag->value, tag->key, tag->value);
    }
  return tags != NULL;
}

/* The questions. Each server that is tried starts afresh. */

typedef struct
{
  const DhFleetChoice *choice;
  gpointer answer;
} Question;

static gboolean
ask_for_profile (DhClickHouse *server, gpointer user_data, GError **error)
{
  Question *question = user_data;
  g_autofree char *condition = make_condition (question->choice);
  g_autoptr (DhBuilder) builder = dh_builder_new ();
  g_autoptr (GArray) sums = g_array_new (FALSE, FALSE, sizeof (Sum));
  g_autoptr (GHashTable) stacks = g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, NULL);
  g_autoptr (GHashTable) frames = g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, NULL);
  Query query = {
    .since_s = first_second (question->choice),
    .until_s = end_second (question->choice),
    .condition = condition,
    .server = server,
    .builder = builder,
    .sums = sums,
    .stacks = stacks,
    .frames = frames,
  };

  if (!read_extent (&query, error) || !read_metrics (&query, error) || !add_samples (&query, error) ||
      !read_losses (&query, error))
    return FALSE;
  dh_builder_set_format (builder, "fleet");
  question->answer = g_steal_pointer (&builder);
  return TRUE;
}

DhSession *
dh_fleet_open (DhClickHouse *server, const DhFleetChoice *choice, DhSourceMap *sources, GError **error)
{
  Question question = { choice };

  if (!dh_clickhouse_run (server, FALSE, ask_for_profile, &question, error))
    return NULL;
  return dh_session_new_for_builder ("fleet", question.answer, sources);
}

static gboolean
ask_for_tags (DhClickHouse *server, gpointer user_data, GError **error)
{
  Question *question = user_data;
  g_autofree char *condition = make_condition (question->choice);

  return (question->answer = read_tags (server, condition, error)) != NULL;
}

GArray *
dh_fleet_list_tags (DhClickHouse *server, const DhFleetChoice *choice, GError **error)
{
  Question question = { choice };

  return dh_clickhouse_run (server, FALSE, ask_for_tags, &question, error) ? question.answer : NULL;
}
