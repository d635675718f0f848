#include "diaghost/import/dh-frame-namer.h"

#include "symbols/dh-bisect.h"

#define UNKNOWN_NAME "[unknown]"

typedef struct
{
  guint64 offset;
  guint32 frame;
  guint32 n_places;
} Request;

/* Some frames of one image. A worker has it to itself until it is put in the `done` queue. */
typedef struct
{
  DhImage *image;
  guint32 module;
  GArray *requests;
  GArray *places;     /* DhSourcePlace: those of each request in turn */
  GStringChunk *made; /* names for functions that have none */
} Batch;

typedef struct
{
  guint32 id;         /* 0 if its frames are only being renamed */
  GHashTable *frames; /* by offset */
  Batch *batch;       /* being filled */
  gboolean is_busy, is_explained;
} Module;

struct _DhFrameNamer
{
  DhBuilder *builder;
  GHashTable *modules; /* DhImage to Module */
  GThreadPool *workers;
  GAsyncQueue *done;
  guint n_busy;
};

/* By DhImageState. */
static const char *const diagnostic_codes[] = {
  [DH_IMAGE_NO_LINES] = "noDebugInfo",   [DH_IMAGE_STRIPPED] = "stripped",
  [DH_IMAGE_OTHER_BUILD] = "otherBuild", [DH_IMAGE_MISSING] = "missingBinary",
  [DH_IMAGE_NOT_ELF] = "notElf",
};

guint32
dh_function_for_place (DhBuilder *builder, guint32 module, DhCodeKind kind, const DhSourcePlace *place)
{
  DhFunctionInfo function = {
    .name = place->name ?: UNKNOWN_NAME, .module = module, .line = place->function_line, .kind = kind
  };

  if (place->function_file != NULL)
    function.file = dh_builder_file (builder, place->function_file);
  return dh_builder_function (builder, &function);
}

void
dh_name_frame_with_places (DhBuilder *builder, guint32 frame, guint32 module, DhCodeKind kind,
                           const DhSourcePlace *places, guint n_places)
{
  g_autofree DhPlace *ids = g_new0 (DhPlace, n_places);

  for (guint i = 0; i < n_places; i++)
    {
      ids[i].function = dh_function_for_place (builder, module, kind, &places[i]);
      if (places[i].file != NULL)
        ids[i].file = dh_builder_file (builder, places[i].file);
      ids[i].line = places[i].line;
    }
  dh_builder_name_frame (builder, frame, ids, n_places, DH_NAMING_PLAIN);
}

void
dh_name_generated_frame (DhBuilder *builder, guint32 frame, DhSourcePlace place)
{
  dh_name_frame_with_places (builder, frame, dh_builder_module (builder, DH_GENERATED_MODULE, NULL),
                             DH_CODE_SCRIPT, &place, 1);
}

static void
batch_free (Batch *batch)
{
  g_array_unref (batch->requests);
  g_array_unref (batch->places);
  g_string_chunk_free (batch->made);
  g_free (batch);
}

static void
module_free (Module *module)
{
  g_clear_pointer (&module->batch, batch_free);
  g_hash_table_unref (module->frames);
  g_free (module);
}

/* A stripped file's functions are still told apart, as "libz.so.1+0x3a40". */
static const char *
make_name (Batch *batch, guint64 address)
{
  g_autofree char *file = NULL, *name = NULL;
  guint64 start;

  if (!dh_image_find_function_start (batch->image, address, &start))
    return NULL;
  file = g_path_get_basename (dh_image_get_path (batch->image));
  name = g_strdup_printf ("%s+0x%" G_GINT64_MODIFIER "x", file, start);
  return g_string_chunk_insert_const (batch->made, name);
}

static void
look_up_batch (gpointer data, gpointer done)
{
  Batch *batch = data;

  dh_image_get_state (batch->image); /* reads the tables here, even if no offset is in them */
  g_array_sort (batch->requests, dh_compare_addresses); /* neighbours are found faster */
  for (guint i = 0; i < batch->requests->len; i++)
    {
      Request *request = &g_array_index (batch->requests, Request, i);
      DhSourcePlace unknown = { 0 };
      guint64 address;

      if (dh_image_offset_to_address (batch->image, request->offset, &address) &&
          (request->n_places = dh_image_lookup (batch->image, address, batch->places)) == 0)
        unknown.name = make_name (batch, address);
      if (request->n_places == 0)
        {
          g_array_append_val (batch->places, unknown);
          request->n_places = 1;
        }
    }
  g_async_queue_push (done, batch);
}

DhFrameNamer *
dh_frame_namer_new (DhBuilder *builder, guint n_threads)
{
  DhFrameNamer *self = g_new0 (DhFrameNamer, 1);

  self->builder = builder;
  self->modules = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) module_free);
  self->done = g_async_queue_new_full ((GDestroyNotify) batch_free);
  self->workers =
      g_thread_pool_new_full (look_up_batch, self->done, (GDestroyNotify) batch_free, n_threads, FALSE, NULL);
  return self;
}

