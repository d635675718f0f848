/* The table that Go's runtime keeps of its own functions (Go 1.18 and later). It survives stripping, and it
 * marks the functions at which a stack ends. It gives no inline chains, so DWARF comes first for names. */
#pragma once

#include "symbols/dh-elf-file.h"
#include "symbols/dh-frame-rules.h"
#include "symbols/dh-place.h"

typedef struct _DhGoTable DhGoTable;

/* NULL if the file has none. The result is safe to share among threads. */
DhGoTable *dh_go_table_new (DhElfFile *file);
void dh_go_table_free (DhGoTable *self);

gboolean dh_go_table_lookup (DhGoTable *self, guint64 address, DhSourcePlace *out_place);
gboolean dh_go_table_get_rules (DhGoTable *self, guint64 address, DhFrameRules *out_rules);
