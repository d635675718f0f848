/* One open ELF file: its headers, and its sections on demand.
 * The file is read, never mapped, so one that is overwritten while open cannot crash us. */
#pragma once

#include <gelf.h>
#include <glib.h>
#include <sys/stat.h>

#include "symbols/dh-cpu.h"

typedef struct
{
  const char *name; /* ".zdebug_x" is listed as ".debug_x" */
  GElf_Shdr header;
  guint64 size; /* once decompressed; 0 if the file does not hold it */
  guint compression;
  guint compression_header_size;
} DhElfSection;

/* Nothing here changes after opening. Only `elf` is not safe to share among threads. */
typedef struct
{
  Elf *elf;
  GElf_Ehdr header;
  const DhCpu *cpu; /* NULL if unknown */
  GArray *sections; /* DhElfSection, by index */
  GArray *segments; /* GElf_Phdr, the loaded ones */
  char *path;
  char *build_id; /* NULL if none */
  guint64 size;
  struct stat status; /* as it was opened */
  int fd;
  const guint8 *memory;
} DhElfFile;

/* Fails with G_FILE_ERROR, or with DH_ERROR if the file is not ELF. */
DhElfFile *dh_elf_file_open (const char *path, GError **error);
DhElfFile *dh_elf_file_open_own_vdso (void);
void dh_elf_file_free (DhElfFile *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhElfFile, dh_elf_file_free)

/* NULL unless the file holds the section's contents. */
const DhElfSection *dh_elf_file_find_section (DhElfFile *self, const char *name);

/* The decompressed contents with a NUL after them, or NULL. */
GBytes *dh_elf_file_read_section (DhElfFile *self, const DhElfSection *section);
GBytes *dh_elf_file_read_named (DhElfFile *self, const char *name);

gboolean dh_elf_file_read (DhElfFile *self, guint64 offset, void *buffer, gsize size);

/* TRUE if it has been written to since it was opened, as `cp` over it does. */
gboolean dh_elf_file_has_changed (DhElfFile *self);

char *dh_build_id_to_string (const guint8 *bytes, gsize size);

/* Old versions of perf pad an id with zeros, and the kernel keeps no more than 20 bytes. */
gboolean dh_build_id_matches (const char *actual, const char *wanted);
