#include "diaghost/session/dh-session-private.h"

#include "diaghost/import/dh-format.h"
#include "diaghost/session/dh-index-cache.h"
#include "diaghost/session/dh-session-folder.h"
#include "diaghost/session/dh-session-writer.h"
#include "diaghost/session/dh-source-finder.h"
#include "diaghost/store/dh-store.h"

/* A few seconds of a live session, so that a client can finish paging through what it saw. */
#define N_KEPT_REVISIONS 8

struct _DhSession
{
  char *id;
  char *path;
  char *database;    /* NULL unless it is a folder */
  char *fingerprint; /* of a trace file, as it was opened */
  DhMemo *memo;
  DhSourceMap *sources;

  GMutex lock; /* over the rest */
  DhBuilder *builder;
  DhStoreReader *reader;
  DhSourceFinder *finder;
  GHashTable *kept_sources;
  GQueue profiles; /* the newest first */
  GQueue viewed;   /* the last used first */
  gboolean is_final;
  GError *damage;
  GThread *indexer;
};

typedef struct
{
  DhSession *session;
  GPtrArray *dependencies;
} Indexing;

static DhSession *
session_new (const char *path, DhBuilder *builder, DhSourceMap *sources)
{
  static int n_sessions;
  DhSession *self = g_atomic_rc_box_new0 (DhSession);

  self->id = g_strdup_printf ("s%d", g_atomic_int_add (&n_sessions, 1) + 1);
  self->path = g_strdup (path);
  self->memo = dh_memo_new ();
  self->sources = dh_source_map_ref (sources);
  self->builder = builder;
  self->finder = dh_source_finder_new (sources);
  return self;
}

static void
take_snapshot (DhSession *self)
{
  DhProfile *profile = dh_builder_snapshot (self->builder);

  dh_source_finder_locate (self->finder, profile, self->kept_sources);
  g_queue_push_head (&self->profiles, profile);
  if (self->profiles.length > N_KEPT_REVISIONS)
    dh_profile_unref (g_queue_pop_tail (&self->profiles));
}

DhSession *
dh_session_new_for_builder (const char *path, DhBuilder *builder, DhSourceMap *sources)
{
  DhSession *self = session_new (path, builder, sources);

  self->is_final = TRUE;
  take_snapshot (self);
  return self;
}

static gboolean
catch_up (DhSession *self, GError **error)
{
  /* In this order, a recorder that ends meanwhile is neither missed nor taken for killed. */
  gboolean is_final = !dh_session_folder_is_recording (self->path);
  g_autoptr (JsonObject) manifest = is_final ? dh_manifest_read (self->path, NULL) : NULL;
  gboolean interrupted = manifest != NULL && dh_manifest_says_recording (manifest);
  g_autoptr (GError) failure = NULL;
  gboolean changed;

  if (self->damage != NULL || !dh_store_reader_catch_up (self->reader, &changed, &failure))
    {
      if (g_error_matches (failure, DH_ERROR, DH_ERROR_BAD_FILE))
        self->damage = g_error_copy (failure);
      g_propagate_error (error, g_error_copy (failure != NULL ? failure : self->damage));
      return FALSE;
    }
  self->is_final = is_final;
  if (interrupted)
    dh_diagnose_interruption (self->builder);
  if (changed || interrupted || self->profiles.length == 0)
    {
      g_clear_pointer (&self->kept_sources, g_hash_table_unref);
      self->kept_sources = dh_store_list_attached (self->database, DH_ATTACHED_SOURCE);
      take_snapshot (self);
    }
  return TRUE;
}

static DhSession *
open_folder (const char *folder, DhSourceMap *sources, GError **error)
{
  g_autoptr (JsonObject) manifest = dh_manifest_read (folder, error);
  g_autoptr (DhSession) self = NULL;

  if (manifest == NULL)
    return NULL;
  if (dh_manifest_get_number (manifest, DH_VERSION_MEMBER, 0) > DH_FORMAT_VERSION)
    {
      dh_fail (error, DH_ERROR_UNSUPPORTED, "%s was saved by a newer diaghost: upgrade to open it", folder);
      return NULL;
    }
  self = session_new (folder, dh_builder_new (), sources);
  self->database = g_build_filename (folder, DH_DATABASE_NAME, NULL);
  self->reader = dh_store_reader_new (self->database, self->builder);
  if (!g_file_test (self->database, G_FILE_TEST_IS_REGULAR))
    {
      dh_fail (error, DH_ERROR_BAD_FILE,
               "The session %s has lost its " DH_DATABASE_NAME ": copy the whole folder", folder);
      return NULL;
    }
  return catch_up (self, error) ? g_steal_pointer (&self) : NULL;
}

