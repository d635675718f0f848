/* counters: EventCounters and meters, which the program itself adds up and reports once an interval. */
#include "diaghost/import/dotnet/dh-meter-list.h"
#include "diaghost/import/dotnet/dh-trace-tool.h"

#include "base/dh-error.h"

#include <string.h>

#define KEYWORD_ASSEMBLY_LOADER 0x4
#define KEYWORD_METER_VALUES 0x2

/* The runtime's own limits. */
#define MIN_SECONDS 0.1
#define MAX_SECONDS 86400

/* With less, the runtime reads its EventCounters at once, while it is still turning the meters on. Each of
 * the two can then wait for a lock that the other holds, which hangs the program for good. */
#define MIN_SOURCE_SECONDS 1

/* With a longer interval, a stop does not wait for its end. */
#define MAX_AWAITED_SECONDS 2

#define MAX_SERIES "1000"
#define MAX_HISTOGRAMS "200"

#define DEFAULT_SELECTION "System.Runtime, *"
#define CHARTED                                                                                              \
  "System.Runtime[cpu-usage;gen-0-size;gen-1-size;gen-2-size;loh-size;poh-size;working-set;time-in-gc;"      \
  "alloc-rate]"

typedef struct
{
  const DhTraceContext *context;
  GPtrArray *selection;
  GHashTable *heard; /* the providers that have reported, in lower case */

  gboolean has_totals;  /* a meter other than the runtime's own counts something */
  gint64 collecting_ns; /* when the meters began their last report */
  gint64 reported_ns;   /* the same, once it is whole */
} Counters;

static GPtrArray *
parse_selection (const DhTraceOptions *options, GError **error)
{
  const char *text =
      options->counters != NULL && *options->counters != '\0' ? options->counters : DEFAULT_SELECTION;
  g_autoptr (GPtrArray) selection = dh_counter_selection_parse (text, error);

  if (selection != NULL && options->for_panel)
    g_ptr_array_extend_and_steal (selection, dh_counter_selection_parse (CHARTED, NULL));
  return g_steal_pointer (&selection);
}

static gboolean
add_providers (GArray *providers, const DhTraceOptions *options, GError **error)
{
  double seconds = dh_trace_options_get_counter_seconds (options);
  g_autoptr (GPtrArray) selection = parse_selection (options, error);
  g_autofree char *client = g_uuid_string_random ();
  g_autofree char *instruments = NULL;
  g_autofree char *for_sources = NULL;
  g_autofree char *for_meters = NULL;
  char interval[G_ASCII_DTOSTR_BUF_SIZE];

  if (selection == NULL)
    return FALSE;
  if (!(seconds >= MIN_SECONDS && seconds <= MAX_SECONDS))
    return dh_fail (error, DH_ERROR_INVALID_PARAMS,
                    "The runtime cannot report counters every %g s; choose from 0.1 s to a day", seconds);

  /* A name may be an event source's or a meter's, so both are asked. */
  g_ascii_formatd (interval, sizeof interval, "%g", MAX (seconds, MIN_SOURCE_SECONDS));
  for_sources = g_strconcat ("EventCounterIntervalSec=", interval, NULL);
  for (guint i = 0; i < selection->len; i++)
    {
      const DhCounterChoice *choice = selection->pdata[i];

      if (!g_str_has_suffix (choice->provider, "*"))
        dh_trace_providers_add (providers, choice->provider, 0, DH_LEVEL_ERROR, for_sources);
    }

  g_ascii_formatd (interval, sizeof interval, "%g", seconds);
  instruments = dh_meter_list_new (selection);
  for_meters = g_strdup_printf (
      "SessionId=SHARED;ClientId=%s;Metrics=\"%s\";RefreshInterval=%s;MaxTimeSeries=" MAX_SERIES
      ";MaxHistograms=" MAX_HISTOGRAMS,
      client, instruments, interval);
  dh_trace_providers_add (providers, DH_PROVIDER_METERS, KEYWORD_METER_VALUES, DH_LEVEL_INFORMATIONAL,
                          for_meters);

  /* The meters' first report creates the event source of tasks, if the program has not, and that deadlocks
   * with a session or a program that is ending just then. Tracing the loader creates it now, as the meters'
   * code loads. */
  dh_trace_providers_add (providers, DH_PROVIDER_RUNTIME, KEYWORD_ASSEMBLY_LOADER, DH_LEVEL_INFORMATIONAL,
                          NULL);
  return TRUE;
}

