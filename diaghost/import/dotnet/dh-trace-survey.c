/* A first, quick pass over a file. The names of its code may come last, a sample's weight is a mean over all,
 * and only the tools that it has events for are to be shown. */
#include "diaghost/import/dotnet/dh-runtime-layouts.h"
#include "diaghost/import/dotnet/dh-trace-private.h"

gboolean
dh_trace_type_names_code (const DhNettraceType *type)
{
  return (type->provider == DH_NETTRACE_RUNTIME || type->provider == DH_NETTRACE_RUNDOWN) &&
         dh_code_map_wants_event (type->provider == DH_NETTRACE_RUNDOWN, type->id);
}

gboolean
dh_trace_type_teaches (const DhNettraceType *type)
{
  return type->provider == DH_NETTRACE_SAMPLER || dh_trace_type_names_code (type);
}

void
dh_trace_importer_learn (DhTraceImporter *self, const DhNettraceInfo *info, const DhNettraceEvent *raw)
{
  if (raw->type->provider == DH_NETTRACE_SAMPLER)
    dh_sample_interval_add (self->sample_interval, info, raw);
  else
    dh_code_map_add_event (self->code_map, dh_trace_importer_pid_of (self, raw),
                           raw->type->provider == DH_NETTRACE_RUNDOWN, raw->type->id, raw->type->version,
                           dh_trace_importer_time_of (self, info, raw), raw->payload, raw->payload_len);
}

static gboolean
on_type (const DhNettraceType *type, gpointer user_data)
{
  DhTraceImporter *self = user_data;

  g_ptr_array_add (self->surveyed_types, (gpointer) type);
  for (guint i = 0; i < DH_N_TRACE_TOOLS; i++)
    {
      const DhTraceRoute *route = dh_trace_tool_find_route (dh_trace_tools[i], type);

      if (route != NULL && !route->incidental && (dh_trace_tools[i]->tools & self->options.tools))
        self->tools[i].is_enabled = TRUE;
    }
  if (type->provider == DH_NETTRACE_RUNTIME && type->id == DH_EVENT_HEAP_NODES)
    dh_builder_set_info (self->builder, "heapSnapshot", "yes");
  if (type->provider == DH_NETTRACE_SYSTEM && self->system_code == NULL)
    self->system_code = dh_system_code_new (self->builder);
  return type->provider == DH_NETTRACE_SYSTEM || dh_trace_type_teaches (type);
}

static void
on_event (const DhNettraceEvent *raw, gpointer user_data)
{
  DhTraceImporter *self = user_data;

  if (raw->type->provider == DH_NETTRACE_SYSTEM)
    {
      dh_event_values_decode (self->values, raw);
      dh_system_code_add_event (self->system_code, raw, self->values);
    }
  else
    dh_trace_importer_learn (self, dh_nettrace_reader_get_info (self->surveyor), raw);
}

void
dh_trace_importer_survey (DhTraceImporter *self, const guint8 *data, gsize len)
{
  if (self->surveyor == NULL)
    {
      self->surveyor = dh_nettrace_reader_new (on_event, self);
      dh_nettrace_reader_skim (self->surveyor, on_type);
      memset (self->tools, 0, sizeof self->tools);
    }
  if (len > 0)
    dh_nettrace_reader_feed (self->surveyor, data, len, NULL);
  else
    dh_nettrace_reader_finish (self->surveyor, NULL);
}

gboolean
dh_trace_context_has (const DhTraceContext *context, const char *provider, const char *name)
{
  GPtrArray *types = context->importer->surveyed_types;

  for (guint i = 0; i < types->len; i++)
    if (dh_trace_type_matches (types->pdata[i], provider, name))
      return TRUE;
  return FALSE;
}