static gpointer
save_index (gpointer data)
{
  g_autofree Indexing *indexing = data;

  dh_index_cache_save (indexing->session->path, indexing->session->fingerprint, indexing->dependencies,
                       indexing->session->builder);
  g_ptr_array_unref (indexing->dependencies);
  return NULL;
}

static DhSession *
open_trace (const char *path, DhSourceMap *sources, const DhProgress *progress, GError **error)
{
  g_autofree char *fingerprint = dh_fingerprint_file (path);
  g_autoptr (DhBuilder) builder = fingerprint != NULL ? dh_index_cache_load (path) : NULL;
  g_autoptr (GPtrArray) dependencies = g_ptr_array_new_with_free_func (g_free);
  gboolean is_cached = builder != NULL;
  Indexing indexing;

  if (!is_cached)
    {
      builder = dh_builder_new ();
      if (!dh_import_file (path, builder, dependencies, progress, error))
        return NULL;
      dh_builder_shrink_samples (builder);
      dh_builder_drop_indexes (builder);
    }

  /* The first view does not wait for the index. */
  indexing.session = dh_session_new_for_builder (path, g_steal_pointer (&builder), sources);
  indexing.session->fingerprint = g_strdup (fingerprint);
  if (fingerprint != NULL && !is_cached)
    {
      indexing.dependencies = g_steal_pointer (&dependencies);
      indexing.session->indexer =
          g_thread_new ("indexer", save_index, g_memdup2 (&indexing, sizeof indexing));
    }
  return indexing.session;
}

DhSession *
dh_session_open (const char *path, DhSourceMap *sources, const DhProgress *progress, GError **error)
{
  g_autofree char *absolute = g_canonicalize_filename (path, NULL);
  g_autofree char *name = g_path_get_basename (absolute);
  g_autofree char *parent = g_path_get_dirname (absolute);
  g_autofree char *inner = g_build_filename (absolute, "data", NULL);
  g_autofree char *own_manifest = g_build_filename (absolute, DH_MANIFEST_NAME, NULL);
  g_autoptr (JsonObject) manifest = NULL;

  if (!dh_progress_step (progress, "Opening", 0, error))
    return NULL;
  /* `perf record --threads` makes its perf.data a folder. */
  if (g_file_test (inner, G_FILE_TEST_IS_REGULAR) && !g_file_test (own_manifest, G_FILE_TEST_EXISTS))
    return open_trace (inner, sources, progress, error);
  if (g_file_test (absolute, G_FILE_TEST_IS_DIR))
    return open_folder (absolute, sources, error);
  if (g_str_equal (name, DH_MANIFEST_NAME) || g_str_equal (name, DH_DATABASE_NAME))
    manifest = dh_manifest_read (parent, NULL);
  return manifest != NULL ? open_folder (parent, sources, error)
                          : open_trace (absolute, sources, progress, error);
}

DhSession *
dh_session_ref (DhSession *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
session_clear (gpointer data)
{
  DhSession *self = data;

  g_clear_pointer (&self->indexer, g_thread_join);
  dh_memo_unref (self->memo);
  g_queue_clear_full (&self->viewed, (GDestroyNotify) dh_profile_unref);
  g_queue_clear_full (&self->profiles, (GDestroyNotify) dh_profile_unref);
  g_clear_pointer (&self->reader, dh_store_reader_free);
  g_clear_pointer (&self->kept_sources, g_hash_table_unref);
  g_clear_error (&self->damage);
  dh_source_finder_free (self->finder);
  dh_source_map_unref (self->sources);
  dh_builder_free (self->builder);
  g_mutex_clear (&self->lock);
  g_free (self->id);
  g_free (self->path);
  g_free (self->database);
  g_free (self->fingerprint);
}

void
dh_session_unref (DhSession *self)
{
  g_atomic_rc_box_release_full (self, session_clear);
}

const char *
dh_session_get_id (DhSession *self)
{
  return self->id;
}

const char *
dh_session_get_path (DhSession *self)
{
  return self->path;
}

const char *
dh_session_get_folder (DhSession *self)
{
  return self->database != NULL ? self->path : NULL;
}

gboolean
dh_session_check_trace (DhSession *self, GError **error)
{
  g_autofree char *now = dh_fingerprint_file (self->path);

  return self->database != NULL || (now != NULL && g_strcmp0 (now, self->fingerprint) == 0) ||
         dh_fail (error, DH_ERROR_IO, "%s is no longer the file that was opened: open it again", self->path);
}

DhMemo *
dh_session_get_memo (DhSession *self)
{
  return self->memo;
}

DhProfile *
dh_session_ref_profile (DhSession *self, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (!self->is_final && !catch_up (self, error))
    return NULL;
  return dh_profile_ref (g_queue_peek_head (&self->profiles));
}

DhProfile *
dh_session_ref_revision (DhSession *self, guint64 revision, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (!self->is_final && revision > ((DhProfile *) g_queue_peek_head (&self->profiles))->revision &&
      !catch_up (self, error))
    return NULL;
  for (GQueue **kept = (GQueue *[]){ &self->profiles, &self->viewed, NULL }; *kept != NULL; kept++)
    for (GList *link = (*kept)->head; link != NULL; link = link->next)
      if (((DhProfile *) link->data)->revision == revision)
        return dh_profile_ref (link->data);
  dh_fail (error, DH_ERROR_STALE_REVISION,
           "The session does not hold revision %" G_GUINT64_FORMAT ": ask again without one", revision);
  return NULL;
}

void
dh_session_keep_revision (DhSession *self, DhProfile *profile)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  g_queue_push_head (&self->viewed,
                     g_queue_remove (&self->viewed, profile) ? profile : dh_profile_ref (profile));
  if (self->viewed.length > N_KEPT_REVISIONS)
    dh_profile_unref (g_queue_pop_tail (&self->viewed));
}