void
dh_frame_namer_free (DhFrameNamer *self)
{
  g_thread_pool_free (self->workers, FALSE, TRUE);
  g_async_queue_unref (self->done);
  g_hash_table_unref (self->modules);
  g_free (self);
}

static Module *
get_module (DhFrameNamer *self, DhImage *image)
{
  Module *module = g_hash_table_lookup (self->modules, image);

  if (module == NULL)
    {
      module = g_new0 (Module, 1);
      module->frames = g_hash_table_new (NULL, NULL);
      g_hash_table_insert (self->modules, image, module);
    }
  return module;
}

void
dh_frame_namer_rename (DhFrameNamer *self, DhImage *image, guint32 module, guint32 frame, guint64 offset)
{
  Batch **batch = &get_module (self, image)->batch;

  if (*batch == NULL)
    {
      *batch = g_new (Batch, 1);
      **batch = (Batch){ image, module, g_array_new (FALSE, FALSE, sizeof (Request)),
                         g_array_new (FALSE, FALSE, sizeof (DhSourcePlace)), g_string_chunk_new (256) };
    }
  g_array_append_vals ((*batch)->requests, &(Request){ offset, frame }, 1);
}

guint32
dh_frame_namer_frame (DhFrameNamer *self, DhImage *image, guint64 offset)
{
  Module *module = get_module (self, image);
  guint32 frame = GPOINTER_TO_UINT (g_hash_table_lookup (module->frames, GSIZE_TO_POINTER (offset)));

  if (frame != 0)
    return frame;

  if (module->id == 0)
    module->id = dh_builder_module (self->builder, dh_image_get_path (image), dh_image_get_build_id (image));
  frame = dh_builder_frame (self->builder, module->id, dh_image_get_generation (image), offset, NULL);
  g_hash_table_insert (module->frames, GSIZE_TO_POINTER (offset), GUINT_TO_POINTER (frame));
  dh_frame_namer_rename (self, image, module->id, frame, offset);
  return frame;
}

static void
explain (DhFrameNamer *self, DhImage *image, gboolean is_again)
{
  g_autofree char *reason = dh_image_explain (image);
  const char *path = dh_image_get_path (image);
  DhImageState state = dh_image_get_state (image);

  /* A frame that is named again withdraws what was said before. */
  for (guint i = DH_IMAGE_NO_LINES; is_again && i < G_N_ELEMENTS (diagnostic_codes); i++)
    dh_builder_diagnose (self->builder, diagnostic_codes[i], path, NULL);

  /* Nothing can be done about the kernel's own images, such as "[vdso]". */
  if (reason != NULL && path[0] != '[')
    dh_builder_diagnose (self->builder, diagnostic_codes[state], path, "%s", reason);
}

static void
pass_on (DhFrameNamer *self, Batch *batch)
{
  Module *module = get_module (self, batch->image);
  const DhSourcePlace *places = (const DhSourcePlace *) batch->places->data;

  for (guint i = 0; i < batch->requests->len; i++)
    {
      const Request *request = &g_array_index (batch->requests, Request, i);

      dh_name_frame_with_places (self->builder, request->frame, batch->module, DH_CODE_NATIVE, places,
                                 request->n_places);
      places += request->n_places;
    }

  if (!module->is_explained)
    explain (self, batch->image, module->id == 0);
  module->is_explained = TRUE;
  module->is_busy = FALSE;
  self->n_busy--;
  batch_free (batch);
}

static void
start_batch (DhFrameNamer *self, Module *module)
{
  /* An image serves one thread at a time, so a second batch would only block a worker. */
  if (module->batch == NULL || module->is_busy)
    return;
  module->is_busy = TRUE;
  self->n_busy++;
  g_thread_pool_push (self->workers, g_steal_pointer (&module->batch), NULL);
}

void
dh_frame_namer_flush (DhFrameNamer *self, gint64 wait_us)
{
  gint64 deadline = g_get_monotonic_time () + wait_us;
  GHashTableIter iter;
  gpointer module;

  g_hash_table_iter_init (&iter, self->modules);
  while (g_hash_table_iter_next (&iter, NULL, &module))
    start_batch (self, module);

  while (self->n_busy > 0)
    {
      Batch *batch =
          wait_us < 0 ? g_async_queue_pop (self->done)
                      : g_async_queue_timeout_pop (self->done, MAX (deadline - g_get_monotonic_time (), 0));

      if (batch == NULL)
        return;
      module = get_module (self, batch->image);
      pass_on (self, batch);
      start_batch (self, module);
    }
}

void
dh_frame_namer_list_files (DhFrameNamer *self, GPtrArray *paths)
{
  GHashTableIter iter;
  gpointer image;

  g_hash_table_iter_init (&iter, self->modules);
  while (g_hash_table_iter_next (&iter, &image, NULL))
    dh_image_list_files (image, paths);
}
