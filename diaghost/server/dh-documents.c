#include "diaghost/server/dh-documents.h"

typedef struct
{
  GMutex lock;
  GHashTable *texts; /* by real path */
  char *shown_session;
  GVariant *shown_params;
  gboolean refreshes_inlay_hints, refreshes_code_lenses;
} Documents;

static gpointer
documents_new (gpointer data, GError **error)
{
  Documents *self = g_new0 (Documents, 1);

  self->texts = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  return self;
}

static void
documents_free (gpointer data)
{
  Documents *self = data;

  g_hash_table_unref (self->texts);
  g_free (self->shown_session);
  g_clear_pointer (&self->shown_params, g_variant_unref);
  g_mutex_clear (&self->lock);
  g_free (self);
}

static Documents *
documents_of (DhHost *host)
{
  return dh_memo_get (dh_host_get_memo (host), "documents", documents_new, NULL, documents_free, NULL);
}

void
dh_documents_set_text (DhHost *host, const char *path, const char *text)
{
  Documents *self = documents_of (host);
  g_autofree char *key = dh_real_path (path);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (text != NULL)
    g_hash_table_insert (self->texts, g_steal_pointer (&key), g_strdup (text));
  else
    g_hash_table_remove (self->texts, key);
}

static char *
dup_open_text (DhHost *host, const char *path)
{
  Documents *self = documents_of (host);
  g_autofree char *key = dh_real_path (path);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return g_strdup (g_hash_table_lookup (self->texts, key));
}

char *
dh_documents_dup_text (DhHost *host, const char *path, GError **error)
{
  char *text = dup_open_text (host, path);

  return text != NULL ? text : dh_source_map_read (dh_host_get_sources (host), path, error);
}

void
dh_documents_show (DhHost *host, DhSession *session, GVariant *params)
{
  Documents *self = documents_of (host);

  g_mutex_lock (&self->lock);
  g_free (self->shown_session);
  g_clear_pointer (&self->shown_params, g_variant_unref);
  self->shown_session = g_strdup (dh_session_get_id (session));
  self->shown_params = params != NULL ? g_variant_ref (params) : NULL;
  g_mutex_unlock (&self->lock);
  dh_documents_refresh (host);
}

DhSession *
dh_documents_ref_shown (DhHost *host, GVariant **out_params)
{
  Documents *self = documents_of (host);
  g_autoptr (GPtrArray) open = dh_host_list_sessions (host);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  *out_params = NULL;
  for (guint i = 0; i < open->len; i++)
    if (g_strcmp0 (dh_session_get_id (open->pdata[i]), self->shown_session) == 0)
      {
        *out_params = self->shown_params != NULL ? g_variant_ref (self->shown_params) : NULL;
        return dh_session_ref (open->pdata[i]);
      }
  return open->len > 0 ? dh_session_ref (open->pdata[open->len - 1]) : NULL;
}

void
dh_documents_set_refresh_support (DhHost *host, gboolean inlay_hints, gboolean code_lenses)
{
  Documents *self = documents_of (host);

  self->refreshes_inlay_hints = inlay_hints;
  self->refreshes_code_lenses = code_lenses;
}

void
dh_documents_refresh (DhHost *host)
{
  Documents *self = documents_of (host);

  if (self->refreshes_inlay_hints)
    dh_host_request (host, "workspace/inlayHint/refresh");
  if (self->refreshes_code_lenses)
    dh_host_request (host, "workspace/codeLens/refresh");
}
