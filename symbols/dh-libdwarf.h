/* libdwarf over a DhElfFile, with the differences between its 2021 and its current API kept here.
 * We hand it the sections ourselves, so both versions read zstd, the vdso and deleted files. */
#pragma once

#if __has_include(<libdwarf.h>)
#include <dwarf.h>
#include <libdwarf.h>
#else
#include <libdwarf/dwarf.h>
#include <libdwarf/libdwarf.h>
#endif

#include "base/dh-reader.h"
#include "symbols/dh-elf-file.h"

#ifdef DW_LIBDWARF_VERSION_MAJOR
#define DH_DWARF_RULE_OFFSET(rule) ((gint64) (rule)->dw_offset)
#define DH_DWARF_RULE_BLOCK(rule) ((rule)->dw_block.bl_data)
#define DH_DWARF_RULE_BLOCK_SIZE(rule) ((rule)->dw_block.bl_len)
typedef Dwarf_Small *DhDwarfInstructions;
#else
#define DH_DWARF_RULE_OFFSET(rule) ((gint64) (rule)->dw_offset_or_block_len)
#define DH_DWARF_RULE_BLOCK(rule) ((rule)->dw_block_ptr)
#define DH_DWARF_RULE_BLOCK_SIZE(rule) ((rule)->dw_offset_or_block_len)
#define dwarf_dealloc_ranges dwarf_ranges_dealloc
#define dwarf_dealloc_fde_cie_list dwarf_fde_cie_list_dealloc
typedef Dwarf_Ptr DhDwarfInstructions;
#endif

/* Frees a DIE or an attribute at the end of the scope. Not g_auto (): these names are libdwarf's. */
#define dh_auto_die __attribute__ ((cleanup (dh_clear_die))) Dwarf_Die
#define dh_auto_attribute __attribute__ ((cleanup (dh_clear_attribute))) Dwarf_Attribute

static inline void
dh_clear_die (Dwarf_Die *die)
{
  g_clear_pointer (die, dwarf_dealloc_die);
}

static inline void
dh_clear_attribute (Dwarf_Attribute *attribute)
{
  g_clear_pointer (attribute, dwarf_dealloc_attribute);
}

/* Whether a call succeeds. Any call that reads a section goes through this: on some damage, libdwarf looks at
 * the error even if none was asked for. */
#define dh_dwarf_try(handle, function, ...)                                                                  \
  ({                                                                                                         \
    Dwarf_Error dwarf_error = NULL;                                                                          \
    int dwarf_result = function (__VA_ARGS__, &dwarf_error);                                                 \
    if (dwarf_result == DW_DLV_ERROR && dwarf_error != NULL)                                                 \
      dwarf_dealloc_error (handle, dwarf_error);                                                             \
    dwarf_result == DW_DLV_OK;                                                                               \
  })

typedef struct _DhLibdwarf DhLibdwarf;

/* NULL if the file has no DWARF. It must outlive the result. */
DhLibdwarf *dh_libdwarf_open (DhElfFile *file);
void dh_libdwarf_free (DhLibdwarf *self);
Dwarf_Debug dh_libdwarf_get_handle (DhLibdwarf *self);

typedef struct
{
  Dwarf_Half version, address_size, offset_size;
} DhUnitHeader;

/* Moves to the next unit. After the last it returns FALSE, and then starts again. */
gboolean dh_libdwarf_next_unit (DhLibdwarf *self, DhUnitHeader *out_header);

/* The entry at an offset in .debug_info, or NULL. It is found soonest if offsets rise. */
Dwarf_Die dh_libdwarf_open_entry (DhLibdwarf *self, Dwarf_Off offset);

/* A section from `offset` on; a failed reader if there is no such place. */
DhReader dh_libdwarf_read (DhLibdwarf *self, const char *section, guint64 offset);
