#include "diaghost/collect/dh-tools.h"

/* In the order of DhTool's bits. */
static const char *const names[] = {
  "cpu",        "wall",       "counters", "allocations", "memory", "async",
  "contention", "exceptions", "fileIo",   "activities",  "gc",     "calls"
};

G_STATIC_ASSERT (DH_TOOLS_ALL == (1U << G_N_ELEMENTS (names)) - 1);

DhTools
dh_tool_from_name (const char *name)
{
  for (guint i = 0; i < G_N_ELEMENTS (names); i++)
    if (g_str_equal (names[i], name))
      return 1U << i;
  return 0;
}

GStrv
dh_tools_to_names (DhTools tools)
{
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();

  for (guint i = 0; i < G_N_ELEMENTS (names); i++)
    if (tools & (1U << i))
      g_strv_builder_add (builder, names[i]);
  return g_strv_builder_end (builder);
}

char *
dh_tools_to_string (DhTools tools)
{
  g_auto (GStrv) list = dh_tools_to_names (tools);

  return g_strjoinv (", ", list);
}