static gpointer
create (const DhTraceContext *context)
{
  Counters *self = g_new0 (Counters, 1);

  self->context = context;
  self->selection = parse_selection (context->options, NULL);
  self->heard = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  return self;
}

static void
free_counters (gpointer data)
{
  Counters *self = data;

  g_clear_pointer (&self->selection, g_ptr_array_unref);
  g_hash_table_unref (self->heard);
  g_free (self);
}

/* An event source sends all its counters, and a meter also those that other listeners chose. */
static void
add_value (Counters *self, const DhTraceEvent *event, const DhSeriesInfo *info, double value)
{
  if (self->selection == NULL || !dh_counter_selection_includes (self->selection, info->provider, info->name))
    return;
  g_hash_table_add (self->heard, g_ascii_strdown (info->provider, -1));
  dh_trace_context_add_value (self->context, info, event->time_ns, value);
}

static void
on_event_counter (gpointer data, DhTraceEvent *event)
{
  const DhEventValues *values = dh_trace_event_values (event);
  gboolean is_sum = dh_event_values_has (values, "Increment");
  const char *unit = dh_event_values_text (values, "DisplayUnits");
  DhSeriesInfo info = {
    .provider = event->raw->type->provider_name,
    .name = dh_event_values_text (values, "Name"),
    .unit = g_str_equal (unit, "B")   ? "bytes"
            : g_str_equal (unit, "%") ? "percent"
                                      : unit,
    .tags = dh_event_values_text (values, "Metadata"),
    .kind = is_sum ? "counter" : "gauge",
  };

  /* The mean of no values is sent as 0. */
  if (is_sum || dh_event_values_number (values, "Count") != 0)
    add_value (data, event, &info, dh_event_values_number (values, is_sum ? "Increment" : "Mean"));
}

static DhSeriesInfo
describe_instrument (const DhEventValues *values, const char *kind)
{
  return (DhSeriesInfo){
    .provider = dh_event_values_text (values, "meterName"),
    .name = dh_event_values_text (values, "instrumentName"),
    .unit = dh_event_values_text (values, "unit"),
    .tags = dh_event_values_text (values, "tags"),
    .kind = kind,
  };
}

static void
add_instrument (Counters *self, DhTraceEvent *event, const char *kind, const char *field)
{
  const DhEventValues *values = dh_trace_event_values (event);
  DhSeriesInfo info = describe_instrument (values, kind);

  add_value (self, event, &info, dh_event_values_number (values, field));
}

static void
on_counter (gpointer data, DhTraceEvent *event)
{
  add_instrument (data, event, "counter", "rate");
}

static void
on_gauge (gpointer data, DhTraceEvent *event)
{
  add_instrument (data, event, "gauge", "lastValue");
}

/* Its level is what matters, as for a queue's length; .NET 7 sends only the change. */
static void
on_up_down_counter (gpointer data, DhTraceEvent *event)
{
  if (dh_event_values_has (dh_trace_event_values (event), "value"))
    add_instrument (data, event, "gauge", "value");
  else
    on_counter (data, event);
}

static void
on_histogram (gpointer data, DhTraceEvent *event)
{
  const DhEventValues *values = dh_trace_event_values (event);
  g_auto (GStrv) quantiles = g_strsplit (dh_event_values_text (values, "quantiles"), ";", -1);

  /* Each is like "0.95=12.5". */
  for (char **quantile = quantiles; *quantile != NULL; quantile++)
    {
      DhSeriesInfo info = describe_instrument (values, "histogram");
      char *equals;
      double share = g_ascii_strtod (*quantile, &equals);
      g_autofree char *tags =
          g_strdup_printf ("%s%spercentile=%.0f", info.tags, *info.tags != '\0' ? "," : "", 100 * share);

      info.tags = tags;
      if (*equals == '=')
        add_value (data, event, &info, g_ascii_strtod (equals + 1, NULL));
    }
}

