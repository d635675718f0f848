#include "diaghost/session/dh-session-writer.h"

#include <glib/gstdio.h>

#include "base/dh-error.h"
#include "diaghost/model/dh-builder-private.h"
#include "diaghost/session/dh-session-folder.h"
#include "diaghost/session/dh-source-finder.h"
#include "diaghost/store/dh-store.h"

struct _DhSessionWriter
{
  char *folder;
  int lock;
  JsonObject *manifest;
  DhBuilder *builder;
  DhStoreWriter *store;
  DhSourceMap *sources;
  DhSourceFinder *finder;
  guint32 n_files_seen;
};

static DhSessionWriter *
writer_new (const char *folder, GError **error)
{
  g_autoptr (DhSessionWriter) self = g_new0 (DhSessionWriter, 1);

  self->folder = g_canonicalize_filename (folder, NULL);
  self->builder = dh_builder_new ();
  self->n_files_seen = 1;
  self->lock = dh_session_folder_lock (folder, error);
  return self->lock >= 0 ? g_steal_pointer (&self) : NULL;
}

DhSessionWriter *
dh_session_writer_create (const char *folder, JsonObject *manifest, DhSourceMap *sources, GError **error)
{
  g_autoptr (DhSessionWriter) self = NULL;
  g_autofree char *database = g_build_filename (folder, DH_DATABASE_NAME, NULL);

  if (!dh_folder_require_unused (folder, error) || !dh_make_private_dir (folder, error) ||
      (self = writer_new (folder, error)) == NULL || !dh_folder_require_unused (folder, error))
    return NULL;
  g_chmod (folder, 0700);
  if (sources != NULL)
    {
      self->sources = dh_source_map_ref (sources);
      self->finder = dh_source_finder_new (sources);
    }
  self->manifest = json_object_ref (manifest);
  json_object_set_string_member (manifest, "state", "recording");

  /* The manifest comes last: a folder that has one opens. */
  self->store = dh_store_writer_new (database, DH_STORE_LIVE, self->builder, error);
  if (self->store == NULL || !dh_store_writer_commit (self->store, error) ||
      !dh_manifest_write (manifest, folder, error))
    return NULL;
  return g_steal_pointer (&self);
}

DhSessionWriter *
dh_session_writer_reopen (const char *folder, GError **error)
{
  g_autoptr (DhSessionWriter) self = writer_new (folder, error);
  g_autofree char *database = g_build_filename (folder, DH_DATABASE_NAME, NULL);
  g_autoptr (DhStoreReader) reader = NULL;
  gboolean changed;

  if (self == NULL || (self->manifest = dh_manifest_read (folder, error)) == NULL)
    return NULL;
  reader = dh_store_reader_new (database, self->builder);
  if (!dh_store_reader_catch_up (reader, &changed, error))
    return NULL;
  if (dh_manifest_says_recording (self->manifest))
    dh_diagnose_interruption (self->builder);
  self->store = dh_store_writer_new (database, DH_STORE_RESUME, self->builder, error);
  return self->store != NULL ? g_steal_pointer (&self) : NULL;
}

void
dh_session_writer_free (DhSessionWriter *self)
{
  g_clear_pointer (&self->store, dh_store_writer_free);
  g_clear_pointer (&self->finder, dh_source_finder_free);
  g_clear_pointer (&self->sources, dh_source_map_unref);
  g_clear_pointer (&self->manifest, json_object_unref);
  dh_builder_free (self->builder);
  if (self->lock >= 0)
    dh_session_folder_unlock (self->lock);
  g_free (self->folder);
  g_free (self);
}

void
dh_diagnose_interruption (DhBuilder *builder)
{
  dh_builder_diagnose (builder, "interrupted", NULL,
                       "The recorder was killed, so up to the last half second is missing");
}

DhBuilder *
dh_session_writer_get_builder (DhSessionWriter *self)
{
  return self->builder;
}

JsonObject *
dh_session_writer_get_manifest (DhSessionWriter *self)
{
  return self->manifest;
}

static gboolean
keep_new_sources (DhSessionWriter *self, GError **error)
{
  g_autoptr (DhProfile) profile = NULL;

  if (self->finder == NULL || self->n_files_seen == dh_builder_get_part (self->builder, DH_PART_FILES)->len)
    return TRUE;
  profile = dh_builder_snapshot (self->builder);
  dh_source_finder_locate (self->finder, profile, NULL);
  for (; self->n_files_seen < profile->n_files; self->n_files_seen++)
    {
      const DhFileLocation *location = &profile->locations[self->n_files_seen];
      const char *recorded = dh_profile_text (profile, profile->files[self->n_files_seen].path);
      g_autofree char *text =
          location->is_user ? dh_source_map_read (self->sources, location->path, NULL) : NULL;

      if (text != NULL && !dh_store_writer_attach (self->store, DH_ATTACHED_SOURCE, recorded, text, error))
        return FALSE;
    }
  return TRUE;
}

gboolean
dh_session_writer_commit (DhSessionWriter *self, GError **error)
{
  return keep_new_sources (self, error) && dh_store_writer_commit (self->store, error);
}

gboolean
dh_session_writer_finish (DhSessionWriter *self, GError **error)
{
  if (!dh_session_writer_commit (self, error) || !dh_store_writer_finish (self->store, error))
    return FALSE;
  json_object_set_string_member (self->manifest, "state", "stopped");
  json_object_set_double_member (self->manifest, "durationMs",
                                 (double) self->builder->overview->duration_ns / 1e6);
  return dh_manifest_write (self->manifest, self->folder, error);
}
