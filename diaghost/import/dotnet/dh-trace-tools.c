#include "diaghost/import/dotnet/dh-trace-private.h"

#define KEYWORD_COLLECT 0x800000

extern const DhTraceTool dh_trace_tool_system_samples, dh_trace_tool_samples, dh_trace_tool_allocations,
    dh_trace_tool_gc, dh_trace_tool_locks, dh_trace_tool_thread_pool, dh_trace_tool_exceptions,
    dh_trace_tool_async, dh_trace_tool_activities, dh_trace_tool_counters, dh_trace_tool_types;

/* In the order in which their metrics become the default. */
const DhTraceTool *const dh_trace_tools[DH_N_TRACE_TOOLS] = {
  &dh_trace_tool_system_samples, &dh_trace_tool_samples,     &dh_trace_tool_allocations, &dh_trace_tool_locks,
  &dh_trace_tool_exceptions,     &dh_trace_tool_thread_pool, &dh_trace_tool_gc,          &dh_trace_tool_async,
  &dh_trace_tool_activities,     &dh_trace_tool_counters,    &dh_trace_tool_types,
};

gboolean
dh_trace_type_matches (const DhNettraceType *type, const char *provider, const char *name)
{
  return (provider == NULL || g_str_equal (provider, type->provider_name)) &&
         (name == NULL || g_str_equal (name, type->name));
}

const DhTraceRoute *
dh_trace_tool_find_route (const DhTraceTool *tool, const DhNettraceType *type)
{
  for (const DhTraceRoute *route = tool->routes; route->handle != NULL; route++)
    if (dh_trace_type_matches (type, route->provider, route->name))
      return route;
  return NULL;
}

static void
clear_provider (gpointer data)
{
  DhDotnetProvider *provider = data;

  g_free ((char *) provider->name);
  g_free ((char *) provider->arguments);
}

GArray *
dh_trace_providers_new (const DhTraceOptions *options, GError **error)
{
  g_autoptr (GArray) providers = g_array_new (FALSE, FALSE, sizeof (DhDotnetProvider));

  g_array_set_clear_func (providers, clear_provider);
  for (guint i = 0; i < DH_N_TRACE_TOOLS; i++)
    if ((dh_trace_tools[i]->tools & options->tools) && dh_trace_tools[i]->add_providers != NULL &&
        !dh_trace_tools[i]->add_providers (providers, options, error))
      return NULL;
  if (options->forces_gc)
    dh_trace_providers_add (providers, DH_PROVIDER_RUNTIME, KEYWORD_COLLECT, DH_LEVEL_INFORMATIONAL, NULL);
  return g_steal_pointer (&providers);
}

void
dh_trace_providers_add (GArray *providers, const char *name, guint64 keywords, guint32 level,
                        const char *arguments)
{
  DhDotnetProvider added = { .keywords = keywords, .level = level };

  for (guint i = 0; i < providers->len; i++)
    {
      DhDotnetProvider *known = &g_array_index (providers, DhDotnetProvider, i);
      g_autofree char *old = NULL;

      if (g_ascii_strcasecmp (known->name, name) != 0)
        continue;
      known->keywords |= keywords;
      known->level = MAX (known->level, level);
      if (arguments != NULL && g_strcmp0 (arguments, known->arguments) != 0)
        {
          old = (char *) known->arguments;
          known->arguments = g_strjoin (";", arguments, old, NULL);
        }
      return;
    }

  added.name = g_strdup (name);
  added.arguments = g_strdup (arguments);
  g_array_append_val (providers, added);
}
