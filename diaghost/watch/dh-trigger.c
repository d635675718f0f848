#include "diaghost/watch/dh-trigger.h"

#include "base/dh-error.h"
#include "base/dh-quantity.h"
#include "diaghost/query/dh-table-query.h"
#include "diaghost/query/dh-timeline.h"

struct _DhMeasure
{
  const char *name;
  DhTools tool;
  gboolean (*parse) (const char *text, gint64 *out_limit, GError **error); /* NULL for a plain number */
  double (*read) (DhProfile *profile, gint64 since_ns);
};

typedef struct
{
  const DhProfile *profile;
  const char *id;
  double sum, count, max;
} Reading;

static void
add_value (guint32 series, gint64 time_ns, double value, gpointer data)
{
  Reading *reading = data;

  if (!g_str_equal (dh_profile_text (reading->profile, reading->profile->series[series].id), reading->id))
    return;
  reading->max = MAX (reading->max, value);
  reading->sum += value;
  reading->count++;
}

static Reading
read_series (DhProfile *profile, const char *id, gint64 since_ns)
{
  Reading reading = { profile, id };

  dh_series_foreach_value (profile, since_ns, G_MAXINT64, add_value, &reading, NULL);
  return reading;
}

static double
read_cpu (DhProfile *profile, gint64 since_ns)
{
  Reading reading = read_series (profile, "os/cpu", since_ns);

  return reading.sum / MAX (reading.count, 1);
}

static double
read_memory (DhProfile *profile, gint64 since_ns)
{
  return read_series (profile, "os/memory", since_ns).max;
}

static void
add_weight (const DhSample *sample, gpointer sum)
{
  *(double *) sum += sample->weight;
}

static double
read_exception_rate (DhProfile *profile, gint64 since_ns)
{
  g_auto (DhFilter) filter = { 0 };
  double count = 0;

  dh_filter_init (&filter, profile);
  filter.start_ns = since_ns;
  if ((filter.metric = dh_profile_find_table (profile, DH_ROLE_METRIC, "exceptions")) != NULL)
    dh_filter_foreach_sample (&filter, profile, add_weight, &count, NULL, NULL);
  return count / MAX ((profile->overview->duration_ns - since_ns) / 1e9, 1);
}

static double
read_longest_span (DhProfile *profile, gint64 since_ns)
{
  DhTable *spans = dh_profile_find_table (profile, DH_ROLE_TABLE, "spans");
  g_auto (DhFilter) filter = { 0 };
  DhTableQuery query = { .filter = &filter, .sort_by = "durationMs", .descending = TRUE, .limit = 1 };
  g_autoptr (DhTablePage) page = NULL;

  dh_filter_init (&filter, profile);
  filter.start_ns = since_ns;
  if (spans == NULL || (page = dh_table_query (profile, spans, &query, NULL, NULL)) == NULL ||
      dh_table_page_get_n_rows (page) == 0)
    return 0;
  return dh_table_page_get (page, 0, dh_table_find_column (spans, "durationMs")).number;
}

static const DhMeasure measures[] = {
  { "cpu", DH_TOOL_COUNTERS, NULL, read_cpu },
  { "memory", DH_TOOL_COUNTERS, dh_parse_size, read_memory },
  { "exceptions", DH_TOOL_EXCEPTIONS, NULL, read_exception_rate },
  { "span", DH_TOOL_ACTIVITIES, dh_parse_duration, read_longest_span },
};

static gboolean
parse_limit (const DhMeasure *measure, const char *text, double *out_limit, GError **error)
{
  static const char *const units[] = { "", "%", "/s", NULL };
  gint64 limit = 0;
  char *unit;

  if (measure->parse != NULL)
    {
      gboolean is_valid = measure->parse (text, &limit, error);

      *out_limit = limit;
      return is_valid;
    }
  *out_limit = g_ascii_strtod (text, &unit);
  return (unit != text && *out_limit >= 0 && g_strv_contains (units, unit)) ||
         dh_fail (error, DH_ERROR_INVALID_PARAMS, "'%s' is not a limit for %s: write a number", text,
                  measure->name);
}

DhTrigger *
dh_trigger_parse (const char *text, GError **error)
{
  g_auto (GStrv) parts =
      g_regex_split_simple ("^\\s*(\\w+)\\s*>\\s*([^:]*?)\\s*(?::(profile|heap))?$", text, 0, 0);
  DhTrigger trigger = { 0 };

  for (guint i = 0; i < G_N_ELEMENTS (measures) && g_strv_length (parts) >= 4; i++)
    if (g_str_equal (measures[i].name, parts[1]))
      trigger.measure = &measures[i];
  if (trigger.measure == NULL)
    {
      dh_fail (
          error, DH_ERROR_INVALID_PARAMS,
          "'%s' is not a trigger: write it, in quotes, like 'cpu>80', 'memory>2GB:heap', 'exceptions>20' or "
          "'span>500ms'",
          text);
      return NULL;
    }
  if (!parse_limit (trigger.measure, parts[2], &trigger.limit, error))
    return NULL;

  trigger.text = g_strdup (text);
  trigger.wants_heap = g_str_equal (parts[3], "heap");
  return g_memdup2 (&trigger, sizeof trigger);
}

void
dh_trigger_free (DhTrigger *self)
{
  g_free (self->text);
  g_free (self);
}

DhTools
dh_trigger_get_tool (const DhTrigger *self)
{
  return self->measure->tool;
}

gboolean
dh_trigger_is_passed (const DhTrigger *self, DhProfile *profile, gint64 since_ns, double *out_value)
{
  *out_value = self->measure->read (profile, since_ns);
  return *out_value > self->limit;
}
