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

/* Has the frames so far named on other threads. */
void dh_address_names_start (DhAddressNames *self);

/* Waits for every name, and frees it. */
void dh_address_names_finish (DhAddressNames *self);

/* A binary that the file names. It lives as long as the names. `build_id` may be "". */
typedef struct _DhAddressModule DhAddressModule;

DhAddressModule *dh_address_names_get_module (DhAddressNames *self, const char *path, const char *build_id);

/* Where no name is found, the frame is named after its address. */
guint32 dh_address_names_frame (DhAddressNames *self, DhAddressModule *module, DhAddressKind kind,
                                guint64 address);
