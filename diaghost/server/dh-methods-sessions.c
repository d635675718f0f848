

#include "base/dh-quantity.h"
#include "diaghost/query/dh-search.h"
#include "diaghost/server/dh-live.h"
#include "diaghost/server/dh-summary.h"
#include "diaghost/session/dh-session-folder.h"
#include "diaghost/store/dh-store.h"
#include "diaghost/watch/dh-slices.h"

typedef struct
{
  DhHost *host;
  DhSession *session;
} Following;

static void
follow (gpointer data)
{
  g_autofree Following *following = data;

  dh_live_follow (following->host, following->session);
  dh_session_unref (following->session);
}

/* A folder of slices opens whole, as one session. */
static DhSession *
open_path (DhCall *call, const char *path, GError **error)
{
  DhSourceMap *sources = dh_host_get_sources (call->context);
  g_autoptr (GError) failure = NULL;
  DhSession *session = dh_session_open (path, sources, &call->progress, &failure);

  if (g_error_matches (failure, DH_ERROR, DH_ERROR_NOT_A_SESSION))
    session = dh_slices_open (path, 0, G_MAXINT64, NULL, sources, &call->progress, NULL);
  if (session == NULL)
    g_propagate_error (error, g_steal_pointer (&failure));
  return session;
}

static gboolean
session_open (DhCall *call, GError **error)
{
  const char *path = dh_call_require_path (call, "path");
  g_autoptr (DhSession) session = NULL;

  if (!dh_call_check (call, error) || (session = open_path (call, path, error)) == NULL ||
      !dh_write_summary (call->result, session, error))
    return FALSE;
  dh_host_add_session (call->context, session);
  /* The client learns the handle before it hears of it. */
  call->after_reply = follow;
  call->after_reply_data =
      g_memdup2 (&(Following){ call->context, dh_session_ref (session) }, sizeof (Following));
  return TRUE;
}

static gboolean
session_summary (DhCall *call, GError **error)
{
  g_autoptr (DhSession) session = dh_call_ref_session (call, error);

  return session != NULL && dh_write_summary (call->result, session, error);
}

static gboolean
session_close (DhCall *call, GError **error)
{
  g_autoptr (DhSession) session = dh_call_ref_session (call, error);

  return session != NULL && dh_host_close_session (call->context, session, error);
}

static gboolean
session_save (DhCall *call, GError **error)
{
  g_autofree char *path = g_canonicalize_filename (dh_call_require_path (call, "path"), "/");
  g_autoptr (DhSession) session = NULL;
  DhSaveFlags flags = 0;

  for (const char *const *part = dh_call_get_strings (call, "include"); part != NULL && *part != NULL; part++)
    if (g_str_equal (*part, "sources"))
      flags |= DH_SAVE_SOURCES;
    else if (g_str_equal (*part, "dump"))
      flags |= DH_SAVE_DUMP;
    else
      dh_call_reject (call, "include", "a list of: sources, dump");
  session = dh_call_ref_session (call, error);
  dh_json_string (call->result, "path", path);
  return session != NULL && dh_session_save (session, path, flags, error);
}

static gboolean
session_delete (DhCall *call, GError **error)
{
  g_autofree char *path = g_canonicalize_filename (dh_call_require_path (call, "path"), "/");
  g_autoptr (GPtrArray) open = dh_host_list_sessions (call->context);

  if (!dh_call_check (call, error) || !dh_session_folder_delete (path, error))
    return FALSE;
  for (guint i = 0; i < open->len; i++)
    if (g_str_equal (dh_session_get_path (open->pdata[i]), path))
      dh_host_close_session (call->context, open->pdata[i], NULL);
  return TRUE;
}

static gboolean
session_update (DhCall *call, GError **error)
{
  const char *path = dh_call_require_path (call, "path");
  const char *name = dh_call_get_string (call, "name", NULL),
             *notes = dh_call_get_string (call, "notes", NULL);
  const char *const *tags = dh_call_get_pairs (call, "tags");
  g_autoptr (JsonObject) manifest = NULL;
  gboolean written;
  int lock;

  if (!dh_call_check (call, error) || (lock = dh_session_folder_lock (path, error)) < 0)
    return FALSE;
  manifest = dh_manifest_read (path, error);
  if (manifest != NULL && name != NULL)
    json_object_set_string_member (manifest, "name", name);
  if (manifest != NULL && notes != NULL)
    json_object_set_string_member (manifest, "notes", notes);
  if (manifest != NULL && tags != NULL)
    for (json_object_set_object_member (manifest, "tags", json_object_new ()); *tags != NULL; tags += 2)
      json_object_set_string_member (json_object_get_object_member (manifest, "tags"), tags[0], tags[1]);
  written = manifest != NULL && dh_manifest_write (manifest, path, error);
  dh_session_folder_unlock (lock);
  return written;
}

