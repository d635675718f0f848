/* activities: HTTP requests, database commands and the program's own spans.
 *
 * All come through the runtime's bridge from DiagnosticSource, which is told in a small language which
 * sources to listen to and which properties to send. Other tools' traces often have the event sources of
 * HttpClient, ASP.NET Core and SqlClient instead, which are read when the bridge is silent. */
#include "diaghost/import/dotnet/dh-runtime-layouts.h"
#include "diaghost/import/dotnet/dh-span-tags.h"

#include <string.h>

#define KEYWORD_BRIDGE_EVENTS 0x2
#define KEYWORD_BRIDGE_NO_SHORTCUTS 0x800
#define KEYWORD_FLOW_ACTIVITY_IDS 0x80
#define KEYWORD_ACTIVITY_CHANGES 0x40000

#define FIRST_RUNTIME_THAT_CLEARS_IDS 10

#define PROVIDER_HTTP_CLIENT "System.Net.Http"
#define PROVIDER_HOSTING "Microsoft.AspNetCore.Hosting"
#define PROVIDER_SQL_CLIENT "Microsoft.Data.SqlClient.EventSource"

#define REQUEST_IN "Microsoft.AspNetCore.Hosting.HttpRequestIn"
#define REQUEST_OUT "System.Net.Http.HttpRequestOut"

/* A URL's query is left out, since it may hold secrets. */
#define CURRENT                                                                                              \
  "*Activity.SpanId;*Activity.ParentSpanId;*Activity.TraceId;DurationTicks=*Activity.Duration.Ticks"
#define IN(phase)                                                                                            \
  "Microsoft.AspNetCore/" REQUEST_IN phase ":-" CURRENT                                                      \
  ";Request.Method;Request.Scheme;Authority=Request.Host;Request.PathBase;Request.Path;Response."            \
  "StatusCode\n"
#define OUT(phase)                                                                                           \
  "HttpHandlerDiagnosticListener/" REQUEST_OUT phase ":-" CURRENT                                            \
  ";Request.Method;Request.RequestUri.Scheme;Request.RequestUri.Authority;Path=Request.RequestUri."          \
  "AbsolutePath"                                                                                             \
  ";Response.StatusCode\n"
#define COMMAND ";Command.CommandText;Command.Connection.Database"
#define EF(event, as, more)                                                                                  \
  "Microsoft.EntityFrameworkCore/Microsoft.EntityFrameworkCore.Database.Command.Command" event               \
  "@Activity2" as ":-CommandId" more "\n"
#define SQL(library, event, as, more)                                                                        \
  "SqlClientDiagnosticListener/" library ".Data.SqlClient.WriteCommand" event "@RecursiveActivity1" as       \
  ":-OperationId" more "\n"
#define SQL_CLIENT(library)                                                                                  \
  SQL (library, "Before", "Start", COMMAND)                                                                  \
  SQL (library, "After", "Stop", "") SQL (library, "Error", "Stop", "")

/* clang-format off */
static const char bridge_arguments[] =
    "FilterAndPayloadSpecs=\""
    IN (".Start") IN (".Stop") OUT (".Start") OUT (".Stop")
    EF ("Executing", "Start", COMMAND) EF ("Executed", "Stop", "") EF ("Error", "Stop", "") EF ("Canceled", "Stop", "")
    SQL_CLIENT ("Microsoft") SQL_CLIENT ("System")
    "[AS]*:-SpanId;ParentSpanId;TraceId;DurationTicks=Duration.Ticks;Kind;Status;DisplayName;Tags=TagObjects.*Enumerate\"";
/* clang-format on */

typedef struct
{
  DhSpanTracker *spans;
  gboolean hears_changes; /* of a thread's activity id; else the ids of its events have to do */
  gboolean uses_event_sources;

  /* By provider, for requests without an activity id: these can only be paired while they do not overlap. */
  GHashTable *n_unpaired;
} Activities;

