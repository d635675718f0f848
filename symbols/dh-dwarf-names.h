/* The names in DWARF: of source files, and of the function that an entry stands for, through its abstract
 * origin and declaration. */
#pragma once

#include "symbols/dh-dwarf-lines.h"
#include "symbols/dh-libdwarf.h"
#include "symbols/dh-place.h"

typedef struct _DhDwarfNames DhDwarfNames;

/* `shared` is dwz's file, or NULL. */
DhDwarfNames *dh_dwarf_names_new (DhLibdwarf *library, DhLibdwarf *shared);
void dh_dwarf_names_free (DhDwarfNames *self);

/* Sets the place's name, and where its function is defined. With `qualify`, a function that has no linker
 * name gets the names of its scopes. */
void dh_dwarf_names_fill (DhDwarfNames *self, Dwarf_Off offset, gboolean qualify, DhSourcePlace *place);

/* A unit's source files, which stay `self`'s, or NULL. */
DhDwarfFiles *dh_dwarf_names_get_files (DhDwarfNames *self, guint64 unit_offset);

/* The value of an attribute that is a constant or an offset. */
gboolean dh_die_get_number (Dwarf_Debug handle, Dwarf_Die die, Dwarf_Half name, guint64 *out_value);

/* Replaces `*die` by its next sibling, or by NULL. */
void dh_die_advance (Dwarf_Debug handle, Dwarf_Die *die);