static gboolean
mentions (JsonObject *manifest, const DhSearch *search)
{
  g_autoptr (GString) text = g_string_new (NULL);

  for (const char *const *member = (const char *[]){ "name", "notes", "tags", "target", "tools", NULL };
       *member != NULL; member++)
    if (json_object_has_member (manifest, *member))
      {
        g_autofree char *value = json_to_string (json_object_get_member (manifest, *member), FALSE);

        g_string_append (text, value);
      }
  return dh_search_is_in (search, text->str);
}

static gint64
get_time (DhCall *call, const char *path, gint64 fallback)
{
  const char *text = dh_call_get_string (call, path, NULL);
  gint64 time_us = text != NULL ? dh_parse_iso_time (text) : fallback;

  if (time_us < 0)
    dh_call_reject (call, path, "a time in ISO 8601");
  return time_us;
}

/* A recording that was killed, or goes on, has not written its duration. */
static double
find_duration_ms (const DhSessionEntry *entry)
{
  double duration_ms = dh_manifest_get_number (entry->manifest, "durationMs", -1);
  g_autofree char *database = g_build_filename (entry->path, DH_DATABASE_NAME, NULL);

  return duration_ms >= 0 ? duration_ms : (double) dh_store_peek_duration_ns (database) / 1e6;
}

static void
write_entry (DhJson *json, const DhSessionEntry *entry, GPtrArray *open)
{
  dh_json_begin_object (json, NULL);
  dh_json_string (json, "path", entry->path);
  dh_write_manifest (json, entry->manifest, entry->path);
  dh_json_number (json, "durationMs", find_duration_ms (entry));
  dh_json_string (json, "state",
                  entry->recording                               ? "recording"
                  : dh_manifest_says_recording (entry->manifest) ? "interrupted"
                                                                 : "stopped");
  dh_json_int (json, "sizeBytes", dh_session_folder_measure (entry->path));
  for (guint i = open->len; i-- > 0;)
    if (g_str_equal (dh_session_get_path (open->pdata[i]), entry->path))
      {
        dh_json_string (json, "session", dh_session_get_id (open->pdata[i]));
        break;
      }
  dh_json_end_object (json);
}

static gboolean
session_list (DhCall *call, GError **error)
{
  const char *const *tags = dh_call_get_pairs (call, "tags");
  g_auto (DhSearch) search = dh_search_new (dh_call_get_string (call, "search", ""));
  gint64 since_us = get_time (call, "since", 0), until_us = get_time (call, "until", G_MAXINT64);
  DhPaging paging = dh_call_get_paging (call);
  g_autoptr (GPtrArray) entries = dh_session_folder_list (dh_host_get_sessions_dir (call->context));
  g_autoptr (GPtrArray) open = dh_host_list_sessions (call->context);
  guint64 count = 0;

  dh_json_begin_array (call->result, "sessions");
  for (guint i = 0; i < entries->len; i++)
    {
      const DhSessionEntry *entry = entries->pdata[i];
      gint64 start_us = MAX (entry->start_us, 0);

      if (!dh_manifest_has_tags (entry->manifest, tags) || start_us >= until_us ||
          (start_us < since_us && (double) (since_us - start_us) >= 1000 * find_duration_ms (entry)) ||
          (*search.folded != '\0' && !mentions (entry->manifest, &search)))
        continue;
      if (dh_paging_covers (paging, count++))
        write_entry (call->result, entry, open);
    }
  dh_json_end_array (call->result);
  dh_json_int (call->result, "count", count);
  return TRUE;
}

const DhMethod dh_methods_sessions[] = {
  { "session/open", session_open },
  { "session/summary", session_summary },
  { "session/save", session_save },
  { "session/list", session_list },
  { "session/update", session_update, DH_RESULT_VALUE },
  { "session/close", session_close, DH_RESULT_VALUE },
  { "session/delete", session_delete, DH_RESULT_VALUE },
  { NULL },
};
