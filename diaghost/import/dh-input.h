/* A trace file's bytes, through a window that moves, so that memory does not grow with the file.
 * It is never mapped: a file that is cut while it is open must be an error, not a signal.
 *
 * Compression (gzip) and a text encoding that a byte order mark names (UTF-8, UTF-16) are already undone. */
#pragma once

#include "base/dh-progress.h"
#include "base/dh-reader.h"

#define DH_INPUT_MAX_READ ((gsize) 1 << 30)
#define DH_INPUT_MAX_LINE ((gsize) 64 << 20)

typedef struct _DhInput DhInput;

/* `progress` may be NULL. Moving the window reports to it, and fails once it is cancelled, or once what
 * has been read into memory leaves too little. */
DhInput *dh_input_open (const char *path, const DhProgress *progress, GError **error);
void dh_input_free (DhInput *self);

guint64 dh_input_get_size (const DhInput *self);

/* Whether its compressed stream broke off, so that the content is only a start. */
gboolean dh_input_was_cut (const DhInput *self);

/* Fails if the file has been written to, other than at its end, so that what was read may be of two files. */
gboolean dh_input_check_unchanged (const DhInput *self, GError **error);

guint64 dh_input_tell (const DhInput *self);
void dh_input_seek (DhInput *self, guint64 offset);

/* What these three hand out stays valid until the next of them is called. */

/* A reader over exactly the next `size` bytes; DH_ERROR_TRUNCATED, with nothing consumed, when fewer remain.
 */
gboolean dh_input_read (DhInput *self, guint64 size, DhReader *out_reader, GError **error);

/* The next piece, of a size that suits streaming parsers. It is empty at the end. */
gboolean dh_input_read_some (DhInput *self, DhReader *out_reader, GError **error);

/* The next line without its LF, CRLF or CR, NUL-terminated and free to edit. NULL with no error at the end.
 */
char *dh_input_read_line (DhInput *self, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhInput, dh_input_free)
