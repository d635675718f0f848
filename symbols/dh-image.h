/* A DhImage is one build of one executable file, however many processes map it. It knows how to name and
 * unwind its addresses, and reads each table the first time that it is needed.
 *
 * A PE module is an image too, named from its Windows PDB. Its build id is that PDB's key (see
 * dh-windows-pdb.h), and its offsets and addresses are both RVAs.
 *
 * An image always exists, even if its file does not: it then says why it has no names. One thread may
 * unwind while others look up names. Images belong to their DhImageSet. */
#pragma once

#include "symbols/dh-frame-rules.h"
#include "symbols/dh-place.h"

typedef struct _DhImage DhImage;
typedef struct _DhImageSet DhImageSet;

/* Why an image gives less than names and lines. */
typedef enum
{
  DH_IMAGE_COMPLETE,
  DH_IMAGE_NO_LINES,    /* names only: built without -g, or the debug file is not installed */
  DH_IMAGE_STRIPPED,    /* exported names only */
  DH_IMAGE_OTHER_BUILD, /* the file has been replaced since it ran */
  DH_IMAGE_MISSING,     /* the file is gone or cannot be read */
  DH_IMAGE_NOT_ELF,
} DhImageState;

/* How to find a mapped file. All but `path` are optional. */
typedef struct
{
  const char *path;     /* as the process saw it, such as "/usr/lib/libc.so.6" or "[vdso]" */
  const char *build_id; /* in lower-case hex; a file with another is never used */
  guint64 inode;        /* tells builds apart when there is no build id */
  const char *root;     /* the process's root folder, such as "/proc/7/root" */
  const char *handle;   /* a path that leads to the very file, such as "/proc/7/map_files/1000-2000" */
  /* Without a build id, a file is also refused if it was written since, or if the process ran elsewhere. */
  gint64 ran_before_s; /* since the epoch */
  gboolean is_from_elsewhere;
} DhImageSource;

DhImageSet *dh_image_set_new (void);
void dh_image_set_free (DhImageSet *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhImageSet, dh_image_set_free)

/* For files that running processes of this machine map: "[vdso]" is then this kernel's own. */
void dh_image_set_set_live (DhImageSet *self, gboolean live);

/* A live set opens the file now, so that it may be deleted later. Never returns NULL. */
DhImage *dh_image_set_get (DhImageSet *self, const DhImageSource *source);

/* An image of just the file at `path`, which may be a separate debug file. */
DhImage *dh_image_set_open (DhImageSet *self, const char *path, GError **error);

const char *dh_image_get_path (DhImage *self);
const char *dh_image_get_build_id (DhImage *self); /* NULL if it has none */
gboolean dh_image_is_elf (DhImage *self);          /* FALSE only if the file is known to be something else */

/* The same for one offset: a single-file .NET program carries its assemblies after its last segment. */
gboolean dh_image_is_elf_at (DhImage *self, guint64 offset);

/* Counts, from 0, the different files without a build id that the set has met under this path. */
guint dh_image_get_generation (DhImage *self);

/* Adds the paths, allocated, of the files that it was read from, and of those that would improve it. */
void dh_image_list_files (DhImage *self, GPtrArray *paths);

/* These two read the symbol tables. The sentence gives the cause and the remedy; it is NULL if complete. */
DhImageState dh_image_get_state (DhImage *self);
char *dh_image_explain (DhImage *self);

/* From an offset in the file to the virtual address that its tables use, and back. */
gboolean dh_image_offset_to_address (DhImage *self, guint64 offset, guint64 *out_address);
gboolean dh_image_address_to_offset (DhImage *self, guint64 address, guint64 *out_offset);

/* Appends the DhSourcePlaces of a virtual address, the innermost first, and returns how many. */
guint dh_image_lookup (DhImage *self, guint64 address, GArray *places);

/* The unwind rules at an offset in the file, cached; NULL if there are none. For one thread only. */
const DhFrameRules *dh_image_get_frame_rules (DhImage *self, guint64 offset);

/* Reads bytes of the file, such as code. */
gboolean dh_image_read (DhImage *self, guint64 offset, void *buffer, gsize size);

/* Where the function around an address starts, by the unwind tables: they outlive stripping. */
gboolean dh_image_find_function_start (DhImage *self, guint64 address, guint64 *out_start);
