#include "diaghost/server/dh-methods.h"

extern const DhMethod dh_methods_life_cycle[];
extern const DhMethod dh_methods_sessions[];
extern const DhMethod dh_methods_stacks[];
extern const DhMethod dh_methods_series[];
extern const DhMethod dh_methods_tables[];
extern const DhMethod dh_methods_sources[];
extern const DhMethod dh_methods_compare[];
extern const DhMethod dh_methods_documents[];
extern const DhMethod dh_methods_record[];
extern const DhMethod dh_methods_watch[];
extern const DhMethod dh_methods_workspace[];
extern const DhMethod dh_methods_symbols[];
extern const DhMethod dh_methods_dotnet[];
extern const DhMethod dh_methods_heap[];
extern const DhMethod dh_methods_agent[];
extern const DhMethod dh_methods_export[];
extern const DhMethod dh_methods_benchmarks[];

static const DhMethod *const tables[] = {
  dh_methods_life_cycle, dh_methods_sessions,   dh_methods_stacks,    dh_methods_series, dh_methods_tables,
  dh_methods_sources,    dh_methods_compare,    dh_methods_documents, dh_methods_record, dh_methods_watch,
  dh_methods_workspace,  dh_methods_symbols,    dh_methods_dotnet,    dh_methods_heap,   dh_methods_agent,
  dh_methods_export,     dh_methods_benchmarks,
};

const DhMethod *
dh_methods_find (const char *name)
{
  for (gsize i = 0; i < G_N_ELEMENTS (tables); i++)
    for (const DhMethod *method = tables[i]; method->name != NULL; method++)
      if (g_str_equal (method->name, name))
        return method;
  return NULL;
}

GPtrArray *
dh_methods_list (void)
{
  GPtrArray *names = g_ptr_array_new ();

  for (gsize i = 0; i < G_N_ELEMENTS (tables); i++)
    for (const DhMethod *method = tables[i]; method->name != NULL; method++)
      g_ptr_array_add (names, (gpointer) method->name);
  return names;
}