static void
on_instrument (gpointer data, DhTraceEvent *event)
{
  Counters *self = data;
  const DhEventValues *values = dh_trace_event_values (event);
  DhSeriesInfo info = describe_instrument (values, NULL);

  self->has_totals |= self->selection != NULL && !g_str_equal (info.provider, "System.Runtime") &&
                      strstr (dh_event_values_text (values, "instrumentType"), "Gauge") == NULL &&
                      dh_counter_selection_includes (self->selection, info.provider, info.name);
}

static void
on_report_start (gpointer data, DhTraceEvent *event)
{
  ((Counters *) data)->collecting_ns = event->time_ns;
}

static void
on_report_end (gpointer data, DhTraceEvent *event)
{
  Counters *self = data;

  self->reported_ns = self->collecting_ns;
}

static gboolean
lacks_totals (const Counters *self, gint64 end_ns)
{
  return self->has_totals && self->reported_ns < end_ns && !self->context->options->for_panel;
}

static gboolean
awaits_report (gpointer data, gint64 end_ns)
{
  Counters *self = data;

  return lacks_totals (self, end_ns) &&
         dh_trace_options_get_counter_seconds (self->context->options) <= MAX_AWAITED_SECONDS;
}

static void
on_limit (gpointer data, DhTraceEvent *event)
{
  dh_builder_diagnose (
      event->context->builder, "counterLimit", NULL,
      "The program has more series or histograms than the runtime was asked to keep, and the rest "
      "are missing; choose fewer counters");
}

static void
on_conflict (gpointer data, DhTraceEvent *event)
{
  /* Every listener hears that another was turned away. */
  if (!g_str_equal (dh_event_values_text (dh_trace_event_values (event), "runningSessionId"), "SHARED"))
    dh_builder_diagnose (
        event->context->builder, "meterConflict", NULL,
        "Two tools asked this process for its meters with different settings, and the later one gets "
        "only what the first chose; run one at a time, or give both the same interval and limits");
}

static void
diagnose_silence (Counters *self)
{
  for (guint i = 0; i < self->selection->len; i++)
    {
      const DhCounterChoice *choice = self->selection->pdata[i];
      g_autofree char *provider = g_ascii_strdown (choice->provider, -1);

      if (!g_str_has_suffix (provider, "*") && !g_hash_table_contains (self->heard, provider))
        dh_builder_diagnose (
            self->context->builder, "silentCounters", choice->provider,
            "None of the chosen counters of %s was reported; check the names, and record for "
            "longer than one interval",
            choice->provider);
    }
}

static void
flush (gpointer data, gint64 now_ns, gboolean final)
{
  Counters *self = data;
  const DhTraceContext *context = self->context;

  if (final && self->selection != NULL && context->options->counters != NULL && !context->is_child)
    diagnose_silence (self);
  if (final && lacks_totals (self, now_ns))
    {
      g_autofree char *subject = g_strdup_printf ("%u", context->pid);

      dh_builder_diagnose (context->builder, "lastInterval", subject,
                           "Meters report only whole intervals, so what process %s counted after %.2f s is "
                           "missing; stop the recording before the program, or choose a shorter interval",
                           subject, (double) self->reported_ns / 1e9);
    }
}

static const DhTraceRoute routes[] = {
  { NULL, "EventCounters", on_event_counter },
  { DH_PROVIDER_METERS, "CounterRateValuePublished", on_counter },
  { DH_PROVIDER_METERS, "UpDownCounterRateValuePublished", on_up_down_counter },
  { DH_PROVIDER_METERS, "GaugeValuePublished", on_gauge },
  { DH_PROVIDER_METERS, "HistogramValuePublished", on_histogram },
  { DH_PROVIDER_METERS, "BeginInstrumentReporting", on_instrument, TRUE },
  { DH_PROVIDER_METERS, "CollectionStart", on_report_start, TRUE },
  { DH_PROVIDER_METERS, "CollectionStop", on_report_end, TRUE },
  { DH_PROVIDER_METERS, "TimeSeriesLimitReached", on_limit },
  { DH_PROVIDER_METERS, "HistogramLimitReached", on_limit },
  { DH_PROVIDER_METERS, "MultipleSessionsNotSupportedError", on_conflict },
  { DH_PROVIDER_METERS, "MultipleSessionsConfiguredIncorrectlyError", on_conflict },
  { NULL },
};

const DhTraceTool dh_trace_tool_counters = { DH_TOOL_COUNTERS, add_providers, create, routes, flush,
                                             free_counters,    awaits_report };
