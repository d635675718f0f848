#include "diaghost/cli/dh-report-text.h"
#include "diaghost/cli/dh-selection.h"
#include "diaghost/cli/dh-terminal.h"

#define TEXT_ROWS 30
#define MAX_ANNOTATED_FILES 5

extern const DhCommand dh_command_report;

typedef struct
{
  DhSelection selection;
  char *view, *search, *file, *sort;
  GStrv group_by;
  int limit, offset;
  gboolean json, with_summary;

  DhHost *host;
  JsonObject *summary;
  GVariant *filter;
} Report;

static const struct
{
  const char *name;
  const char *method;
  void (*print) (JsonObject *result, const char *root);
} stack_views[] = {
  { "functions", "profile/functions", dh_report_print_functions },
  { "tree", "profile/callTree", dh_report_print_tree },
  { "bottom-up", "profile/bottomUp", dh_report_print_tree },
  { "files", "profile/hotFiles", dh_report_print_files },
};

static void
report_clear (Report *self)
{
  dh_selection_clear (&self->selection);
  g_free (self->view);
  g_free (self->search);
  g_free (self->file);
  g_free (self->sort);
  g_strfreev (self->group_by);
  g_clear_pointer (&self->filter, g_variant_unref);
  g_clear_pointer (&self->summary, json_object_unref);
  g_clear_pointer (&self->host, dh_host_free);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Report, report_clear)

/* The parameters that every view takes, and one more. */
static GVariant *
make_params (const Report *self, const char *key, const char *value)
{
  GVariantDict params = G_VARIANT_DICT_INIT (NULL);

  g_variant_dict_insert (&params, "session", "s", json_object_get_string_member (self->summary, "session"));
  g_variant_dict_insert_value (&params, "filter", self->filter);
  g_variant_dict_insert (&params, "offset", "i", self->offset);
  g_variant_dict_insert (&params, "search", "ms", self->search);
  if (self->limit >= 0 || !self->json)
    g_variant_dict_insert (&params, "limit", "i", self->limit >= 0 ? self->limit : TEXT_ROWS);
  if (self->sort != NULL)
    g_variant_dict_insert_value (&params, "sort",
                                 g_variant_new_parsed ("{'column': <%s>, 'descending': <%b>}",
                                                       self->sort + (*self->sort == '-'),
                                                       *self->sort == '-'));
  if (self->group_by != NULL && g_strcmp0 (key, "table") == 0)
    g_variant_dict_insert (&params, "groupBy", "^as", self->group_by);
  if (key != NULL)
    g_variant_dict_insert (&params, key, "^ay", value);
  return g_variant_dict_end (&params);
}

static void
print_summary (const Report *self)
{
  if (!self->with_summary)
    return;
  dh_cli_print_summary (stdout, self->summary);
  putchar ('\n');
}

static int
print_view (const Report *self, const char *method, GVariant *params,
            void (*print) (JsonObject *result, const char *root))
{
  g_autoptr (GError) error = NULL;
  g_autoptr (JsonObject) result = NULL;

  if (self->json)
    return dh_cli_print_call (self->host, method, params);
  result = dh_cli_call (self->host, method, params, &error);
  if (result == NULL)
    return dh_cli_fail (error);
  print_summary (self);
  print (result, dh_host_get_root (self->host));
  return DH_EXIT_DONE;
}

