/* The functions that ELF symbol tables name, and the stubs of the PLT. */
#pragma once

#include "symbols/dh-elf-file.h"

typedef struct _DhElfSymbols DhElfSymbols;

/* Either file may be NULL. They must outlive the result. */
DhElfSymbols *dh_elf_symbols_new (DhElfFile *file, DhElfFile *debug_file);
void dh_elf_symbols_free (DhElfSymbols *self);

/* FALSE if only exported functions are named. */
gboolean dh_elf_symbols_are_complete (DhElfSymbols *self);

/* The demangled name, or NULL. Of several names for one function, it is the one that programs call. */
const char *dh_elf_symbols_lookup (DhElfSymbols *self, guint64 address);

gboolean dh_elf_section_is_plt (const DhElfSection *section);
