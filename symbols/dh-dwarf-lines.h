/* One unit's line table. We run its program ourselves: Debian's libdwarf starts DWARF 5 sequences in the
 * wrong file, which cannot be put right afterwards, and both versions allocate for every row. */
#pragma once

#include "base/dh-reader.h"

typedef struct _DhDwarfLines DhDwarfLines;

/* `table` is at the table's header. Sequences below `first_address` are of code that the linker dropped. */
DhDwarfLines *dh_dwarf_lines_new (DhReader table, guint64 first_address);
void dh_dwarf_lines_free (DhDwarfLines *self);

guint dh_dwarf_lines_read_version (DhReader table);

gboolean dh_dwarf_lines_lookup (DhDwarfLines *self, guint64 address, guint *out_file, guint *out_line);
