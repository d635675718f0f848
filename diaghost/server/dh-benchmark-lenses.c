#include "diaghost/server/dh-benchmark-lenses.h"

#include "base/dh-units.h"
#include "diaghost/benchmarks/dh-benchmark-search.h"
#include "diaghost/server/dh-benchmark-methods.h"

#define RUN "diaghost.runBenchmark"
#define PROFILE "diaghost.profileBenchmark"
#define MESSAGE_INFO 3
#define MAX_RESULTS_SHOWN 8

const char *const dh_benchmark_commands[] = { RUN, PROFILE, NULL };

void
dh_benchmark_write_range (DhJson *json, guint line, guint character)
{
  dh_json_begin_object (json, "range");
  for (int is_end = FALSE; is_end <= TRUE; is_end++)
    {
      dh_json_begin_object (json, is_end ? "end" : "start");
      dh_json_int (json, "line", line);
      dh_json_int (json, "character", character);
      dh_json_end_object (json);
    }
  dh_json_end_object (json);
}

/* The one argument is the parameters of the method that the command stands for. */
static void
write_lens (DhJson *json, guint line, const char *title, const char *command, const char *id,
            const char *project)
{
  dh_json_begin_object (json, NULL);
  dh_benchmark_write_range (json, line - 1, 0);
  dh_json_begin_object (json, "command");
  dh_json_string (json, "title", title);
  dh_json_string (json, "command", command);
  dh_json_begin_array (json, "arguments");
  dh_json_begin_object (json, NULL);
  dh_json_string (json, "benchmark", id);
  dh_json_string (json, "project", project);
  dh_json_end_object (json);
  dh_json_end_array (json);
  dh_json_end_object (json);
  dh_json_end_object (json);
}

void
dh_benchmark_write_lenses (DhHost *host, const char *path, const char *text, DhJson *json)
{
  g_autoptr (GArray) found = g_str_has_suffix (path, ".cs") ? dh_benchmarks_in_text (text, NULL, NULL) : NULL;
  g_autofree char *project = found != NULL && found->len > 0 ? dh_benchmarks_find_project (path) : NULL;
  g_autoptr (GHashTable) classes = g_hash_table_new (g_str_hash, g_str_equal);

  for (guint i = 0; project != NULL && i < found->len; i++)
    {
      const DhBenchmark *item = &g_array_index (found, DhBenchmark, i);

      if (g_hash_table_add (classes, item->class_id))
        write_lens (json, item->class_line, "Run benchmarks", RUN, item->class_id, project);
      write_lens (json, item->line, "Run benchmark", RUN, item->id, project);
      write_lens (json, item->line, "Profile this benchmark", PROFILE, item->id, project);
    }
}

/* A client that knows only LSP drops a command's result, so it is told in a message as well. */
static void
show_results (DhHost *host, GBytes *reply)
{
  g_autoptr (JsonObject) parsed = dh_benchmark_parse_reply (reply);
  g_autoptr (GString) message = g_string_new (NULL);
  g_autoptr (DhJson) params = dh_json_new ();
  JsonArray *results = json_object_get_array_member (parsed, "results");
  JsonArray *notes = json_object_get_array_member (parsed, "notes");

  for (guint i = 0; i < MIN (json_array_get_length (results), MAX_RESULTS_SHOWN); i++)
    {
      JsonObject *result = json_array_get_object_element (results, i);
      g_autofree char *mean =
          dh_format_quantity (dh_manifest_get_number (result, "meanNs", 0), "nanoseconds");
      g_autofree char *change = dh_benchmark_describe_change (result);
      const char *parameters = dh_manifest_get_text (result, "parameters", "");

      g_string_append_printf (message, "%s%s%s%s: %s%s%s", i > 0 ? "\n" : "",
                              dh_manifest_get_text (result, "benchmark", ""), *parameters != '\0' ? " " : "",
                              parameters, mean, *change != '\0' ? ", " : "", change);
    }
  for (guint i = 0; i < json_array_get_length (notes); i++)
    g_string_append_printf (message, "\n%s", json_array_get_string_element (notes, i));

  dh_json_begin_object (params, NULL);
  dh_json_int (params, "type", MESSAGE_INFO);
  dh_json_string (params, "message", message->str);
  dh_json_end_object (params);
  dh_host_notify (host, "window/showMessage", params);
}

gboolean
dh_benchmark_execute_command (DhCall *call, const char *command, GError **error)
{
  GVariant *arguments = dh_call_get_value (call, "arguments");
  gboolean is_run = g_str_equal (command, RUN);
  g_autoptr (GVariant) params = NULL;
  g_autoptr (GBytes) reply = NULL;

  if (arguments != NULL && g_variant_is_of_type (arguments, G_VARIANT_TYPE ("av")) &&
      g_variant_n_children (arguments) == 1)
    g_variant_get_child (arguments, 0, "v", &params);
  if (params == NULL || !g_variant_is_of_type (params, G_VARIANT_TYPE_VARDICT))
    dh_call_reject (call, "arguments", "a list of one object, as the code lens gives it");
  if (!dh_call_check (call, error) ||
      (reply = dh_host_invoke (call->context, is_run ? "benchmark/run" : "benchmark/profile", params,
                               &call->progress, error)) == NULL)
    return FALSE;

  if (is_run)
    show_results (call->context, reply);
  dh_json_raw (call->result, NULL, reply);
  return TRUE;
}
