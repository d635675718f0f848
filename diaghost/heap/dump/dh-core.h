/* An ELF core file of an x86-64 process: its memory and its threads' registers. Only the file itself is read,
 * never the files that it names. */
#pragma once

#include <glib.h>

typedef struct _DhCore DhCore;

/* The size of the kernel's user_regs_struct, in registers. */
#define DH_CORE_N_REGISTERS 27

gboolean dh_core_sniff (const guint8 *data, gsize len);

DhCore *dh_core_open (const char *path, GError **error);
void dh_core_free (DhCore *self);

gsize dh_core_get_file_size (const DhCore *self);

gboolean dh_core_check_unchanged (const DhCore *self, GError **error);

/* Gives back the memory that reading so far has taken. It is read again when needed. */
void dh_core_release_pages (const DhCore *self);

/* Where the first mapped file of this name starts, or 0. out_path gets the path that the process knew. */
guint64 dh_core_find_file (const DhCore *self, const char *name, const char **out_path);

gboolean dh_core_get_registers (const DhCore *self, guint32 thread_id,
                                guint64 out_registers[DH_CORE_N_REGISTERS]);

/* The bytes at address, or NULL unless the file has all n_bytes of them. They may be unaligned. */
const guint8 *dh_core_peek (const DhCore *self, guint64 address, guint64 n_bytes);

/* Copies as much as the file has, and returns how much that was. */
gsize dh_core_read (const DhCore *self, guint64 address, guint8 *buffer, gsize n_bytes);

/* A little-endian number of up to 8 bytes; 0 where the file has no memory. */
guint64 dh_core_get_number (const DhCore *self, guint64 address, gsize n_bytes);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhCore, dh_core_free)
