#include "diaghost/import/dh-address-names.h"

#include "diaghost/import/dh-frame-namer.h"

struct _DhAddressModule
{
  guint32 id;
  DhImage *image; /* NULL if it cannot be looked for */
  char *prefix;   /* of the names of its addresses */
};

struct _DhAddressNames
{
  DhImport *import;
  DhImageSet *images;
  DhFrameNamer *namer;
  GHashTable *modules; /* by id */
  guint64 n_unnamed;
};

static void
free_module (gpointer module)
{
  g_free (((DhAddressModule *) module)->prefix);
  g_free (module);
}

DhAddressNames *
dh_address_names_new (DhImport *import)
{
  DhAddressNames *self = g_new (DhAddressNames, 1);

  *self = (DhAddressNames){ import, dh_image_set_new (), dh_frame_namer_new (import->builder, 2),
                            g_hash_table_new_full (NULL, NULL, NULL, free_module) };
  return self;
}

void
dh_address_names_finish (DhAddressNames *self)
{
  dh_frame_namer_flush (self->namer, -1);
  dh_frame_namer_list_files (self->namer, self->import->dependencies);
  dh_builder_count_loss (
      self->import->builder, "unnamedAddresses", self->n_unnamed,
      "addresses have no name in the file and their binaries are not here; open it where it "
      "was recorded");
  dh_frame_namer_free (self->namer);
  dh_image_set_free (self->images);
  g_hash_table_unref (self->modules);
  g_free (self);
}

DhAddressModule *
dh_address_names_get_module (DhAddressNames *self, const char *path, const char *build_id)
{
  guint32 id = dh_builder_module (self->import->builder, path, build_id);
  DhAddressModule *module = g_hash_table_lookup (self->modules, GUINT_TO_POINTER (id));
  g_autofree char *file = NULL;

  if (module != NULL)
    return module;

  file = g_path_get_basename (path);
  module = g_new (DhAddressModule, 1);
  *module =
      (DhAddressModule){ id, .prefix = path[0] != '\0' ? g_strconcat (file, "+", NULL) : g_strdup ("") };
  g_hash_table_insert (self->modules, GUINT_TO_POINTER (id), module);
  if (path[0] == '/' || build_id[0] != '\0')
    {
      module->image = dh_image_set_get (
          self->images, &(DhImageSource){ .path = path, .build_id = build_id[0] != '\0' ? build_id : NULL });
      dh_image_list_files (module->image, self->import->dependencies);
    }
  return module;
}

guint32
dh_address_names_frame (DhAddressNames *self, DhAddressModule *module, DhAddressKind kind, guint64 address)
{
  DhBuilder *builder = self->import->builder;
  DhFunctionInfo info = { .module = module->id };
  DhImage *image = module->image;
  g_autofree char *name = NULL;
  guint64 base, offset;

  if (image != NULL && kind == DH_ADDRESS_FILE_OFFSET && dh_image_offset_to_address (image, address, &base))
    return dh_frame_namer_frame (self->namer, image, address);
  if (image != NULL && kind == DH_ADDRESS_RELATIVE && dh_image_offset_to_address (image, 0, &base) &&
      dh_image_address_to_offset (image, base + address, &offset))
    return dh_frame_namer_frame (self->namer, image, offset);

  self->n_unnamed++;
  info.name = name = g_strdup_printf ("%s0x%" G_GINT64_MODIFIER "x", module->prefix, address);
  return dh_builder_source_frame (builder, dh_builder_function (builder, &info), 0, 0);
}

void
dh_address_names_start (DhAddressNames *self)
{
  dh_frame_namer_flush (self->namer, 0);
}
