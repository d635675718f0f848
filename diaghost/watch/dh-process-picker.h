/* Which processes `watch` follows, now and after they restart. */
#pragma once

#include "diaghost/collect/dh-process-list.h"

typedef struct _DhProcessPicker DhProcessPicker;

DhProcessPicker *dh_process_picker_new (void);
void dh_process_picker_free (DhProcessPicker *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhProcessPicker, dh_process_picker_free)

/* A process's name, its executable's path, or the script or assembly that is its first argument. */
void dh_process_picker_add_name (DhProcessPicker *self, const char *name);

/* Any process whose command line holds the text. */
void dh_process_picker_add_text (DhProcessPicker *self, const char *text);

/* This process, and once it is gone the next to start with its executable and command line. */
gboolean dh_process_picker_add_pid (DhProcessPicker *self, int pid, GError **error);

/* The DhProcessInfo of each chosen process that is not among `followed` (a set of pids), nor descended from
 * one of them or from another chosen one, since a recording follows descendants by itself. It is cheap
 * enough to call every second. */
GPtrArray *dh_process_picker_pick (DhProcessPicker *self, GHashTable *followed);