static gboolean
add_providers (GArray *providers, const DhTraceOptions *options, GError **error)
{
  dh_trace_providers_add (providers, DH_PROVIDER_DIAGNOSTIC_SOURCE,
                          KEYWORD_BRIDGE_EVENTS | KEYWORD_BRIDGE_NO_SHORTCUTS, DH_LEVEL_VERBOSE,
                          bridge_arguments);

  /* Most of this tool's events, and of its cost, are the changes, which only the span filter needs. */
  dh_trace_providers_add (providers, DH_PROVIDER_TASKS,
                          KEYWORD_FLOW_ACTIVITY_IDS |
                              (options->has_stack_views ? KEYWORD_ACTIVITY_CHANGES : 0),
                          DH_LEVEL_INFORMATIONAL, NULL);

  /* Older runtimes can leave a thread with the id of work that it has put down, until it waits for more. */
  if (options->has_stack_views && options->runtime_major < FIRST_RUNTIME_THAT_CLEARS_IDS)
    dh_trace_providers_add (providers, DH_PROVIDER_RUNTIME, DH_KEYWORD_THREADING, DH_LEVEL_INFORMATIONAL,
                            NULL);
  return TRUE;
}

static gpointer
create (const DhTraceContext *context)
{
  Activities *self = g_new0 (Activities, 1);

  self->spans = dh_span_tracker_new (context);
  self->hears_changes =
      context->options->has_stack_views || dh_trace_context_has (context, DH_PROVIDER_TASKS, "SetActivityId");
  self->uses_event_sources =
      context->is_file && !dh_trace_context_has (context, DH_PROVIDER_DIAGNOSTIC_SOURCE, "ActivityStop");
  self->n_unpaired = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  return self;
}

static void
free_activities (gpointer data)
{
  Activities *self = data;

  dh_span_tracker_free (self->spans);
  g_hash_table_unref (self->n_unpaired);
  g_free (self);
}

/* An argument of a bridge event; "" when it is missing. */
static const char *
get_argument (DhTraceEvent *event, const char *key)
{
  const char *value = dh_event_values_lookup (dh_trace_event_values (event), key, 0);

  return value != NULL ? value : "";
}

static const char *
get_id (DhTraceEvent *event, const char *key)
{
  const char *id = get_argument (event, key);

  return id[strspn (id, "0")] != '\0' ? id : NULL;
}

static const char *
get_event_name (DhTraceEvent *event)
{
  const DhEventValues *values = dh_trace_event_values (event);

  return dh_event_values_text (values,
                               dh_event_values_has (values, "EventName") ? "EventName" : "ActivityName");
}

/* What a start and its stop have in common: `id`, else their activity id, else NULL. */
static char *
make_key (DhTraceEvent *event, const char *id)
{
  if (id != NULL)
    return g_strdup (id);
  return event->raw->activity_id != NULL ? g_base64_encode (event->raw->activity_id, DH_GUID_SIZE) : NULL;
}

static DhSpan *
find_span (Activities *self, DhTraceEvent *event, const char *id)
{
  g_autofree char *key = make_key (event, id);

  return key != NULL ? dh_span_tracker_find (self->spans, key) : NULL;
}

static void
describe_activity (DhSpan *span, DhTraceEvent *event)
{
  const char *kind = get_argument (event, "Kind");
  const char *display_name = get_argument (event, "DisplayName");

  dh_span_set (&span->source, dh_event_values_text (dh_trace_event_values (event), "SourceName"));
  dh_span_set (&span->operation, *display_name != '\0' ? display_name : get_event_name (event));
  if (get_id (event, "TraceId") != NULL)
    dh_span_set (&span->trace_id, get_id (event, "TraceId"));
  if (g_str_equal (kind, "Server") || g_str_equal (kind, "Consumer"))
    span->direction = "in";
  else if (g_str_equal (kind, "Client") || g_str_equal (kind, "Producer"))
    span->direction = "out";
}

/* A span with an id of its own and no parent is a root, whatever ran before it. */
static const char *
get_parent_id (DhTraceEvent *event)
{
  const char *id = get_id (event, "ParentSpanId");

  return id != NULL || get_id (event, "SpanId") == NULL ? id : "";
}

