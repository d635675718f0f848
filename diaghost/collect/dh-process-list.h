/* The processes of this machine that could be recorded. */
#pragma once

#include <glib.h>

typedef struct
{
  int pid, parent_pid;
  guint64 start_ticks;
  char *name;
  char *executable; /* "" if it may not be read */
  GStrv argv;
} DhProcessInfo;

/* NULL for a kernel thread, or a process that has ended. */
DhProcessInfo *dh_process_info_new (int pid);
DhProcessInfo *dh_process_info_require (int pid, GError **error);
void dh_process_info_free (DhProcessInfo *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhProcessInfo, dh_process_info_free)

const char *dh_process_info_find_runtime (const DhProcessInfo *self);

/* Its name; for an interpreter, that of the script or assembly which is its first argument. */
char *dh_process_info_dup_title (const DhProcessInfo *self);

/* Of DhProcessInfo, the newest first, without this process. `query` (may be NULL) is a pid, or else a part
 * of a name or command line in any case. */
GPtrArray *dh_process_list (const char *query);
