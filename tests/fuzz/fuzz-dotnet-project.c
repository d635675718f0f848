/* Reads the input as every text that comes with a .NET project: seed it with launchSettings.json files, the
 * output of `dotnet build -getProperty`, command lines, lists of frameworks and choices of counters. */
#include <glib/gstdio.h>
#include <unistd.h>

#include "diaghost/collect/dotnet/dh-launch-profile.h"
#include "diaghost/collect/dotnet/dh-project.h"
#include "diaghost/import/dotnet/dh-meter-list.h"
#include "symbols/dotnet/dh-managed-name.h"

int LLVMFuzzerTestOneInput (const guint8 *data, gsize len);

static void
load_profiles (const guint8 *data, gsize len)
{
  g_autofree char *settings = g_strdup_printf ("%s/fuzz-%d.run.json", g_get_tmp_dir (), getpid ());
  g_autofree char *project = g_strdup_printf ("%s/fuzz-%d.cs", g_get_tmp_dir (), getpid ());
  const char *const names[] = { NULL, "echo" };

  g_assert_true (
      g_file_set_contents_full (settings, (const char *) data, len, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
  for (guint i = 0; i < G_N_ELEMENTS (names); i++)
    {
      g_auto (GStrv) envp = g_environ_setenv (NULL, "HOME", "/home/\xff", TRUE);
      g_autoptr (GError) error = NULL;
      g_autoptr (DhLaunchProfile) profile = dh_launch_profile_load (project, names[i], &envp, &error);

      g_assert_true ((profile != NULL) == (error == NULL));
    }
  g_unlink (settings);
}

int
LLVMFuzzerTestOneInput (const guint8 *data, gsize len)
{
  g_autofree char *text = g_utf8_make_valid ((const char *) data, len);
  g_autoptr (JsonObject) properties = dh_project_parse_properties (text);
  g_autoptr (GPtrArray) selection = dh_counter_selection_parse (text, NULL);

  load_profiles (data, len);
  if (properties != NULL)
    g_assert_nonnull (json_object_get_string_member_with_default (properties, "RunCommand", ""));
  if (selection != NULL)
    g_free (dh_meter_list_new (selection));
  g_strfreev (dh_dotnet_split_arguments (text));
  g_free (dh_project_choose_framework (text));
  g_free (dh_managed_name_for_method (text, text));
  return 0;
}
