#include "diaghost/fetch/dh-symbol-fetch.h"

#include "diaghost/fetch/dh-symbol-client.h"
#include "diaghost/import/dh-frame-namer.h"
#include "diaghost/session/dh-session-writer.h"
#include "symbols/dh-symbol-files.h"

enum
{
  HAS_FRAMES = 1 << 0,
  HAS_LINES = 1 << 1,
};

static void
clear_result (gpointer data)
{
  DhFetchResult *result = data;

  g_free (result->path);
  g_free (result->id);
  g_free (result->message);
}

static GArray *
list_modules_without_lines (const DhProfile *profile)
{
  g_autofree guint8 *facts = g_new0 (guint8, profile->n_modules);
  GArray *results = g_array_new (FALSE, FALSE, sizeof (DhFetchResult));

  g_array_set_clear_func (results, clear_result);
  for (guint32 frame = 1; frame < profile->n_frames; frame++)
    {
      guint n_places;
      const DhPlace *places = dh_profile_places (profile, frame, &n_places);

      for (guint i = 0; i < n_places; i++)
        facts[profile->functions[places[i].function].module] |=
            HAS_FRAMES | (places[i].line != 0 ? HAS_LINES : 0);
    }

  for (guint32 module = 1; module < profile->n_modules; module++)
    {
      const char *path = dh_profile_text (profile, profile->modules[module].path);
      const char *id = dh_profile_text (profile, profile->modules[module].build_id);

      if (facts[module] == HAS_FRAMES && id[0] != '\0' && path[0] != '[')
        g_array_append_vals (results, &(DhFetchResult){ module, g_strdup (path), g_strdup (id) }, 1);
    }
  return results;
}

static DhImage *
get_image (DhImageSet *images, const DhFetchResult *result)
{
  return dh_image_set_get (images, &(DhImageSource){ .path = result->path, .build_id = result->id });
}

static gboolean
is_on_this_machine (const DhFetchResult *result)
{
  g_autoptr (DhImageSet) images = dh_image_set_new ();

  return dh_image_get_state (get_image (images, result)) == DH_IMAGE_COMPLETE;
}

static gboolean
fetch_elf (DhSymbolClient *client, const DhFetchResult *result, GError **error)
{
  g_autofree char *stored = dh_symbol_store_get_path (DH_STORE_DEBUG_FILE, result->id), *shared_id = NULL;
  g_autoptr (DhImageSet) images = dh_image_set_new ();
  g_autoptr (DhElfFile) debug_file = NULL;

  /* The program itself has the unwind tables, and perhaps names of its own. */
  gboolean got_executable = !dh_image_read (get_image (images, result), 0, &(char){ 0 }, 1) &&
                            dh_symbol_client_fetch_executable (client, result->path, result->id, NULL);

  if (!dh_symbol_client_fetch_debug_file (client, result->id, got_executable ? NULL : error))
    return got_executable;

  debug_file = dh_elf_file_open (stored, NULL);
  shared_id = debug_file != NULL ? dh_symbol_files_dup_shared_build_id (debug_file) : NULL;
  if (shared_id != NULL)
    dh_symbol_client_fetch_debug_file (client, shared_id, NULL);
  return TRUE;
}

static void
fetch_module (DhSymbolClient *client, DhFetchResult *result)
{
  g_autoptr (GError) error = NULL;

  if (strchr (result->id, '/') != NULL ? dh_symbol_client_fetch_pdb (client, result->id, &error)
                                       : fetch_elf (client, result, &error))
    result->status = DH_FETCH_FETCHED;
  else if (g_error_matches (error, DH_ERROR, DH_ERROR_NOT_FOUND))
    result->status = DH_FETCH_NOT_FOUND;
  else
    {
      result->status = DH_FETCH_FAILED;
      result->message = g_strdup (error->message);
    }
}

/* Names are a table beside the frames, so no sample is rewritten. */
static void
rename_frames (DhBuilder *builder, GArray *results)
{
  g_autoptr (DhProfile) profile = dh_builder_snapshot (builder);
  g_autofree DhImage **by_module = g_new0 (DhImage *, profile->n_modules);
  g_autoptr (DhImageSet) images = dh_image_set_new ();
  g_autoptr (DhFrameNamer) namer = dh_frame_namer_new (builder, g_get_num_processors ());

  for (guint i = 0; i < results->len; i++)
    {
      const DhFetchResult *result = &g_array_index (results, DhFetchResult, i);

      /* What was found must not replace better names from a file that has gone since. */
      if (result->status <= DH_FETCH_FETCHED && result->module < profile->n_modules &&
          dh_image_get_state (get_image (images, result)) <= DH_IMAGE_NO_LINES)
        by_module[result->module] = get_image (images, result);
    }

  for (guint32 id = 1; id < profile->n_frames; id++)
    {
      const DhFrame *frame = &profile->frames[id];

      if (by_module[frame->module] != NULL)
        dh_frame_namer_rename (namer, by_module[frame->module], frame->module, id, dh_frame_offset (frame));
    }
  dh_frame_namer_flush (namer, -1);
}

static gboolean
update_folder (DhSession *session, GArray *results, GError **error)
{
  g_autoptr (DhSessionWriter) writer = dh_session_writer_reopen (dh_session_get_folder (session), error);

  if (writer == NULL)
    return FALSE;
  rename_frames (dh_session_writer_get_builder (writer), results);
  if (!dh_session_writer_finish (writer, error))
    return FALSE;
  dh_session_invalidate (session);
  return TRUE;
}

GArray *
dh_symbol_fetch (DhSession *session, const char *const *servers, const DhProgress *progress, GError **error)
{
  g_autoptr (DhSymbolClient) client = dh_symbol_client_new (servers, progress, error);
  g_autoptr (DhProfile) profile = client != NULL ? dh_session_ref_profile (session, error) : NULL;
  g_autoptr (GArray) results = NULL;
  gboolean has_news = FALSE;

  if (profile == NULL)
    return NULL;

  results = list_modules_without_lines (profile);
  for (guint i = 0; i < results->len; i++)
    {
      DhFetchResult *result = &g_array_index (results, DhFetchResult, i);

      if (!dh_progress_step (progress, "Fetching symbols", (double) i / results->len, error))
        return NULL;
      if (!is_on_this_machine (result))
        fetch_module (client, result);
      has_news |= result->status <= DH_FETCH_FETCHED;
    }

  if (!dh_progress_step (progress, "Naming frames", 1, error) ||
      (has_news && dh_session_get_folder (session) != NULL && !update_folder (session, results, error)))
    return NULL;
  return g_steal_pointer (&results);
}
