/* One unit's line table. We read it ourselves: Debian's libdwarf starts DWARF 5 sequences in the wrong file
 * and overruns a buffer when it joins some paths, and both versions allocate for every row. */
#pragma once

#include "symbols/dh-libdwarf.h"

typedef struct _DhDwarfLines DhDwarfLines;

/* `offset` is the table's in .debug_line. Sequences below `first_address` are of code that the linker
 * dropped. */
DhDwarfLines *dh_dwarf_lines_new (DhLibdwarf *library, guint64 offset, guint64 first_address);
void dh_dwarf_lines_free (DhDwarfLines *self);

gboolean dh_dwarf_lines_lookup (DhDwarfLines *self, guint64 address, guint *out_file, guint *out_line);

/* The paths of the table's files by their numbers, or NULL where there is none, kept in `strings`.
 * `folder` is the one that the unit was compiled in. */
GPtrArray *dh_dwarf_lines_read_files (DhLibdwarf *library, guint64 offset, const char *folder,
                                      GStringChunk *strings);
