#include "diaghost/server/dh-table-providers.h"

#include <math.h>

#include "diaghost/export/dh-export-counters.h"
#include "diaghost/query/dh-timeline.h"

extern const DhTableProvider dh_table_providers_agent[];
extern const DhTableProvider dh_table_providers_heap[];

static gboolean
has_series (DhSession *session, DhProfile *profile)
{
  return profile->n_series > 1;
}

static DhTable *
build_counters (DhCall *call, DhView *view, GError **error)
{
  return dh_series_summarise (view->profile, &view->filter, error);
}

static DhTable *
build_counter_values (DhCall *call, DhView *view, GError **error)
{
  return dh_counter_values_new (view->profile, &view->filter, error);
}

static const DhTableProvider series_providers[] = {
  { "counters", has_series, build_counters },
  { "counterValues", has_series, build_counter_values },
  { NULL },
};

static const DhTableProvider *const lists[] = { series_providers, dh_table_providers_agent,
                                                dh_table_providers_heap };

GPtrArray *
dh_list_tables (DhSession *session, DhProfile *profile)
{
  GPtrArray *names = g_ptr_array_new ();

  for (guint i = 0; i < profile->tables[DH_ROLE_TABLE]->len; i++)
    g_ptr_array_add (names, (gpointer) ((DhTable *) profile->tables[DH_ROLE_TABLE]->pdata[i])->spec.name);
  for (gsize i = 0; i < G_N_ELEMENTS (lists); i++)
    for (const DhTableProvider *provider = lists[i]; provider->name != NULL; provider++)
      if (!g_ptr_array_find_with_equal_func (names, provider->name, g_str_equal, NULL) &&
          provider->is_available (session, profile))
        g_ptr_array_add (names, (gpointer) provider->name);
  return names;
}

static DhTable *
ref_table (DhCall *call, DhView *view, const char *name, GError **error)
{
  DhTable *recorded = dh_profile_find_table (view->profile, DH_ROLE_TABLE, name);
  g_autoptr (GPtrArray) names = NULL;
  g_autofree char *list = NULL;

  for (gsize i = 0; i < G_N_ELEMENTS (lists); i++)
    for (const DhTableProvider *provider = lists[i]; provider->name != NULL; provider++)
      if (g_str_equal (provider->name, name) && provider->is_available (view->session, view->profile))
        return provider->build (call, view, error);
  if (recorded != NULL)
    return dh_table_ref (recorded);

  names = dh_list_tables (view->session, view->profile);
  g_ptr_array_add (names, NULL);
  list = g_strjoinv (", ", (char **) names->pdata);
  dh_fail (error, DH_ERROR_UNKNOWN_TABLE, "The session has no table '%s'; it has %s", name,
           *list != '\0' ? list : "none");
  return NULL;
}

/* A value is text, a number or a list of them. Text that spells a number also meets a number, as a command
 * line needs. */
static gboolean
add_conditions (GArray *where, guint column, GVariant *value, gboolean may_be_list)
{
  DhCondition condition = { column, { NULL, NAN } };
  char *end;

  if (may_be_list && g_variant_is_of_type (value, G_VARIANT_TYPE ("av")))
    {
      /* It meets nothing, and so does an empty list. */
      g_array_append_val (where, condition);
      for (gsize i = 0; i < g_variant_n_children (value); i++)
        {
          g_autoptr (GVariant) item = NULL;

          g_variant_get_child (value, i, "v", &item);
          if (!add_conditions (where, column, item, FALSE))
            return FALSE;
        }
      return TRUE;
    }
  if (g_variant_is_of_type (value, G_VARIANT_TYPE_STRING))
    {
      double number = g_ascii_strtod (g_variant_get_string (value, NULL), &end);

      condition.value.text = g_variant_dup_string (value, NULL);
      condition.value.number = *end == '\0' && *condition.value.text != '\0' ? number : NAN;
    }
  else if (g_variant_is_of_type (value, G_VARIANT_TYPE_INT64))
    condition.value = (DhValue){ g_variant_print (value, FALSE), (double) g_variant_get_int64 (value) };
  else if (g_variant_is_of_type (value, G_VARIANT_TYPE_DOUBLE))
    condition.value.number = g_variant_get_double (value);
  else
    return FALSE;
  g_array_append_val (where, condition);
  return TRUE;
}

static void
condition_clear (gpointer condition)
{
  g_free ((gpointer) ((DhCondition *) condition)->value.text);
}

static gboolean
read_where (DhCall *call, const DhTable *table, GArray *where, GError **error)
{
  GVariant *object = dh_call_get_object (call, "filter.where");

  for (gsize i = 0; object != NULL && i < g_variant_n_children (object); i++)
    {
      g_autoptr (GVariant) value = NULL;
      g_autofree char *id = NULL;
      int column;

      g_variant_get_child (object, i, "{sv}", &id, &value);
      column = dh_table_find_column (table, id);
      if (column < 0)
        return dh_fail_unknown_column (table, id, error);
      if (!add_conditions (where, column, value, TRUE))
        dh_call_reject (call, "filter.where",
                        "an object whose members are strings, numbers or lists of them");
    }
  return TRUE;
}

static gboolean
read_group_by (DhCall *call, const DhTable *table, GArray *columns, GError **error)
{
  for (const char *const *id = dh_call_get_strings (call, "groupBy"); id != NULL && *id != NULL; id++)
    {
      int column = dh_table_find_column (table, *id);

      if (column < 0)
        return dh_fail_unknown_column (table, *id, error);
      g_array_append_val (columns, column);
    }
  return TRUE;
}

DhTablePage *
dh_call_query_table (DhCall *call, DhView *view, DhPaging paging, GError **error)
{
  const char *name = dh_call_require_string (call, "table");
  g_autoptr (GArray) where = g_array_new (FALSE, FALSE, sizeof (DhCondition));
  g_autoptr (GArray) group_by = g_array_new (FALSE, FALSE, sizeof (guint));
  g_autoptr (DhTable) table = NULL;
  DhTableQuery query = {
    .filter = &view->filter,
    .search = dh_call_get_string (call, "search", NULL),
    .sort_by =
        dh_call_get_object (call, "sort") != NULL ? dh_call_require_string (call, "sort.column") : NULL,
    .descending = dh_call_get_bool (call, "sort.descending", FALSE),
    .ungrouped = !dh_call_get_bool (call, "grouped", TRUE),
    .offset = paging.offset,
    .limit = paging.limit,
  };

  g_array_set_clear_func (where, condition_clear);
  if (!dh_call_check (call, error) || (table = ref_table (call, view, name, error)) == NULL ||
      !read_where (call, table, where, error) || !read_group_by (call, table, group_by, error) ||
      !dh_call_check (call, error))
    return NULL;
  query.where = where->len > 0 ? where : NULL;
  query.group_by = group_by->len > 0 ? group_by : NULL;
  return dh_table_query (view->profile, table, &query, &call->progress, error);
}
