/* Undoes a file's compression (gzip) and a text encoding that a byte order mark names (UTF-16). */
#pragma once

#include "base/dh-progress.h"

typedef struct
{
  int fd;
  guint64 size;
  gboolean was_cut; /* a compressed stream broke off */
} DhUnpacked;

/* The content of the file or pipe `fd`, in a file that can seek: `fd` itself, or else a nameless temporary
 * one. The caller closes that, also after a failure. */
gboolean dh_unpack (int fd, const DhProgress *progress, DhUnpacked *out_content, GError **error);
