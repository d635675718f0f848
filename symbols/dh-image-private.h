/* What the files that implement DhImage share. */
#pragma once

#include <string.h>

#include "symbols/dh-dwarf.h"
#include "symbols/dh-elf-symbols.h"
#include "symbols/dh-frame-table.h"
#include "symbols/dh-go-table.h"
#include "symbols/dh-image.h"
#include "symbols/windows/dh-windows-pdb.h"

struct _DhImage
{
  char *path, *local_path, *root, *handle, *build_id;
  guint64 inode;
  gint64 ran_before_s;
  guint generation;
  gboolean is_live, is_from_elsewhere;

  /* Set by dh_image_open_files (). */
  gsize files_are_open;
  DhElfFile *file, *debug_file, *shared_debug_file;
  DhImageState file_state; /* why there is no file */
  DhGoTable *go;
  DhWindowsPdb *pdb;

  /* Each half has its own lock, so that reading DWARF never holds up unwinding. */
  GMutex names_lock;
  DhElfSymbols *symbols;
  DhDwarf *dwarf;

  GMutex frames_lock;
  gboolean frames_are_read;
  DhFrameTable *frames, *debug_frames;
  GHashTable *rules;                   /* offset to DhFrameRules, or to NULL */
  struct _DhRecentRules *recent_rules; /* in front of that, as it is asked for every frame of every sample */
};

/* Finds and opens the files, the first time that any thread calls it. */
void dh_image_open_files (DhImage *self);

/* The file with the DWARF, if any has it. */
static inline DhElfFile *
dh_image_get_dwarf_file (DhImage *self)
{
  return self->debug_file != NULL && dh_elf_file_find_section (self->debug_file, ".debug_info") != NULL
             ? self->debug_file
         : self->file != NULL && dh_elf_file_find_section (self->file, ".debug_info") != NULL ? self->file
                                                                                              : NULL;
}

static inline gboolean
dh_image_is_pe (DhImage *self)
{
  return self->build_id != NULL && strchr (self->build_id, '/') != NULL;
}
