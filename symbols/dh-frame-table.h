/* The unwind tables of one ELF file: .eh_frame, then .debug_frame, which is read only if needed. */
#pragma once

#include "symbols/dh-elf-file.h"
#include "symbols/dh-frame-rules.h"

typedef struct _DhFrameTable DhFrameTable;

/* NULL if the file has no tables, or is for an unknown processor. It must outlive the result. */
DhFrameTable *dh_frame_table_new (DhElfFile *file);
void dh_frame_table_free (DhFrameTable *self);

gboolean dh_frame_table_get_rules (DhFrameTable *self, guint64 address, DhFrameRules *out_rules);
gboolean dh_frame_table_find_function_start (DhFrameTable *self, guint64 address, guint64 *out_start);