/* The hottest files of the user's own, or else the hottest of all. */
static GPtrArray *
choose_files (const Report *self, GError **error)
{
  g_autoptr (GPtrArray) paths = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (JsonObject) result = NULL;
  JsonArray *files;

  if (self->file != NULL)
    {
      g_ptr_array_add (paths, g_file_test (self->file, G_FILE_TEST_EXISTS)
                                  ? g_canonicalize_filename (self->file, NULL)
                                  : g_strdup (self->file));
      return g_steal_pointer (&paths);
    }
  result = dh_cli_call (self->host, "profile/hotFiles",
                        g_variant_new_parsed ("{'session': <%s>, 'filter': %v, 'limit': <1000>}",
                                              json_object_get_string_member (self->summary, "session"),
                                              self->filter),
                        error);
  if (result == NULL)
    return NULL;
  files = json_object_get_array_member (result, "files");
  for (int any = FALSE; any <= TRUE && paths->len == 0; any++)
    for (guint i = 0; i < json_array_get_length (files) && paths->len < MAX_ANNOTATED_FILES; i++)
      {
        JsonObject *file = json_array_get_object_element (files, i);

        if ((any || json_object_get_boolean_member (file, "user")) && json_object_has_member (file, "line") &&
            (paths->len == 0 || json_object_get_double_member (file, "total") >=
                                    0.01 * json_object_get_double_member (result, "total")))
          g_ptr_array_add (paths, g_strdup (json_object_get_string_member (file, "file")));
      }
  return g_steal_pointer (&paths);
}

static int
print_lines (const Report *self)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GPtrArray) paths = choose_files (self, &error);

  if (paths == NULL)
    return dh_cli_fail (error);
  if (self->json)
    return dh_cli_print_call (self->host, "profile/hotLines",
                              make_params (self, "file", paths->len > 0 ? paths->pdata[0] : ""));
  print_summary (self);
  if (paths->len == 0)
    puts ("No sample has a source line.");
  for (guint i = 0; i < paths->len; i++)
    {
      g_autoptr (JsonObject) lines =
          dh_cli_call (self->host, "profile/hotLines", make_params (self, "file", paths->pdata[i]), &error);
      g_autoptr (JsonObject) source =
          dh_cli_call (self->host, "source/get", make_params (self, "file", paths->pdata[i]), NULL);

      if (lines == NULL)
        return dh_cli_fail (error);
      if (i > 0)
        putchar ('\n');
      dh_report_print_lines (lines, paths->pdata[i],
                             source != NULL ? json_object_get_string_member (source, "text") : NULL,
                             dh_host_get_root (self->host));
    }
  return DH_EXIT_DONE;
}

static void
add_label (JsonObject *labels, const char *key, JsonNode *values, gpointer grid)
{
  g_autofree char *list = json_to_string (values, FALSE);

  dh_grid_add (grid, DH_STYLE_BOLD, "label");
  dh_grid_add (grid, DH_STYLE_PLAIN, "%s: %s", key, list);
}

static void
print_contents (JsonObject *summary, const char *root)
{
  JsonArray *threads = json_object_get_array_member (summary, "threads"),
            *tables = json_object_get_array_member (summary, "tables");
  JsonObject *info = json_object_get_object_member (summary, "info");
  g_autoptr (GList) keys = json_object_get_members (info);
  g_autoptr (DhGrid) grid = dh_grid_new ("ll");

  for (GList *key = keys; key != NULL; key = key->next)
    {
      dh_grid_add (grid, DH_STYLE_BOLD, "%s", (const char *) key->data);
      dh_grid_add (grid, DH_STYLE_PLAIN, "%s", json_object_get_string_member (info, key->data));
    }
  for (guint i = 0; i < json_array_get_length (tables); i++)
    {
      dh_grid_add (grid, DH_STYLE_BOLD, "%s", i == 0 ? "tables" : "");
      dh_grid_add (grid, DH_STYLE_PLAIN, "%s", json_array_get_string_element (tables, i));
    }
  json_object_foreach_member (json_object_get_object_member (summary, "labels"), add_label, grid);
  for (guint i = 0; i < json_array_get_length (threads); i++)
    {
      JsonObject *thread = json_array_get_object_element (threads, i);

      dh_grid_add (grid, DH_STYLE_BOLD, "%s", i == 0 ? "threads" : "");
      dh_grid_add (grid, DH_STYLE_PLAIN, "%s %s", json_object_get_string_member (thread, "id"),
                   json_object_get_string_member (thread, "name"));
    }
  dh_grid_print (grid, stdout);
}