void
dh_session_invalidate (DhSession *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->is_final = self->reader == NULL;
}

/* Any spelling of the file may be the one under which something was kept. */
static char *
dup_attached (DhSession *self, DhAttachedKind kind, const DhProfile *profile, guint32 file)
{
  char *text = NULL;

  for (guint32 other = 1; self->database != NULL && text == NULL && other < profile->n_files; other++)
    if (profile->locations[other].file == profile->locations[file].file && profile->locations[other].is_user)
      text =
          dh_store_dup_attached (self->database, kind, dh_profile_text (profile, profile->files[other].path));
  return text;
}

/* Another checkout may differ in its line endings. */
static char *
hash_text (const char *text)
{
  g_autoptr (GString) plain = g_string_new (text);

  g_string_replace (plain, "\r\n", "\n", 0);
  return g_compute_checksum_for_string (G_CHECKSUM_SHA256, plain->str, plain->len);
}

char *
dh_session_dup_original_text (DhSession *self, const DhProfile *profile, guint32 file, gboolean *out_is_lost)
{
  g_autofree char *text = dup_attached (self, DH_ATTACHED_SOURCE, profile, file);
  g_autofree char *hash_then =
      text == NULL ? dup_attached (self, DH_ATTACHED_SOURCE_HASH, profile, file) : NULL;
  g_autofree char *hash_now = NULL;

  if (text == NULL)
    text = dh_source_map_read (self->sources, profile->locations[file].path, NULL);
  *out_is_lost = text != NULL && hash_then != NULL && !g_str_equal (hash_then, hash_now = hash_text (text));
  return *out_is_lost ? NULL : g_steal_pointer (&text);
}

static gboolean
attach_source (DhSession *self, DhStoreWriter *store, const DhProfile *profile, guint32 file,
               gboolean with_text, GError **error)
{
  const char *path = dh_profile_text (profile, profile->files[file].path);
  gboolean is_lost;
  g_autofree char *text = dh_session_dup_original_text (self, profile, file, &is_lost);
  g_autofree char *hash = NULL;

  if (text != NULL && with_text)
    return dh_store_writer_attach (store, DH_ATTACHED_SOURCE, path, text, error);
  hash = text != NULL ? hash_text (text) : dup_attached (self, DH_ATTACHED_SOURCE_HASH, profile, file);
  return hash == NULL || dh_store_writer_attach (store, DH_ATTACHED_SOURCE_HASH, path, hash, error);
}

gboolean
dh_session_write_database (DhSession *self, const char *path, gboolean with_sources, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  g_autoptr (DhStoreWriter) store = NULL;
  const DhProfile *profile;

  g_clear_pointer (&self->indexer, g_thread_join);
  if (!self->is_final && !catch_up (self, error))
    return FALSE;
  store = dh_store_writer_new (path, DH_STORE_ONE_OFF, self->builder, error);
  if (store == NULL || !dh_store_writer_commit (store, error))
    return FALSE;
  profile = g_queue_peek_head (&self->profiles);
  for (guint32 file = 1; file < profile->n_files; file++)
    if (profile->locations[file].is_user && !attach_source (self, store, profile, file, with_sources, error))
      return FALSE;
  return TRUE;
}