static void
on_activity_start (gpointer data, DhTraceEvent *event)
{
  Activities *self = data;
  g_autofree char *key = make_key (event, get_id (event, "SpanId"));

  if (key != NULL)
    describe_activity (
        dh_span_tracker_start (self->spans, event, key, get_id (event, "SpanId"), get_parent_id (event)),
        event);
}

/* Other tools ask for the duration under these names: the second of two "Ticks" follows the start time. */
static gint64
read_duration_ns (DhTraceEvent *event)
{
  const DhEventValues *values = dh_trace_event_values (event);
  const char *keys[] = { "DurationTicks", "ActivityDuration", "Ticks", "Ticks" };

  for (guint i = 0; i < G_N_ELEMENTS (keys); i++)
    {
      const char *ticks = dh_event_values_lookup (values, keys[i], i == 2);

      if (ticks != NULL)
        return (gint64) MIN (g_ascii_strtoull (ticks, NULL, 10), (guint64) event->time_ns / 100) * 100;
    }
  return -1;
}

static DhSpan *
recall_span (Activities *self, DhTraceEvent *event)
{
  gint64 duration_ns = read_duration_ns (event);

  if (duration_ns < 0)
    return NULL;
  return dh_span_tracker_recall (self->spans, event, event->time_ns - duration_ns, get_id (event, "SpanId"),
                                 get_parent_id (event));
}

static void
on_activity_stop (gpointer data, DhTraceEvent *event)
{
  Activities *self = data;
  DhSpan *span = find_span (self, event, get_id (event, "SpanId"));
  const char *status = get_argument (event, "Status");

  if (span == NULL)
    span = recall_span (self, event);
  if (span == NULL)
    return;

  describe_activity (span, event);
  if (span->status == NULL && !g_str_equal (status, "Unset"))
    dh_span_set (&span->status, status);
  dh_span_apply_tags (span, get_argument (event, "Tags"));
  dh_span_tracker_stop (self->spans, span, event);
}

/* HttpClient gives a status as a word, and then the span's tags have the number, from .NET 9 on. */
static void
describe_request (DhSpan *span, DhTraceEvent *event, gboolean is_stop)
{
  const char *scheme = get_argument (event, "Scheme");

  span->kind = "http";
  span->direction = g_str_has_prefix (get_event_name (event), REQUEST_IN) ? "in" : "out";
  if (*get_argument (event, "Method") != '\0' && span->name == NULL)
    span->name = g_strconcat (get_argument (event, "Method"), " ", scheme, *scheme != '\0' ? "://" : "",
                              get_argument (event, "Authority"), get_argument (event, "RequestUri"),
                              get_argument (event, "PathBase"), get_argument (event, "Path"), NULL);
  if (is_stop && *get_argument (event, "StatusCode") != '\0')
    dh_span_set (&span->status, get_argument (event, "StatusCode"));
}

/* A request is an activity that says little about itself; these events add its URL and status. Where the
 * activity belongs to no source, as before .NET 6, they are all that there is. */
static void
on_request (Activities *self, DhTraceEvent *event)
{
  gboolean is_stop = g_str_has_suffix (get_event_name (event), ".Stop");
  g_autofree char *key = make_key (event, get_id (event, "SpanId"));
  DhSpan *span = key != NULL ? dh_span_tracker_find (self->spans, key) : NULL;

  if (span == NULL && is_stop)
    span = recall_span (self, event);
  else if (span == NULL && key != NULL)
    span = dh_span_tracker_start (self->spans, event, key, get_id (event, "SpanId"), get_parent_id (event));
  if (span == NULL)
    return;

  describe_request (span, event, is_stop);
  if (span->source == NULL)
    {
      describe_activity (span, event);
      span->ends_with_request = TRUE;
    }
  if (is_stop && span->ends_with_request)
    dh_span_tracker_stop (self->spans, span, event);
}

static void
describe_command (DhSpan *span, const char *source, const char *text, const char *database)
{
  span->kind = "db";
  span->direction = "out";
  span->source = g_strdup (source);
  span->operation = g_strdup ("command");
  span->name = *text != '\0' ? g_strdup (text) : NULL;
  span->tags = *database != '\0' ? g_strconcat ("db.namespace=", database, NULL) : NULL;
}