/* A heap snapshot has no stacks, so its first table is what there is to see. */
static const char *
default_view (JsonObject *summary)
{
  JsonArray *tables = json_object_get_array_member (summary, "tables");

  if (json_array_get_length (json_object_get_array_member (summary, "metrics")) > 0 ||
      json_array_get_length (tables) == 0)
    return "functions";
  return dh_cli_has_table (summary, "heapTypes") ? "heapTypes" : json_array_get_string_element (tables, 0);
}

static int
report (const Report *self)
{
  const char *view = self->view != NULL ? self->view : default_view (self->summary);
  const char *table = g_str_has_prefix (view, "table:") ? view + strlen ("table:") : NULL;

  /* "files" is also the table of files read and written, which is what a session that has it was made for. */
  if (table != NULL || dh_cli_has_table (self->summary, view))
    return print_view (self, "table/rows", make_params (self, "table", table != NULL ? table : view),
                       dh_cli_print_table);
  if (g_str_equal (view, "lines"))
    return print_lines (self);
  if (g_str_equal (view, "summary"))
    return print_view (self, "session/summary", make_params (self, NULL, NULL), print_contents);
  for (gsize i = 0; i < G_N_ELEMENTS (stack_views); i++)
    if (g_str_equal (stack_views[i].name, g_str_equal (view, "source-files") ? "files" : view))
      return print_view (self, stack_views[i].method, make_params (self, NULL, NULL), stack_views[i].print);
  return dh_cli_fail_usage (&dh_command_report,
                            "The session has no view or table '%s' (--view summary lists its tables)", view);
}

static int
run (int argc, char **argv)
{
  g_auto (Report) self = { .limit = -1, .with_summary = TRUE };
  const GOptionEntry entries[] = {
    { "view", 'v', 0, G_OPTION_ARG_STRING, &self.view,
      "functions (default), tree, bottom-up, files, lines, summary, or a table", "VIEW" },
    { "json", 0, 0, G_OPTION_ARG_NONE, &self.json, "Print the protocol's result" },
    { "no-summary", 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, &self.with_summary, "Print the view alone" },
    { "limit", 'n', 0, G_OPTION_ARG_INT, &self.limit, "How many rows (default: 30, or 200 as JSON)", "N" },
    { "offset", 0, 0, G_OPTION_ARG_INT, &self.offset, "Skip this many rows", "N" },
    { "search", 0, 0, G_OPTION_ARG_STRING, &self.search, "Only functions or rows with this text", "TEXT" },
    { "file", 0, 0, G_OPTION_ARG_FILENAME, &self.file, "The source for the view lines (default: the hottest)",
      "PATH" },
    { "sort", 0, 0, G_OPTION_ARG_STRING, &self.sort, "Sort a table; --sort=-COLUMN puts the largest first",
      "COLUMN" },
    { "group-by", 0, 0, G_OPTION_ARG_STRING_ARRAY, &self.group_by,
      "Sum a table's rows by this column; repeatable", "COLUMN" },
    { NULL },
  };
  g_autoptr (GError) error = NULL;

  if (!dh_selection_parse (&self.selection, &dh_command_report, entries, &argc, &argv))
    return DH_EXIT_ERROR;
  if (argc != 2)
    return dh_cli_fail_usage (&dh_command_report, "report takes one session folder or trace file");
  self.host = dh_selection_new_host (&self.selection);
  self.summary = dh_selection_open (&self.selection, self.host, argv[1], &error);
  self.filter = self.summary != NULL
                    ? dh_selection_make_filter (&self.selection, self.host, self.summary, &error)
                    : NULL;
  if (self.filter == NULL)
    return dh_cli_fail (error);
  g_variant_ref_sink (self.filter);
  return report (&self);
}

const DhCommand dh_command_report = { "report", "PATH", "Print a view of a session or of any trace file",
                                      run };
