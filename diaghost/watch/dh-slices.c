#include "diaghost/watch/dh-slices.h"

#include "base/dh-error.h"
#include "base/dh-quantity.h"
#include "diaghost/model/dh-merge.h"
#include "diaghost/store/dh-store.h"

#include <glib/gstdio.h>

static JsonObject *
get_object (JsonObject *parent, const char *member)
{
  JsonNode *node = json_object_get_member (parent, member);

  return node != NULL && JSON_NODE_HOLDS_OBJECT (node) ? json_node_get_object (node) : NULL;
}

static const char *
get_inner_text (JsonObject *manifest, const char *member, const char *inner)
{
  JsonObject *object = get_object (manifest, member);

  return object != NULL ? dh_manifest_get_text (object, inner, NULL) : NULL;
}

GVariant *
dh_slices_new_mark (const char *kind, const char *folder)
{
  g_autofree char *valid = g_utf8_make_valid (folder, -1);
  g_autofree char *id = g_uuid_string_random ();

  return g_variant_new_parsed ("{'watch': <{'kind': %s, 'id': %s, 'folder': %s}>}", kind, id, valid);
}

const char *
dh_slices_get_kind (JsonObject *manifest)
{
  return get_inner_text (manifest, "watch", "kind");
}

JsonObject *
dh_slices_get_tags (JsonObject *manifest)
{
  return get_object (manifest, "tags");
}

const char *
dh_slices_get_id (JsonObject *manifest)
{
  const char *id = get_inner_text (manifest, "watch", "id");

  return id != NULL ? id : "";
}

gint64
dh_slices_get_start_us (JsonObject *manifest)
{
  gint64 start_us = dh_manifest_get_start_us (manifest);

  return MAX (start_us, 0);
}

static gint64
find_end_us (const DhSessionEntry *entry)
{
  double duration_ms = dh_manifest_get_number (entry->manifest, "durationMs", -1);
  g_autofree char *database = g_build_filename (entry->path, DH_DATABASE_NAME, NULL);

  if (entry->recording)
    return G_MAXINT64;

  /* A session that was interrupted has its duration in the database alone. */
  if (duration_ms < 0)
    duration_ms = (double) dh_store_peek_duration_ns (database) / 1e6;
  return dh_slices_get_start_us (entry->manifest) + (gint64) (CLAMP (duration_ms, 0, 1e12) * 1000);
}

/* Retention */

/* By identity, since the folder may now be reached by another path. */
static gboolean
is_where_watch_wrote_it (const DhSessionEntry *entry)
{
  const char *folder = get_inner_text (entry->manifest, "watch", "folder");
  GStatBuf marked, found;

  return folder != NULL && g_stat (folder, &marked) == 0 && g_lstat (entry->path, &found) == 0 &&
         marked.st_dev == found.st_dev && marked.st_ino == found.st_ino;
}

guint
dh_slices_prune (const char *dir, gint64 max_age_ms, gint64 max_bytes)
{
  g_autoptr (GPtrArray) entries = dh_session_folder_list (dir);
  gint64 oldest_us = g_get_real_time () - max_age_ms * 1000, n_bytes = 0;
  guint n_deleted = 0;

  for (guint i = 0; i < entries->len; i++)
    {
      const DhSessionEntry *entry = entries->pdata[i];

      if (!is_where_watch_wrote_it (entry))
        continue;
      n_bytes += dh_session_folder_measure (entry->path);
      if (!entry->recording && (n_bytes > max_bytes || find_end_us (entry) < oldest_us))
        n_deleted += dh_session_folder_delete (entry->path, NULL);
    }
  return n_deleted;
}

/* Opening a range */

/* The oldest first. A slice and its copy have the same id, and count once. */
static GPtrArray *
select_slices (GPtrArray *entries, gint64 since_us, gint64 until_us, const char *const *tags)
{
  g_autoptr (GHashTable) marks = g_hash_table_new (g_str_hash, g_str_equal);
  GPtrArray *slices = g_ptr_array_new ();

  for (guint i = entries->len; i > 0; i--)
    {
      DhSessionEntry *entry = entries->pdata[i - 1];
      const char *mark = dh_slices_get_id (entry->manifest);

      if (g_strcmp0 (dh_slices_get_kind (entry->manifest), DH_WATCH_SLICE) == 0 &&
          dh_slices_get_start_us (entry->manifest) < until_us && find_end_us (entry) > since_us &&
          dh_manifest_has_tags (entry->manifest, tags) && g_hash_table_add (marks, (gpointer) mark))
        g_ptr_array_add (slices, entry);
    }
  return slices;
}

static gint64
to_session_ns (gint64 unix_us, gint64 origin_us)
{
  return CLAMP (unix_us - origin_us, -G_MAXINT64 / 2000, G_MAXINT64 / 2000) * 1000;
}

/* Only the merged session looks for sources, since that may search the whole workspace. */
static gboolean
merge_slice (DhBuilder *builder, const DhSessionEntry *slice, gint64 origin_us, gint64 until_us,
             GError **error)
{
  g_autoptr (DhSourceMap) no_sources = dh_source_map_new (NULL, NULL);
  gint64 start_us = dh_slices_get_start_us (slice->manifest);
  g_autoptr (DhSession) session = dh_session_open (slice->path, no_sources, NULL, error);
  g_autoptr (DhProfile) profile = session != NULL ? dh_session_ref_profile (session, error) : NULL;

  return profile != NULL &&
         dh_builder_merge (builder, profile, to_session_ns (origin_us, start_us),
                           to_session_ns (until_us, start_us), to_session_ns (start_us, origin_us), error);
}

DhSession *
dh_slices_open (const char *dir, gint64 since_us, gint64 until_us, const char *const *tags,
                DhSourceMap *sources, const DhProgress *progress, GError **error)
{
  g_autoptr (GPtrArray) entries = dh_session_folder_list (dir);
  g_autoptr (GPtrArray) slices = select_slices (entries, since_us, until_us, tags);
  g_autoptr (DhBuilder) builder = dh_builder_new ();
  g_autofree char *started_at = NULL, *count = g_strdup_printf ("%u", slices->len);

  if (slices->len == 0 || since_us >= until_us)
    {
      dh_fail (
          error, DH_ERROR_NOT_FOUND,
          "No slice in %s has that time range and those tags: widen the range, or run `diaghost watch` first",
          dir);
      return NULL;
    }

  since_us = MAX (since_us, dh_slices_get_start_us (((DhSessionEntry *) slices->pdata[0])->manifest));
  for (guint i = 0; i < slices->len; i++)
    {
      if (!dh_progress_step (progress, "Merging slices", (double) i / slices->len, error))
        return NULL;
      if (!merge_slice (builder, slices->pdata[i], since_us, until_us, NULL))
        dh_builder_count_loss (builder, "unreadableSlices", 1,
                               "slices are left out, because they are damaged or were deleted meanwhile");
    }

  started_at = dh_format_moment (since_us);
  dh_builder_set_info (builder, "startedAt", started_at);
  dh_builder_set_info (builder, "slices", count);
  return dh_session_new_for_builder (dir, g_steal_pointer (&builder), sources);
}