static void
on_command (Activities *self, DhTraceEvent *event, const char *name)
{
  const char *id = get_id (event, get_id (event, "CommandId") != NULL ? "CommandId" : "OperationId");
  g_autofree char *key = make_key (event, id);
  DhSpan *span = key != NULL ? dh_span_tracker_find (self->spans, key) : NULL;

  if (key != NULL && (g_str_has_suffix (name, "Executing") || g_str_has_suffix (name, "Before")))
    describe_command (dh_span_tracker_start (self->spans, event, key, NULL, NULL),
                      dh_event_values_text (dh_trace_event_values (event), "SourceName"),
                      get_argument (event, "CommandText"), get_argument (event, "Database"));
  else if (span != NULL)
    {
      if (g_str_has_suffix (name, "Error") || g_str_has_suffix (name, "Canceled"))
        dh_span_set (&span->status, g_str_has_suffix (name, "Error") ? "Error" : "Canceled");
      dh_span_tracker_stop (self->spans, span, event);
    }
}

static void
on_bridge_event (gpointer data, DhTraceEvent *event)
{
  const char *name = get_event_name (event);
  gboolean starts_or_stops = g_str_has_suffix (name, ".Start") || g_str_has_suffix (name, ".Stop");

  if (starts_or_stops && (g_str_has_prefix (name, REQUEST_IN) || g_str_has_prefix (name, REQUEST_OUT)))
    on_request (data, event);
  else if (strstr (name, ".SqlClient.WriteCommand") != NULL ||
           strstr (name, ".Database.Command.CommandExec") != NULL ||
           g_str_has_suffix (name, ".Database.Command.CommandError") ||
           g_str_has_suffix (name, ".Database.Command.CommandCanceled"))
    on_command (data, event, name);
}

static void
on_activity_changed (gpointer data, DhTraceEvent *event)
{
  Activities *self = data;

  dh_span_tracker_switch (self->spans, event,
                          event->raw->payload_len >= DH_GUID_SIZE ? event->raw->payload : NULL);
}

/* A thread that begins to wait, for a task or for work, is done with what it had. */
static void
on_wait (gpointer data, DhTraceEvent *event)
{
  Activities *self = data;

  if (!self->hears_changes || event->raw->type->provider == DH_NETTRACE_RUNTIME)
    dh_span_tracker_switch (self->spans, event, NULL);
}

static void
on_other_event (gpointer data, DhTraceEvent *event)
{
  Activities *self = data;

  if (event->raw->activity_id == NULL)
    return;
  if (event->raw->related_activity_id != NULL && g_str_has_suffix (event->raw->type->name, "Start"))
    dh_span_tracker_adopt_activity (self->spans, event);
  if (!self->hears_changes)
    dh_span_tracker_switch (self->spans, event, event->raw->activity_id);
}

/* Returns how many requests without an activity id were open before. */
static guint
count_unpaired (Activities *self, const DhTraceEvent *event, int change)
{
  const char *provider = event->raw->type->provider_name;
  guint count = GPOINTER_TO_UINT (g_hash_table_lookup (self->n_unpaired, provider));

  if (change > 0 || count > 0)
    g_hash_table_insert (self->n_unpaired, g_strdup (provider), GUINT_TO_POINTER (count + change));
  return count;
}

/* A command's object has a number; a request has only its activity id, if even that. */
static char *
make_source_key (DhTraceEvent *event)
{
  const DhEventValues *values = dh_trace_event_values (event);

  if (dh_event_values_has (values, "objectId"))
    return g_strdup_printf ("command %u", (guint) dh_event_values_integer (values, "objectId"));
  return make_key (event, event->raw->activity_id == NULL ? event->raw->type->provider_name : NULL);
}

