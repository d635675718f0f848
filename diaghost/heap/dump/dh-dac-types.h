/* The types of a dump, with their fields and statics, as the data access library describes them. */
#pragma once

#include "diaghost/heap/dump/dh-dac.h"

typedef struct _DhDacTypes DhDacTypes;

/* threads holds the addresses of the runtime's threads. */
DhDacTypes *dh_dac_types_new (DhDac *dac, const DhCore *core, GArray *threads);
void dh_dac_types_free (DhDacTypes *self);

/* Notes the type of an object. NULL if method_table is none. */
const DhDacType *dh_dac_types_add (DhDacTypes *self, guint64 method_table, guint64 object);

/* Adds the types that only have statics, and those of fields. Then appends the array of DH_DUMP_TYPE and
 * that of DH_DUMP_STATIC to layout. */
void dh_dac_types_write (DhDacTypes *self, GVariantBuilder *layout);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhDacTypes, dh_dac_types_free)
