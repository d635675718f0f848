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

/* The files that a line table lists, or NULL, which the other two accept. `folder` is the unit's own and must
 * outlive them. Paths are kept in `strings`. */
typedef struct _DhDwarfFiles DhDwarfFiles;

DhDwarfFiles *dh_dwarf_files_new (DhLibdwarf *library, guint64 offset, const char *folder,
                                  GStringChunk *strings);
void dh_dwarf_files_free (DhDwarfFiles *self);

/* The path with that number, or NULL. Most are never asked for, so each is made on first use. */
const char *dh_dwarf_files_get (DhDwarfFiles *self, guint64 index);
