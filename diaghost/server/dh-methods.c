#include "diaghost/server/dh-methods.h"

extern const DhMethod dh_methods_life_cycle[] __attribute__ ((weak));
extern const DhMethod dh_methods_sessions[] __attribute__ ((weak));
extern const DhMethod dh_methods_stacks[] __attribute__ ((weak));
extern const DhMethod dh_methods_series[] __attribute__ ((weak));
extern const DhMethod dh_methods_tables[] __attribute__ ((weak));
extern const DhMethod dh_methods_sources[] __attribute__ ((weak));
extern const DhMethod dh_methods_compare[] __attribute__ ((weak));
extern const DhMethod dh_methods_documents[] __attribute__ ((weak));
extern const DhMethod dh_methods_record[] __attribute__ ((weak));
extern const DhMethod dh_methods_watch[] __attribute__ ((weak));
extern const DhMethod dh_methods_workspace[] __attribute__ ((weak));
extern const DhMethod dh_methods_symbols[] __attribute__ ((weak));
extern const DhMethod dh_methods_dotnet[] __attribute__ ((weak));
extern const DhMethod dh_methods_heap[] __attribute__ ((weak));
extern const DhMethod dh_methods_agent[] __attribute__ ((weak));
extern const DhMethod dh_methods_export[] __attribute__ ((weak));
extern const DhMethod dh_methods_benchmarks[] __attribute__ ((weak));
extern const DhMethod dh_methods_fleet[] __attribute__ ((weak));

static const DhMethod *const tables[] = {
  dh_methods_life_cycle, dh_methods_sessions,   dh_methods_stacks,    dh_methods_series, dh_methods_tables,
  dh_methods_sources,    dh_methods_compare,    dh_methods_documents, dh_methods_record, dh_methods_watch,
  dh_methods_workspace,  dh_methods_symbols,    dh_methods_dotnet,    dh_methods_heap,   dh_methods_agent,
  dh_methods_export,     dh_methods_benchmarks, dh_methods_fleet,
};

const DhMethod *
dh_methods_find (const char *name)
{
  for (gsize i = 0; i < G_N_ELEMENTS (tables); i++)
    for (const DhMethod *method = tables[i]; method != NULL && method->name != NULL; method++)
      if (g_str_equal (method->name, name))
        return method;
  return NULL;
}

GPtrArray *
dh_methods_list (void)
{
  GPtrArray *names = g_ptr_array_new ();

  for (gsize i = 0; i < G_N_ELEMENTS (tables); i++)
    for (const DhMethod *method = tables[i]; method != NULL && method->name != NULL; method++)
      g_ptr_array_add (names, (gpointer) method->name);
  return names;
}
