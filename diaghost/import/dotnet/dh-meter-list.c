#include "diaghost/import/dotnet/dh-meter-list.h"

#include <string.h>

#define RUNTIME_METER "system.runtime"

/* The runtime compares names without their case. */
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_DIGITS "._-"

static const char *const runtime_instruments[] = {
  "assembly.count",
  "exceptions",
  "gc.collections",
  "gc.heap.total_allocated",
  "gc.last_collection.heap.fragmentation.size",
  "gc.last_collection.heap.size",
  "gc.last_collection.memory.committed_size",
  "gc.pause.time",
  "jit.compilation.time",
  "jit.compiled_il.size",
  "jit.compiled_methods",
  "monitor.lock_contentions",
  "process.cpu.count",
  "process.cpu.time",
  "process.memory.working_set",
  "thread_pool.thread.count",
  "thread_pool.work_item.count",
  "timer.count",
};

static void
list_runtime_meter (GString *list)
{
  for (guint i = 0; i < G_N_ELEMENTS (runtime_instruments); i++)
    g_string_append_printf (list, RUNTIME_METER "\\dotnet.%s,", runtime_instruments[i]);
}

/* The list has no way to say "except", so a wildcard that covers the runtime's meter becomes those that part
 * from its name: for "sy*" these are "sy", "sya*" to "syz*" without "sys*", then "sys", "sysa*" and so on. */
static void
list_around_runtime_meter (GString *list, int prefix_length)
{
  for (int length = prefix_length; length <= (int) strlen (RUNTIME_METER); length++)
    {
      if (length > 0 && RUNTIME_METER[length] != '\0')
        g_string_append_printf (list, "%.*s,", length, RUNTIME_METER);
      for (const char *next = NAME_CHARACTERS; *next != '\0'; next++)
        if (*next != RUNTIME_METER[length])
          g_string_append_printf (list, "%.*s%c*,", length, RUNTIME_METER, *next);
    }
  list_runtime_meter (list);
}

static void
list_choice (GString *list, const DhCounterChoice *choice)
{
  gboolean is_wildcard = g_str_has_suffix (choice->provider, "*");
  gsize length = strlen (choice->provider) - is_wildcard;

  if (is_wildcard && g_ascii_strncasecmp (choice->provider, RUNTIME_METER, length) == 0)
    list_around_runtime_meter (list, (int) length);
  else if (!is_wildcard && choice->names[0] != NULL)
    for (char **name = choice->names; *name != NULL; name++)
      g_string_append_printf (list, "%s\\%s,", choice->provider, *name);
  else if (g_ascii_strcasecmp (choice->provider, RUNTIME_METER) == 0)
    list_runtime_meter (list);
  else
    g_string_append_printf (list, "%s,", choice->provider);
}

char *
dh_meter_list_new (const GPtrArray *selection)
{
  GString *list = g_string_new (NULL);

  for (guint i = 0; i < selection->len; i++)
    list_choice (list, selection->pdata[i]);
  return g_string_free (g_string_truncate (list, list->len - 1), FALSE);
}
