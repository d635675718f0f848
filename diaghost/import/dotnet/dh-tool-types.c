/* counters: how many types were loaded and unloaded since the recording began.
 *
 * The runtime has no event for a type's unloading, only for its module's. But it says of each method that
 * it compiles which type and module that belongs to, so the types whose code has run can be counted. */
#include "diaghost/import/dotnet/dh-trace-tool.h"

#define ASSEMBLY_COLLECTIBLE 0x8
#define KEYWORD_METHOD_DETAILS 0x4000000000

typedef struct
{
  const DhTraceContext *context;
  GHashTable *loaded;    /* type ids */
  GHashTable *by_module; /* module id -> set of type ids */
  GHashTable *unloading; /* the same by assembly id, once the module is gone */
  guint64 n_loaded, n_unloaded;
  gint64 next_ns;
} Types;

static gboolean
add_providers (GArray *providers, const DhTraceOptions *options, GError **error)
{
  if (options->for_panel)
    dh_trace_providers_add (providers, DH_PROVIDER_RUNTIME,
                            DH_KEYWORD_LOADER | KEYWORD_METHOD_DETAILS | DH_KEYWORD_TYPE_LOADS,
                            DH_LEVEL_INFORMATIONAL, NULL);
  return TRUE;
}

static gpointer
create (const DhTraceContext *context)
{
  Types *self = g_new0 (Types, 1);

  self->context = context;
  self->loaded = g_hash_table_new (NULL, NULL);
  self->by_module = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) g_hash_table_unref);
  self->unloading = g_hash_table_new_similar (self->by_module);
  return self;
}

static void
free_types (gpointer data)
{
  Types *self = data;

  g_hash_table_unref (self->loaded);
  g_hash_table_unref (self->by_module);
  g_hash_table_unref (self->unloading);
  g_free (self);
}

static void
flush (gpointer data, gint64 now_ns, gboolean final)
{
  Types *self = data;
  const DhTraceContext *context = self->context;

  if (!(context->options->for_panel || context->is_file) || (now_ns < self->next_ns && !final))
    return;
  dh_trace_context_add_value (context,
                              &(DhSeriesInfo){ .provider = "Types", .name = "loaded", .unit = "count" },
                              now_ns, (double) self->n_loaded);
  dh_trace_context_add_value (context,
                              &(DhSeriesInfo){ .provider = "Types", .name = "unloaded", .unit = "count" },
                              now_ns, (double) self->n_unloaded);
  self->next_ns = now_ns + (gint64) (dh_trace_options_get_counter_seconds (context->options) * 1e9);
}

static gpointer
read_id (DhTraceEvent *event, const char *name)
{
  return GSIZE_TO_POINTER (dh_event_values_integer (dh_trace_event_values (event), name));
}

/* A type is reported once for each stage of its loading. */
static void
on_type_loaded (gpointer data, DhTraceEvent *event)
{
  Types *self = data;
  gpointer type = read_id (event, "TypeID");

  self->n_loaded += type != NULL && g_hash_table_add (self->loaded, type);
  flush (self, event->time_ns, FALSE);
}

static void
on_method (gpointer data, DhTraceEvent *event)
{
  Types *self = data;
  gpointer module = read_id (event, "LoaderModuleID");
  GHashTable *types = g_hash_table_lookup (self->by_module, module);

  if (types == NULL)
    g_hash_table_insert (self->by_module, module, types = g_hash_table_new (NULL, NULL));
  g_hash_table_add (types, read_id (event, "TypeID"));
}

static void
on_module_unloaded (gpointer data, DhTraceEvent *event)
{
  Types *self = data;
  gpointer types;

  if (g_hash_table_steal_extended (self->by_module, read_id (event, "ModuleID"), NULL, &types))
    g_hash_table_insert (self->unloading, read_id (event, "AssemblyID"), types);
}

/* A program that ends reports all its assemblies as unloaded, but only collectible ones can be. */
static void
on_assembly_unloaded (gpointer data, DhTraceEvent *event)
{
  Types *self = data;
  GHashTable *types = g_hash_table_lookup (self->unloading, read_id (event, "AssemblyID"));
  GHashTableIter iter;
  gpointer type;

  if (types != NULL &&
      (dh_event_values_integer (dh_trace_event_values (event), "AssemblyFlags") & ASSEMBLY_COLLECTIBLE))
    {
      self->n_unloaded += g_hash_table_size (types);
      g_hash_table_iter_init (&iter, types);
      while (g_hash_table_iter_next (&iter, &type, NULL))
        g_hash_table_remove (self->loaded, type);
      flush (self, event->time_ns, FALSE);
    }
  g_hash_table_remove (self->unloading, read_id (event, "AssemblyID"));
}

static const DhTraceRoute routes[] = {
  { DH_PROVIDER_RUNTIME, "TypeLoadStop", on_type_loaded },
  { DH_PROVIDER_RUNTIME, "MethodDetails", on_method, TRUE },
  { DH_PROVIDER_RUNTIME, "ModuleUnload", on_module_unloaded, TRUE },
  { DH_PROVIDER_RUNTIME, "AssemblyUnload", on_assembly_unloaded, TRUE },
  { NULL },
};

const DhTraceTool dh_trace_tool_types = {
  DH_TOOL_COUNTERS, add_providers, create, routes, flush, free_types
};
