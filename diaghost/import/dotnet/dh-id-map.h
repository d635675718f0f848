/* Pointers by the ids that a stream gives them. Writers count from 1, so an array serves, but any id may
 * come. */
#pragma once

#include "diaghost/model/dh-array.h"

typedef struct
{
  DhArray small;
  GHashTable *large;
} DhIdMap;

#define DH_ID_MAP_MAX_SMALL 0x10000

static inline DhIdMap
dh_id_map_new (void)
{
  return (DhIdMap){ DH_ARRAY_OF (gpointer), g_hash_table_new (NULL, NULL) };
}

static inline void
dh_id_map_clear (DhIdMap *self)
{
  dh_array_clear (&self->small);
  g_hash_table_unref (self->large);
}

static inline void
dh_id_map_remove_all (DhIdMap *self)
{
  self->small.len = 0;
  g_hash_table_remove_all (self->large);
}

static inline gpointer
dh_id_map_get (const DhIdMap *self, guint32 id)
{
  if (id < self->small.len)
    return ((gpointer *) self->small.data)[id];
  return id >= DH_ID_MAP_MAX_SMALL ? g_hash_table_lookup (self->large, GUINT_TO_POINTER (id)) : NULL;
}

static inline void
dh_id_map_set (DhIdMap *self, guint32 id, gpointer value)
{
  if (id >= DH_ID_MAP_MAX_SMALL)
    g_hash_table_insert (self->large, GUINT_TO_POINTER (id), value);
  else
    {
      dh_array_fill_to (&self->small, id + 1);
      ((gpointer *) self->small.data)[id] = value;
    }
}
