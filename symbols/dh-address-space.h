/* The code that one process has mapped, over time. A mapping that is replaced is remembered, so an
 * address resolves to what was there when it was sampled. Times are the caller's, in any one clock.
 * Only one thread may use an address space at a time. */
#pragma once

#include "symbols/dh-image.h"

typedef struct _DhAddressSpace DhAddressSpace;

typedef struct
{
  guint64 start, end;
  guint64 offset; /* of `start` in the file */
  gint64 since_ns, until_ns;
  DhImage *image; /* NULL for anonymous memory, as a JIT compiler uses */
} DhMapping;

DhAddressSpace *dh_address_space_new (DhImageSet *images);
DhAddressSpace *dh_address_space_fork (DhAddressSpace *parent);
void dh_address_space_free (DhAddressSpace *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhAddressSpace, dh_address_space_free)

/* Adds executable memory in place of whatever it overlaps. Paths such as "//anon", "" and "/memfd:x" mean
 * anonymous memory, and " (deleted)" is understood. */
void dh_address_space_map (DhAddressSpace *self, gint64 time_ns, guint64 start, guint64 length,
                           guint64 offset, const DhImageSource *source);

/* Adds the executable lines of text in the format of /proc/PID/maps; those already known change nothing.
 * `proc_dir` is "/proc/PID", through which the files are opened, or NULL. */
void dh_address_space_map_listing (DhAddressSpace *self, gint64 time_ns, const char *maps,
                                   const char *proc_dir);

/* Ends every mapping. */
void dh_address_space_exec (DhAddressSpace *self, gint64 time_ns);

/* NULL if nothing is mapped there. The result lasts until the next change. */
const DhMapping *dh_address_space_find (DhAddressSpace *self, guint64 address, gint64 time_ns);

/* Two equal results, from any spaces, mean that every address resolves alike. 0 is equal to nothing. */
guint64 dh_address_space_get_version (DhAddressSpace *self, gint64 time_ns);
