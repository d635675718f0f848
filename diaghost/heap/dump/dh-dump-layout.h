/* What the dump reader's process tells the host: enough about types and roots that the host can read every
 * object from the core file by itself. The host trusts none of it. */
#pragma once

#include <glib.h>

/* name, kind, the type's method table or 0, offset after the object's header */
#define DH_DUMP_FIELD "(sytu)"

/* method table, name, module, parent, base size, component size, has references, the kind and the method
 * table of an array's elements, its rank, the loader object of a collectible type, its own instance fields */
#define DH_DUMP_TYPE "(tsstuubytuta" DH_DUMP_FIELD ")"

/* the owner's method table, name, kind, the type's method table, address, thread id or 0 */
#define DH_DUMP_STATIC "(tsyttu)"

/* start, end, whether it is frozen: objects lie there back to back, live or free. In order of address. */
#define DH_DUMP_RANGE "(ttb)"

/* DhHeapKind, name, object */
#define DH_DUMP_ROOT "(yst)"

/* key, value */
#define DH_DUMP_DEPENDENT "(tt)"

/* After those, the method table of free space, and notes on what could not be read. */
#define DH_DUMP_LAYOUT                                                                                       \
  "(a" DH_DUMP_TYPE "a" DH_DUMP_STATIC "a" DH_DUMP_RANGE "a" DH_DUMP_ROOT "a" DH_DUMP_DEPENDENT "tas)"

/* The element types of ECMA-335 that fields and arrays have. Any other kind is a reference. */
typedef enum
{
  DH_KIND_BOOLEAN = 0x02,
  DH_KIND_CHAR,
  DH_KIND_I1,
  DH_KIND_U1,
  DH_KIND_I2,
  DH_KIND_U2,
  DH_KIND_I4,
  DH_KIND_U4,
  DH_KIND_I8,
  DH_KIND_U8,
  DH_KIND_R4,
  DH_KIND_R8,
  DH_KIND_POINTER = 0x0f,
  DH_KIND_STRUCT = 0x11,
  DH_KIND_CLASS = 0x12,
  DH_KIND_NATIVE_INT = 0x18,
  DH_KIND_NATIVE_UINT = 0x19,
  DH_KIND_FUNCTION_POINTER = 0x1b,
} DhValueKind;

/* An object starts with its method table, and an array or a string goes on with a 32-bit length. The size
 * includes the 8 bytes before the object. */
#define DH_OBJECT_HEADER_SIZE 8
#define DH_MIN_OBJECT_SIZE 24

static inline gboolean
dh_value_kind_is_primitive (guint kind)
{
  return (kind >= DH_KIND_BOOLEAN && kind <= DH_KIND_R8) || kind == DH_KIND_POINTER ||
         kind == DH_KIND_NATIVE_INT || kind == DH_KIND_NATIVE_UINT || kind == DH_KIND_FUNCTION_POINTER;
}

/* The collector marks objects in the low bits. */
static inline guint64
dh_object_method_table (const guint8 *object)
{
  guint64 word;

  memcpy (&word, object, sizeof word);
  return GUINT64_FROM_LE (word) & ~(guint64) 7;
}

static inline guint32
dh_object_length (const guint8 *object)
{
  guint32 length;

  memcpy (&length, object + DH_OBJECT_HEADER_SIZE, sizeof length);
  return GUINT32_FROM_LE (length);
}

static inline guint64
dh_object_size (const guint8 *object, guint32 base_size, guint16 component_size)
{
  return MAX (DH_MIN_OBJECT_SIZE, base_size + (guint64) component_size * dh_object_length (object));
}

/* Free space looks like an array of bytes. */
static inline guint64
dh_free_space_size (const guint8 *object)
{
  return dh_object_size (object, DH_MIN_OBJECT_SIZE, 1);
}

static inline guint64
dh_object_stride (guint64 size)
{
  return (size + 7) & ~(guint64) 7;
}

/* Asks the runtime's data access library, so call it only in a process that may crash. */
GVariant *dh_dump_layout_read (const char *path, GError **error);
