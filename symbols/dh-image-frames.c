/* An image's unwind rules. */
#include "symbols/dh-image-private.h"

/* The code after an entry point may lack tables, as the loader's does. */
#define ENTRY_CODE_SIZE 80

#define N_RECENT_RULES 4096

/* An empty entry is right too: there is no code at offset 0. */
typedef struct _DhRecentRules
{
  guint64 offset;
  gpointer rules;
} RecentRules;

static GMutexLocker *
lock_frames (DhImage *self)
{
  GMutexLocker *locker = g_mutex_locker_new (&self->frames_lock);

  dh_image_open_files (self);
  if (!self->frames_are_read && self->file != NULL)
    self->frames = dh_frame_table_new (self->file);
  if (!self->frames_are_read && self->debug_file != NULL &&
      dh_elf_file_find_section (self->debug_file, ".debug_frame") != NULL)
    self->debug_frames = dh_frame_table_new (self->debug_file);
  self->frames_are_read = TRUE;
  return locker;
}

gboolean
dh_image_find_function_start (DhImage *self, guint64 address, guint64 *out_start)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = lock_frames (self);

  return self->frames != NULL && dh_frame_table_find_function_start (self->frames, address, out_start);
}

static gboolean
is_in_plt (DhElfFile *file, guint64 address)
{
  for (guint i = 0; i < file->sections->len; i++)
    {
      const DhElfSection *section = &g_array_index (file->sections, DhElfSection, i);

      if (address - section->header.sh_addr < section->header.sh_size && dh_elf_section_is_plt (section))
        return TRUE;
    }
  return FALSE;
}

static gboolean
find_frameless_depth (DhElfFile *file, guint64 offset, guint64 address, guint *out_depth)
{
  const DhCpu *cpu = file->cpu;
  guint8 code[DH_CODE_WINDOW];
  guint within = address % sizeof code;

  if (!is_in_plt (file, address))
    return cpu->is_frameless != NULL && dh_elf_file_read (file, offset, code, sizeof code) &&
           cpu->is_frameless (code, out_depth);

  if (cpu->find_plt_depth != NULL && dh_elf_file_read (file, offset - within, code, sizeof code))
    *out_depth = cpu->find_plt_depth (code, within);
  return TRUE;
}

/* Where there are no tables, a frame pointer would skip the caller of code that has not set one up. */
static gboolean
guess_rules (DhElfFile *file, guint64 offset, guint64 address, DhFrameRules *rules)
{
  const DhCpu *cpu = file->cpu;
  guint pushed = 0;

  if (file->header.e_entry != 0 && address - file->header.e_entry < ENTRY_CODE_SIZE)
    {
      rules->return_address.kind = DH_RULE_UNDEFINED;
      return TRUE;
    }

  if (cpu == NULL || !find_frameless_depth (file, offset, address, &pushed))
    return FALSE;

  rules->is_guess = TRUE;
  rules->cfa = (DhRule){ .kind = DH_RULE_REGISTER, .reg = cpu->sp };
  if (!cpu->has_link_register)
    {
      rules->cfa.offset = pushed + cpu->word_size;
      rules->return_address = (DhRule){ .kind = DH_RULE_SAVED, .offset = -cpu->word_size };
    }
  return TRUE;
}

static DhFrameRules *
read_rules (DhImage *self, guint64 offset)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = lock_frames (self);
  DhFrameRules rules = { 0 };
  guint64 address;

  if (dh_image_offset_to_address (self, offset, &address) &&
      ((self->go != NULL && dh_go_table_get_rules (self->go, address, &rules)) ||
       (self->frames != NULL && dh_frame_table_get_rules (self->frames, address, &rules)) ||
       (self->debug_frames != NULL && dh_frame_table_get_rules (self->debug_frames, address, &rules)) ||
       (self->file != NULL && guess_rules (self->file, offset, address, &rules))))
    return g_memdup2 (&rules, sizeof rules);
  return NULL;
}

const DhFrameRules *
dh_image_get_frame_rules (DhImage *self, guint64 offset)
{
  RecentRules *recent;

  if (G_UNLIKELY (self->recent_rules == NULL))
    self->recent_rules = g_new0 (RecentRules, N_RECENT_RULES);

  recent = &self->recent_rules[(offset ^ offset >> 12) % N_RECENT_RULES];
  if (G_UNLIKELY (recent->offset != offset))
    {
      recent->offset = offset;
      if (!g_hash_table_lookup_extended (self->rules, GSIZE_TO_POINTER (offset), NULL, &recent->rules))
        g_hash_table_insert (self->rules, GSIZE_TO_POINTER (offset),
                             recent->rules = read_rules (self, offset));
    }
  return recent->rules;
}
