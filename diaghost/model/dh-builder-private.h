/* The builder's insides, for the store, which saves and restores them. */
#pragma once

#include "diaghost/model/dh-builder.h"

struct _DhBuilder
{
  DhTextPool text;
  DhRecords records[DH_N_PARTS]; /* of the parts that are neither text nor tries */
  DhTrie stacks;
  DhTrie label_sets;

  /* Derived from the two logs of names, up to these lengths. */
  DhArray frame_namings;
  DhArray thread_names;
  gsize n_namings_applied;
  gsize n_thread_names_applied;
  GHashTable *tids_in_use;

  DhOverview *overview;
  GPtrArray *tables[DH_N_ROLES];
  DhTable *values;
  guint64 revision;
  DhMemo *lineage;
};

DhArray *dh_builder_get_part (DhBuilder *self, DhPart part);

/* Takes `table`, unless one of its name has that role already. Returns the one that stays. */
DhTable *dh_builder_adopt_table (DhBuilder *self, DhRole role, DhTable *table);

/* Seals every table, and stretches the duration over their rows. */
void dh_builder_seal (DhBuilder *self);

DhProfile *dh_profile_new (DhBuilder *builder);
