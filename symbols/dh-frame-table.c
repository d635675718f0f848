#include "symbols/dh-frame-table.h"

#include <string.h>

#include "symbols/dh-libdwarf.h"

/* Enough for the vector registers of x86-64 and 64-bit Arm: libdwarf refuses a rule beyond its table. */
#define N_COLUMNS 100

typedef struct
{
  gboolean is_read;
  Dwarf_Cie *cies;
  Dwarf_Fde *fdes;
  Dwarf_Signed n_cies, n_fdes;
} Entries;

struct _DhFrameTable
{
  const DhCpu *cpu;
  DhLibdwarf *dwarf;
  Dwarf_Debug handle;
  Entries entries[2]; /* of .eh_frame and of .debug_frame */
};

DhFrameTable *
dh_frame_table_new (DhElfFile *file)
{
  DhLibdwarf *dwarf = file->cpu != NULL ? dh_libdwarf_open (file) : NULL;
  DhFrameTable *self;

  if (dwarf == NULL)
    return NULL;

  self = g_new0 (DhFrameTable, 1);
  self->cpu = file->cpu;
  self->dwarf = dwarf;
  self->handle = dh_libdwarf_get_handle (dwarf);
  dwarf_set_frame_rule_table_size (self->handle, N_COLUMNS);
  dwarf_set_frame_rule_initial_value (self->handle, DW_FRAME_SAME_VAL);
  return self;
}

void
dh_frame_table_free (DhFrameTable *self)
{
  for (Entries *entries = self->entries; entries < self->entries + G_N_ELEMENTS (self->entries); entries++)
    if (entries->fdes != NULL)
      dwarf_dealloc_fde_cie_list (self->handle, entries->cies, entries->n_cies, entries->fdes,
                                  entries->n_fdes);
  dh_libdwarf_free (self->dwarf);
  g_free (self);
}

static Dwarf_Fde
find_entry (DhFrameTable *self, guint64 address, guint64 *out_start)
{
  for (guint i = 0; i < G_N_ELEMENTS (self->entries); i++)
    {
      Entries *entries = &self->entries[i];
      Dwarf_Addr low, high;
      Dwarf_Fde fde;

      if (!entries->is_read &&
          !dh_dwarf_try (self->handle, (i == 0 ? dwarf_get_fde_list_eh : dwarf_get_fde_list), self->handle,
                         &entries->cies, &entries->n_cies, &entries->fdes, &entries->n_fdes))
        entries->fdes = NULL;
      entries->is_read = TRUE;

      if (entries->fdes != NULL && entries->n_fdes > 0 &&
          dh_dwarf_try (self->handle, dwarf_get_fde_at_pc, entries->fdes, address, &fde, &low, &high))
        {
          *out_start = low;
          return fde;
        }
    }
  return NULL;
}

static DhRule
convert_rule (const Dwarf_Regtable_Entry3 *entry, gboolean is_cfa)
{
  if (entry->dw_value_type == DW_EXPR_EXPRESSION || entry->dw_value_type == DW_EXPR_VAL_EXPRESSION)
    return (DhRule){
      .kind = is_cfa || entry->dw_value_type == DW_EXPR_VAL_EXPRESSION ? DH_RULE_EXPRESSION
                                                                       : DH_RULE_SAVED_EXPRESSION,
      .expression = DH_DWARF_RULE_BLOCK (entry),
      .expression_size = MIN (DH_DWARF_RULE_BLOCK_SIZE (entry), G_MAXUINT16),
    };

  if (!is_cfa && entry->dw_value_type == DW_EXPR_OFFSET && entry->dw_offset_relevant)
    return (DhRule){ .kind = DH_RULE_SAVED, .offset = DH_DWARF_RULE_OFFSET (entry) };
  if (entry->dw_regnum < DH_MAX_REGISTERS)
    return (DhRule){ .kind = DH_RULE_REGISTER,
                     .reg = entry->dw_regnum,
                     .offset = is_cfa ? DH_DWARF_RULE_OFFSET (entry) : 0 };
  return (DhRule){ .kind = entry->dw_regnum == DW_FRAME_SAME_VAL ? DH_RULE_SAME : DH_RULE_UNDEFINED };
}

static gboolean
is_signal_frame (Dwarf_Fde fde)
{
  Dwarf_Unsigned size, code_alignment, n_instructions;
  Dwarf_Half return_column, offset_size;
  DhDwarfInstructions instructions;
  Dwarf_Signed data_alignment;
  Dwarf_Small version;
  char *augmentation;
  Dwarf_Cie cie;

  return dwarf_get_cie_of_fde (fde, &cie, NULL) == DW_DLV_OK &&
         dwarf_get_cie_info_b (cie, &size, &version, &augmentation, &code_alignment, &data_alignment,
                               &return_column, &instructions, &n_instructions, &offset_size,
                               NULL) == DW_DLV_OK &&
         augmentation != NULL && strchr (augmentation, 'S') != NULL;
}

gboolean
dh_frame_table_get_rules (DhFrameTable *self, guint64 address, DhFrameRules *out_rules)
{
  Dwarf_Regtable_Entry3 columns[N_COLUMNS];
  Dwarf_Regtable3 row = { .rt3_reg_table_size = N_COLUMNS, .rt3_rules = columns };
  Dwarf_Addr row_address;
  guint64 start;
  Dwarf_Fde fde = find_entry (self, address, &start);

  if (fde == NULL ||
      !dh_dwarf_try (self->handle, dwarf_get_fde_info_for_all_regs3, fde, address, &row, &row_address))
    return FALSE;

  *out_rules = (DhFrameRules){
    .cfa = convert_rule (&row.rt3_cfa_rule, TRUE),
    .return_address = convert_rule (&columns[self->cpu->return_column], FALSE),
    .fp = convert_rule (&columns[self->cpu->fp], FALSE),
    .base = convert_rule (&columns[self->cpu->base], FALSE),
    .is_signal_frame = is_signal_frame (fde),
  };
  return TRUE;
}

gboolean
dh_frame_table_find_function_start (DhFrameTable *self, guint64 address, guint64 *out_start)
{
  return find_entry (self, address, out_start) != NULL;
}
