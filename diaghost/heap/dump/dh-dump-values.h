/* What the objects of a dump hold, as text. */
#pragma once

#include "diaghost/heap/dump/dh-dump.h"

/* Longer strings end in an ellipsis. */
#define DH_DUMP_MAX_TEXT 1000

typedef struct
{
  char *name;       /* "Id", "Corner.X" within a struct, "[3]" or "[1,2]" in an array */
  const char *type; /* of the object referred to, else as declared */
  char *value;      /* a primitive, a string, a boxed primitive, "null", or NULL for any other object */
  guint64 address;  /* where it is stored */
  guint64 object;   /* what a reference refers to, else 0 */
} DhDumpMember;

/* The text of a string or a boxed primitive, else NULL. */
char *dh_dump_dup_value (const DhDump *self, const DhDumpObject *object, guint32 max_length);

/* An array of DhDumpMember: some of an object's fields, or of an array's elements. A struct is listed as its
 * fields, so an element may be several members. out_count gets the number of fields or elements. */
GArray *dh_dump_list_members (const DhDump *self, const DhDumpObject *object, guint64 offset, guint64 limit,
                              guint64 *out_count);

/* The same for a static. */
GArray *dh_dump_list_static (const DhDump *self, const DhDumpStatic *item);

/* The offset of object's next reference to target after the offset `after`, or 0. Begin with 0. */
guint64 dh_dump_find_reference (const DhDumpObject *object, guint64 target, guint64 after);

/* The name of the field or element at an offset in object, or NULL. */
char *dh_dump_dup_member_name (const DhDump *self, const DhDumpObject *object, guint64 offset);

/* The bytes of an array's elements or a string's characters. */
const guint8 *dh_dump_get_elements (const DhDumpObject *object, guint64 *out_n_bytes);
