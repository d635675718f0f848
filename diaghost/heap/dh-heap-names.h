/* The runtime's events name a nested type without its outer type, and a static without its class. The
 * assemblies know the rest, so it is looked up while the program runs and kept beside the snapshot. */
#pragma once

#include <glib.h>

typedef struct
{
  guint64 id;
  guint64 module;
  guint32 token;
  gboolean is_delegate;
  guint64 element; /* an array's element type, else 0 */
  char *name;
} DhHeapTypeEvent;

typedef struct
{
  guint64 slot;
  guint64 object;
  gboolean per_thread;
  char *field;
} DhHeapStaticEvent;

/* types maps ids to DhHeapTypeEvent, and module_paths ids to paths under file_system_root. */
GKeyFile *dh_heap_names_find (GHashTable *types, GArray *statics, GHashTable *module_paths,
                              const char *file_system_root);

/* Each gives NULL when the name is not known. names may be NULL. */
char *dh_heap_names_dup_type (GKeyFile *names, const DhHeapTypeEvent *type);
char *dh_heap_names_dup_owner (GKeyFile *names, const DhHeapStaticEvent *field);

/* heap-1.nettrace has its names in heap-1.names. */
char *dh_heap_names_path (const char *snapshot_path);
