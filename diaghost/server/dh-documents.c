#include "diaghost/server/dh-documents.h"

typedef struct
{
  GMutex lock;
  GHashTable *texts; /* by real path */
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

char *
dh_documents_dup_open_text (DhHost *host, const char *path)
{
  Documents *self = documents_of (host);
  g_autofree char *key = dh_real_path (path);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return g_strdup (g_hash_table_lookup (self->texts, key));
}

char *
dh_documents_dup_text (DhHost *host, const char *path, GError **error)
{
  char *text = dh_documents_dup_open_text (host, path);

  return text != NULL ? text : dh_source_map_read (dh_host_get_sources (host), path, error);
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
