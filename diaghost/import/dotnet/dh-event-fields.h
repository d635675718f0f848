/* The layout of an event's payload: a tree of named, typed fields, packed without padding. */
#pragma once

#include "base/dh-reader.h"

/* Up to DH_FIELD_BOOLEAN8 these are the stream's own type codes. */
typedef enum
{
  DH_FIELD_OBJECT = 1,
  DH_FIELD_BOOLEAN32 = 3,
  DH_FIELD_UTF16_UNIT = 4,
  DH_FIELD_INT8 = 5,
  DH_FIELD_UINT8 = 6,
  DH_FIELD_INT16 = 7,
  DH_FIELD_UINT16 = 8,
  DH_FIELD_INT32 = 9,
  DH_FIELD_UINT32 = 10,
  DH_FIELD_INT64 = 11,
  DH_FIELD_UINT64 = 12,
  DH_FIELD_FLOAT = 13,
  DH_FIELD_DOUBLE = 14,
  DH_FIELD_DECIMAL = 15,
  DH_FIELD_FILE_TIME = 16,
  DH_FIELD_GUID = 17,
  DH_FIELD_STRING = 18,
  DH_FIELD_ARRAY = 19,
  DH_FIELD_VARINT = 20,
  DH_FIELD_VARUINT = 21,
  DH_FIELD_FIXED_ARRAY = 22,
  DH_FIELD_UTF8_UNIT = 23,
  DH_FIELD_RELATIVE_ARRAY = 24,
  DH_FIELD_ABSOLUTE_ARRAY = 25,
  DH_FIELD_BOOLEAN8 = 26,

  DH_FIELD_POINTER,
  DH_FIELD_SIZE, /* as wide as a pointer */
  DH_FIELD_HEX32,
  DH_FIELD_HEX64,
  DH_FIELD_COUNTED_ARRAY, /* as long as the last field whose name ends in "Count" says */
  DH_FIELD_SYSTEM_TIME,   /* what version 6 means by the code of DH_FIELD_FILE_TIME */
} DhFieldType;

typedef struct _DhEventFields DhEventFields;

struct _DhEventFields
{
  char *name;
  DhFieldType type;
  guint16 length;           /* of a fixed array */
  gboolean is_count;        /* gives the length of counted arrays after it */
  const char *const *words; /* what the values from 0 up stand for, ending with NULL; or NULL */
  GPtrArray *members;       /* an object's fields, or an array's one element type; else NULL */
};

/* How metadata encodes fields. */
typedef enum
{
  DH_FIELDS_V4,
  DH_FIELDS_V5_TAG,
  DH_FIELDS_V6,
} DhFieldsEncoding;

/* Both give an object. Fields that cannot be understood give an empty one. */
DhEventFields *dh_event_fields_read (DhReader *reader, DhFieldsEncoding encoding);
DhEventFields *dh_event_fields_new (const char *name, DhFieldType type);

void dh_event_fields_free (DhEventFields *self);

/* A string as metadata has it before version 6, as valid UTF-8. */
char *dh_nettrace_read_utf16 (DhReader *reader);
void dh_nettrace_skip_strings (DhReader *reader, guint n_strings); /* of version 6 */

/* Eight 16-bit numbers, from the year to the millisecond, in UTC. NULL when they make no date. */
GDateTime *dh_nettrace_read_system_time (DhReader *reader);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhEventFields, dh_event_fields_free)
