/* The way from a folder of slices to the fleet. The folder is itself the spool: a slice that has been stored
 * gets an empty file that says so, and any other is still to go, also after a crash or a reboot. */
#pragma once

#include "diaghost/fleet/dh-fleet.h"

typedef void (*DhSpoolSayFunc) (const char *message, gpointer user_data);

typedef struct
{
  const char *urls; /* as for dh_clickhouse_new () */
  const char *dir;
  gint64 max_age_ms;
  DhSpoolSayFunc say; /* called on any thread */
  gpointer user_data;
} DhSpoolSetup;

/* Stores every finished slice that is still to go; with `again`, all of them. */
gboolean dh_spool_flush (const DhSpoolSetup *setup, gboolean again, guint *out_n_pushed, GError **error);

/* A thread that does so whenever a slice ends, keeps trying while the servers are away, and drops what has
 * expired there. The setup must outlive it. */
typedef struct _DhSpool DhSpool;

DhSpool *dh_spool_new (const DhSpoolSetup *setup, GError **error);

/* Tells it of a session that has ended, from any thread. */
void dh_spool_add (DhSpool *self, const char *folder);

/* Gives it a few seconds for what is still to go. */
void dh_spool_free (DhSpool *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhSpool, dh_spool_free)
