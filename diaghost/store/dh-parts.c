#include "diaghost/store/dh-parts.h"

#include "diaghost/model/dh-packing.h"

/* What a record's word may hold: an id of a part, or one of these. */
enum
{
  TEXT = DH_PART_TEXT,
  ANY = DH_N_PARTS,
  PARENT,
  CODE_KIND,
  NAMING_KIND,
};

static const guint8 word_kinds[DH_N_PARTS][6] = {
  [DH_PART_MODULES] = { TEXT, TEXT, TEXT },
  [DH_PART_FILES] = { TEXT },
  [DH_PART_FUNCTIONS] = { TEXT, DH_PART_MODULES, DH_PART_FILES, ANY, ANY, CODE_KIND },
  [DH_PART_PLACES] = { DH_PART_FUNCTIONS, DH_PART_FILES, ANY },
  [DH_PART_FRAMES] = { DH_PART_MODULES, ANY, ANY, ANY },
  [DH_PART_NAMINGS] = { DH_PART_FRAMES, DH_PART_PLACES, ANY, NAMING_KIND },
  [DH_PART_STACKS] = { PARENT, DH_PART_FRAMES },
  [DH_PART_THREADS] = { ANY, ANY, ANY },
  [DH_PART_THREAD_NAMES] = { DH_PART_THREADS, TEXT, TEXT, TEXT },
  [DH_PART_LABELS] = { TEXT, TEXT },
  [DH_PART_LABEL_SETS] = { PARENT, DH_PART_LABELS },
  [DH_PART_SERIES] = { TEXT, TEXT, TEXT, TEXT, TEXT, TEXT },
};

DhExtent
dh_extent_of (DhBuilder *builder)
{
  DhExtent extent;

  for (DhPart part = 0; part < DH_N_PARTS; part++)
    extent.of_part[part] = dh_builder_get_part (builder, part)->len;
  return extent;
}

DhIdLimits
dh_extent_get_limits (const DhExtent *self)
{
  guint32 n_stacks = self->of_part[DH_PART_STACKS];

  return (DhIdLimits){ {
      [DH_COLUMN_THREAD] = self->of_part[DH_PART_THREADS],
      [DH_COLUMN_LABELS] = self->of_part[DH_PART_LABEL_SETS],
      [DH_COLUMN_SERIES] = self->of_part[DH_PART_SERIES],
      [DH_COLUMN_STACK] = n_stacks,
      [DH_COLUMN_SITE_FUNCTION] = n_stacks,
      [DH_COLUMN_SITE_FILE] = n_stacks,
      [DH_COLUMN_SITE_LINE] = n_stacks,
      [DH_COLUMN_FUNCTION] = self->of_part[DH_PART_FUNCTIONS],
  } };
}

GBytes *
dh_part_pack (const DhArray *part, gsize first, gsize n_items)
{
  const guint8 *items = (guint8 *) part->data + first * part->item_size;
  gsize n_words = part->item_size / 4;
  g_auto (DhArray) out = DH_ARRAY_OF (guint8);

  if (n_words == 0)
    return dh_compress (items, n_items);
  for (gsize w = 0; w < n_words; w++)
    {
      const guint32 *word = (const guint32 *) items + w;
      guint32 previous = 0;

      for (gsize i = 0; i < n_items; i++, word += n_words)
        {
          dh_pack_zigzag (&out, (gint32) (*word - previous));
          previous = *word;
        }
    }
  return dh_compress (out.data, out.len);
}

gboolean
dh_part_unpack (GBytes *packed, DhArray *part, gsize first, gsize n_items, GError **error)
{
  g_autoptr (GBytes) bytes = dh_decompress (packed, 2 * n_items * part->item_size, error);
  guint8 *items = (guint8 *) part->data + first * part->item_size;
  gsize n_words = part->item_size / 4;
  DhReader reader;

  if (bytes == NULL)
    return FALSE;
  reader = dh_reader_new (g_bytes_get_data (bytes, NULL), g_bytes_get_size (bytes));
  if (n_words == 0 && dh_reader_take (&reader, n_items) != NULL)
    memcpy (items, reader.data, n_items);
  for (gsize w = 0; w < n_words; w++)
    {
      guint32 *word = (guint32 *) items + w;
      guint32 value = 0;

      for (gsize i = 0; i < n_items; i++, word += n_words)
        *word = value += (guint32) dh_reader_zigzag (&reader);
    }
  return (!reader.failed && dh_reader_left (&reader) == 0) ||
         dh_fail_damaged (error, "a block has the wrong size");
}

static gboolean
words_are_valid (const DhArray *items, DhPart part, gsize first, const DhExtent *extent)
{
  gsize n_words = items->item_size / 4;

  for (gsize w = 0; w < n_words; w++)
    {
      guint kind = word_kinds[part][w];
      gsize limit = kind < DH_N_PARTS   ? extent->of_part[kind]
                    : kind == CODE_KIND ? DH_N_CODE_KINDS
                                        : DH_N_NAMING_KINDS;

      for (gsize i = first; kind != ANY && i < items->len; i++)
        if (((const guint32 *) items->data)[i * n_words + w] >= (kind == PARENT ? i : limit))
          return FALSE;
    }
  return TRUE;
}

gboolean
dh_parts_validate (DhBuilder *builder, const DhExtent *checked, GError **error)
{
  DhExtent extent = dh_extent_of (builder);
  const DhArray *text = dh_builder_get_part (builder, DH_PART_TEXT);
  const DhNaming *namings = dh_builder_get_part (builder, DH_PART_NAMINGS)->data;
  gboolean valid = ((const char *) text->data)[text->len - 1] == '\0';

  for (DhPart part = 0; valid && part < DH_N_PARTS; part++)
    valid = words_are_valid (dh_builder_get_part (builder, part), part, checked->of_part[part], &extent);
  for (gsize i = checked->of_part[DH_PART_NAMINGS]; valid && i < extent.of_part[DH_PART_NAMINGS]; i++)
    valid =
        namings[i].n_places <= MIN (DH_MAX_PLACES, extent.of_part[DH_PART_PLACES] - namings[i].first_place);
  return valid || dh_fail_damaged (error, "an id refers to nothing");
}
