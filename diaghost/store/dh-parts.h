/* A builder's parts (its text, functions, frames, stacks and so on) as blocks of bytes, and back. */
#pragma once

#include "diaghost/model/dh-builder-private.h"

/* The most items in one block. */
#define DH_PART_BLOCK_ITEMS (1 << 19)

/* The length of each part. */
typedef struct
{
  gsize of_part[DH_N_PARTS];
} DhExtent;

DhExtent dh_extent_of (DhBuilder *builder);

GBytes *dh_part_pack (const DhArray *part, gsize first, gsize n_items);

/* Fills n_items that were added to `part` for it. */
gboolean dh_part_unpack (GBytes *packed, DhArray *part, gsize first, gsize n_items, GError **error);

/* Checks that every id beyond `checked` refers to something. */
gboolean dh_parts_validate (DhBuilder *builder, const DhExtent *checked, GError **error);

DhIdLimits dh_extent_get_limits (const DhExtent *self);
