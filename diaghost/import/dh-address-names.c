#include "diaghost/import/dh-address-names.h"

#include "diaghost/import/dh-frame-namer.h"

struct _DhAddressNames
{
  DhImport *import;
  DhImageSet *images;
  DhFrameNamer *namer;
  GHashTable *by_module; /* to its DhImage */
  guint64 n_unnamed;
};

DhAddressNames *
dh_address_names_new (DhImport *import)
{
  DhAddressNames *self = g_new (DhAddressNames, 1);

  *self = (DhAddressNames){ import, dh_image_set_new (), dh_frame_namer_new (import->builder, 2),
                            g_hash_table_new (NULL, NULL) };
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
  g_hash_table_unref (self->by_module);
  g_free (self);
}

static DhImage *
find_image (DhAddressNames *self, guint32 module, const char *path, const char *build_id)
{
  DhImage *image = g_hash_table_lookup (self->by_module, GUINT_TO_POINTER (module));

  if (image == NULL)
    {
      image = dh_image_set_get (
          self->images, &(DhImageSource){ .path = path, .build_id = build_id[0] != '\0' ? build_id : NULL });
      g_hash_table_insert (self->by_module, GUINT_TO_POINTER (module), image);
      dh_image_list_files (image, self->import->dependencies);
    }
  return image;
}

guint32
dh_address_names_frame (DhAddressNames *self, const char *path, const char *build_id, DhAddressKind kind,
                        guint64 address)
{
  DhBuilder *builder = self->import->builder;
  DhFunctionInfo info = { .module = dh_builder_module (builder, path, build_id) };
  DhImage *image =
      path[0] == '/' || build_id[0] != '\0' ? find_image (self, info.module, path, build_id) : NULL;
  g_autofree char *file = NULL, *name = NULL;
  guint64 base, offset;

  if (image != NULL && kind == DH_ADDRESS_FILE_OFFSET && dh_image_offset_to_address (image, address, &base))
    return dh_frame_namer_frame (self->namer, image, address);
  if (image != NULL && kind == DH_ADDRESS_RELATIVE && dh_image_offset_to_address (image, 0, &base) &&
      dh_image_address_to_offset (image, base + address, &offset))
    return dh_frame_namer_frame (self->namer, image, offset);

  self->n_unnamed++;
  file = path[0] != '\0' ? g_path_get_basename (path) : g_strdup ("");
  info.name = name =
      g_strdup_printf ("%s%s0x%" G_GINT64_MODIFIER "x", file, file[0] != '\0' ? "+" : "", address);
  return dh_builder_source_frame (builder, dh_builder_function (builder, &info), 0, 0);
}
