#include "diaghost/model/dh-tools.h"

#include "base/dh-error.h"

/* In the order of DhTool's bits. */
static const char *const tool_names[] = { "cpu",    "wall",       "counters",   "allocations",
                                          "memory", "async",      "contention", "exceptions",
                                          "fileIo", "activities", "gc",         "calls" };

G_STATIC_ASSERT (DH_TOOLS_ALL == (1U << G_N_ELEMENTS (tool_names)) - 1);

DhTools
dh_tool_from_name (const char *name)
{
  for (guint i = 0; i < G_N_ELEMENTS (tool_names); i++)
    if (g_str_equal (tool_names[i], name))
      return 1U << i;
  return 0;
}

GStrv
dh_tools_to_names (DhTools tools)
{
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();

  for (guint i = 0; i < G_N_ELEMENTS (tool_names); i++)
    if (tools & (1U << i))
      g_strv_builder_add (builder, tool_names[i]);
  return g_strv_builder_end (builder);
}

char *
dh_tools_to_string (DhTools tools)
{
  g_auto (GStrv) list = dh_tools_to_names (tools);

  return g_strjoinv (", ", list);
}

gboolean
dh_tools_parse (const char *const *names, DhTools *out_tools, GError **error)
{
  g_autofree char *known = dh_tools_to_string (DH_TOOLS_ALL);

  if (names[0] == NULL)
    return dh_fail (error, DH_ERROR_INVALID_PARAMS, "The list of tools is empty: choose among %s", known);

  for (*out_tools = 0; *names != NULL; names++)
    {
      if (dh_tool_from_name (*names) == 0)
        return dh_fail (error, DH_ERROR_UNSUPPORTED_TOOL, "There is no tool '%s': choose among %s", *names,
                        known);
      *out_tools |= dh_tool_from_name (*names);
    }
  return TRUE;
}
