/* Functions, inline chains and lines from DWARF 2 to 5. A compilation unit is indexed, and a function's
 * inlined calls are listed, the first time that an address falls in it. */
#pragma once

#include "symbols/dh-elf-file.h"
#include "symbols/dh-place.h"

typedef struct _DhDwarf DhDwarf;

/* NULL if the file describes no code. `shared_file` is dwz's, or NULL. Both must outlive the result. */
DhDwarf *dh_dwarf_new (DhElfFile *file, DhElfFile *shared_file);
void dh_dwarf_free (DhDwarf *self);

/* Appends the places of `address`, if any. `symbol` is its name in the symbol table, or NULL. */
void dh_dwarf_lookup (DhDwarf *self, guint64 address, const char *symbol, GArray *places);