static void
describe_source_event (DhSpan *span, DhTraceEvent *event)
{
  const DhEventValues *values = dh_trace_event_values (event);
  const char *provider = event->raw->type->provider_name;

  if (g_str_equal (provider, PROVIDER_SQL_CLIENT))
    {
      describe_command (span, provider, dh_event_values_text (values, "commandText"),
                        dh_event_values_text (values, "database"));
      return;
    }

  span->kind = "http";
  span->source = g_strdup (provider);
  span->direction = g_str_equal (provider, PROVIDER_HOSTING) ? "in" : "out";
  if (g_str_equal (provider, PROVIDER_HOSTING))
    span->name = g_strconcat (dh_event_values_text (values, "method"), " ",
                              dh_event_values_text (values, "path"), NULL);
  else
    span->name = g_strdup_printf (
        "%s://%s:%u%s", dh_event_values_text (values, "scheme"), dh_event_values_text (values, "host"),
        (guint) dh_event_values_integer (values, "port"), dh_event_values_text (values, "pathAndQuery"));
}

static void
on_source_start (gpointer data, DhTraceEvent *event)
{
  Activities *self = data;
  g_autofree char *key = make_source_key (event);
  DhSpan *overlapped;

  if (!self->uses_event_sources)
    on_other_event (self, event);
  else if (g_str_equal (key, event->raw->type->provider_name) && count_unpaired (self, event, 1) > 0)
    {
      overlapped = dh_span_tracker_find (self->spans, key);
      if (overlapped != NULL)
        dh_span_tracker_discard (self->spans, overlapped);
      dh_builder_count_loss (
          event->context->builder, "unpairedRequests", 1 + (overlapped != NULL),
          "requests overlap and have no activity ids, so they are left out; record with diaghost, or "
          "add the provider " DH_PROVIDER_TASKS ":0x80");
    }
  else
    describe_source_event (dh_span_tracker_start (self->spans, event, key, NULL, NULL), event);
}

static void
on_source_stop (gpointer data, DhTraceEvent *event)
{
  Activities *self = data;
  g_autofree char *key = make_source_key (event);
  DhSpan *span = self->uses_event_sources ? dh_span_tracker_find (self->spans, key) : NULL;
  double status = dh_event_values_number (dh_trace_event_values (event), "statusCode");

  if (g_str_equal (key, event->raw->type->provider_name))
    count_unpaired (self, event, -1);
  if (span == NULL)
    return;
  if (status > 0 || status < 0)
    span->status = status > 0 ? g_strdup_printf ("%.0f", status) : g_strdup ("Error");
  dh_span_tracker_stop (self->spans, span, event);
}

static void
flush (gpointer data, gint64 now_ns, gboolean final)
{
  dh_span_tracker_flush (((Activities *) data)->spans, now_ns, final);
}

static const DhTraceRoute routes[] = {
  { DH_PROVIDER_DIAGNOSTIC_SOURCE, "ActivityStart", on_activity_start },
  { DH_PROVIDER_DIAGNOSTIC_SOURCE, "ActivityStop", on_activity_stop },
  { DH_PROVIDER_DIAGNOSTIC_SOURCE, NULL, on_bridge_event },
  { PROVIDER_HTTP_CLIENT, "RequestStart", on_source_start },
  { PROVIDER_HTTP_CLIENT, "RequestStop", on_source_stop },
  { PROVIDER_HOSTING, "RequestStart", on_source_start },
  { PROVIDER_HOSTING, "RequestStop", on_source_stop },
  { PROVIDER_SQL_CLIENT, "BeginExecute", on_source_start },
  { PROVIDER_SQL_CLIENT, "EndExecute", on_source_stop },
  { DH_PROVIDER_TASKS, "SetActivityId", on_activity_changed, TRUE },
  { DH_PROVIDER_TASKS, "TaskWaitBegin", on_wait, TRUE },
  { DH_PROVIDER_RUNTIME, "ThreadPoolWorkerThreadWait", on_wait, TRUE },
  { NULL, NULL, on_other_event, TRUE },
  { NULL },
};

const DhTraceTool dh_trace_tool_activities = { DH_TOOL_ACTIVITIES, add_providers, create, routes, flush,
                                               free_activities };
