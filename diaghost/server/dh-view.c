#include "diaghost/server/dh-view.h"

#include <math.h>

#define DEFAULT_LIMIT 200

DhSession *
dh_call_ref_session (DhCall *call, GError **error)
{
  const char *id = dh_call_require_string (call, "session");

  return dh_call_check (call, error) ? dh_host_ref_session (call->context, id, error) : NULL;
}

DhPaging
dh_call_get_paging (DhCall *call)
{
  return (DhPaging){ dh_call_get_int (call, "offset", 0, (gint64) 1 << 53, 0),
                     dh_call_get_int (call, "limit", 0, (gint64) 1 << 53, DEFAULT_LIMIT) };
}

static gboolean
parse_id (const char *text, char letter, guint32 end, guint32 *out_id, GError **error)
{
  guint64 number;

  if (text[0] != letter || !g_ascii_string_to_unsigned (text + 1, 10, 0, end - 1, &number, NULL))
    return dh_fail (error, DH_ERROR_UNKNOWN_ID, "'%s' names nothing in this view: take an id from its rows",
                    text);
  *out_id = number;
  return TRUE;
}

gboolean
dh_call_get_id (DhCall *call, const char *path, char letter, guint32 *out_id, GError **error)
{
  const char *text = dh_call_get_string (call, path, NULL);

  *out_id = 0;
  return dh_call_check (call, error) && (text == NULL || parse_id (text, letter, G_MAXUINT32, out_id, error));
}

gboolean
dh_call_get_function (DhCall *call, const char *path, const DhProfile *profile, guint32 *out_function,
                      GError **error)
{
  const char *text = dh_call_require_string (call, path);

  return dh_call_check (call, error) &&
         parse_id (text, DH_ID_FUNCTION, profile->n_functions, out_function, error);
}

static gboolean
choose_metric (DhFilter *filter, const DhProfile *profile, const char *id, GError **error)
{
  const GPtrArray *metrics = profile->tables[DH_ROLE_METRIC];
  g_autoptr (GString) ids = g_string_new (metrics->len > 0 ? "" : "none");

  if (id == NULL || (filter->metric = dh_profile_find_table (profile, DH_ROLE_METRIC, id)) != NULL)
    return TRUE;
  for (guint i = 0; i < metrics->len; i++)
    g_string_append_printf (ids, "%s%s", i > 0 ? ", " : "", ((DhTable *) metrics->pdata[i])->spec.name);
  return dh_fail (error, DH_ERROR_UNKNOWN_METRIC, "The session has no metric '%s'; it has %s", id, ids->str);
}

static gboolean
choose_threads (DhFilter *filter, const DhProfile *profile, const char *const *ids, GError **error)
{
  g_autoptr (GHashTable) by_id = NULL;

  if (ids == NULL || ids[0] == NULL)
    return TRUE;
  by_id = g_hash_table_new (g_str_hash, g_str_equal);
  for (guint32 thread = 1; thread < profile->n_threads; thread++)
    g_hash_table_insert (by_id,
                         (gpointer) dh_profile_text (profile, dh_profile_thread_name (profile, thread)->id),
                         GUINT_TO_POINTER (thread));
  filter->threads = g_array_new (FALSE, FALSE, sizeof (guint32));
  for (; *ids != NULL; ids++)
    {
      guint32 thread = GPOINTER_TO_UINT (g_hash_table_lookup (by_id, *ids));

      if (thread == 0)
        return dh_fail (error, DH_ERROR_UNKNOWN_ID,
                        "The session has no thread '%s': take an id from the summary's threads", *ids);
      g_array_append_val (filter->threads, thread);
    }
  return TRUE;
}

static gboolean
choose_focus (DhFilter *filter, const DhProfile *profile, const char *const *ids, GError **error)
{
  if (ids == NULL || ids[0] == NULL)
    return TRUE;
  filter->focus = g_array_new (FALSE, FALSE, sizeof (guint32));
  for (guint32 function; *ids != NULL; ids++)
    {
      if (!parse_id (*ids, DH_ID_FUNCTION, profile->n_functions, &function, error))
        return FALSE;
      g_array_append_val (filter->focus, function);
    }
  return TRUE;
}

gboolean
dh_view_read_filter (DhView *self, DhCall *call, const char *name, GError **error)
{
  DhFilter *filter = &self->filter;
  char path[64];
#define MEMBER(member) (g_snprintf (path, sizeof path, "%s.%s", name, member), path)
  const char *metric = dh_call_get_string (call, MEMBER ("metric"), NULL);
  const char *const *threads = dh_call_get_strings (call, MEMBER ("threads"));
  const char *const *focus = dh_call_get_strings (call, MEMBER ("focus"));
  const char *const *labels = dh_call_get_pairs (call, MEMBER ("labels"));
  double start_ms = dh_call_get_number (call, MEMBER ("startMs"), -INFINITY);
  double end_ms = dh_call_get_number (call, MEMBER ("endMs"), INFINITY);

  dh_filter_init (filter, self->profile);
  filter->span = g_strdup (dh_call_get_string (call, MEMBER ("span"), NULL));
  filter->just_my_code = dh_call_get_bool (call, MEMBER ("justMyCode"), FALSE);
  filter->start_ns = dh_ns_from_ms (start_ms);
  filter->end_ns = isfinite (end_ms) ? dh_ns_from_ms (end_ms) : G_MAXINT64;
  if (end_ms < start_ms)
    dh_call_reject (call, MEMBER ("endMs"), "at least startMs");
#undef MEMBER
  if (labels != NULL && labels[0] != NULL)
    for (filter->labels = g_ptr_array_new_with_free_func (g_free); *labels != NULL; labels++)
      g_ptr_array_add (filter->labels, g_strdup (*labels));
  return dh_call_check (call, error) && choose_metric (filter, self->profile, metric, error) &&
         choose_threads (filter, self->profile, threads, error) &&
         choose_focus (filter, self->profile, focus, error);
}

gboolean
dh_view_init (DhView *self, DhCall *call, GError **error)
{
  gint64 revision = dh_call_get_int (call, "revision", 0, G_MAXUINT32, -1);

  self->session = dh_call_ref_session (call, error);
  if (self->session == NULL)
    return FALSE;
  self->profile = revision >= 0 ? dh_session_ref_revision (self->session, revision, error)
                                : dh_session_ref_profile (self->session, error);
  if (self->profile == NULL || !dh_view_read_filter (self, call, "filter", error))
    return FALSE;
  dh_session_keep_revision (self->session, self->profile);
  dh_json_int (call->result, "revision", self->profile->revision);
  return TRUE;
}

gboolean
dh_view_init_named (DhView *self, DhCall *call, const char *session_param, const char *filter_param,
                    GError **error)
{
  const char *id = dh_call_require_string (call, session_param);

  return dh_call_check (call, error) &&
         (self->session = dh_host_ref_session (call->context, id, error)) != NULL &&
         (self->profile = dh_session_ref_profile (self->session, error)) != NULL &&
         dh_view_read_filter (self, call, filter_param, error);
}

void
dh_view_clear (DhView *self)
{
  dh_filter_clear (&self->filter);
  g_clear_pointer (&self->profile, dh_profile_unref);
  g_clear_pointer (&self->session, dh_session_unref);
}
