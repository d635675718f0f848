/* The container of a Windows PDB: numbered streams, each scattered over blocks of the file. */
#pragma once

#include "base/dh-slice.h"

typedef struct _DhMsf DhMsf;

gboolean dh_msf_sniff (GBytes *bytes);
DhMsf *dh_msf_new (GBytes *bytes, GError **error);
void dh_msf_free (DhMsf *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhMsf, dh_msf_free)

/* The stream in one piece, which lives as long as `self`. It is empty if it is absent or damaged. */
DhReader dh_msf_read (DhMsf *self, guint32 stream);
