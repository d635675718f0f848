/* Names for the bare addresses that some profilers leave in their files, from the binaries on this machine.
 */
#pragma once

#include "diaghost/import/dh-format.h"

typedef struct _DhAddressNames DhAddressNames;

typedef enum
{
  DH_ADDRESS_FILE_OFFSET,
  DH_ADDRESS_RELATIVE, /* to the virtual address of the file's first byte */
} DhAddressKind;

DhAddressNames *dh_address_names_new (DhImport *import);

/* Frees it. */
void dh_address_names_finish (DhAddressNames *self);

/* `build_id` may be "". Where no name is found, the frame is named after its address. */
guint32 dh_address_names_frame (DhAddressNames *self, const char *path, const char *build_id,
                                DhAddressKind kind, guint64 address);
