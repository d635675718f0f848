/* What the store's writer and reader agree on. */
#pragma once

#include <glib.h>

#define DH_STORE_APPLICATION_ID 1147692915 /* "Dhgs" */
#define DH_STORE_VERSION 1
#define DH_STORE_MAX_VALUE_SIZE (256 << 20)

/* Values are stored as compressed, little-endian GVariants. */
static inline GVariant *
dh_variant_swap_if_big_endian (GVariant *value)
{
  return G_BYTE_ORDER == G_BIG_ENDIAN ? g_variant_byteswap (value) : g_variant_get_normal_form (value);
}
