/* Which IL instruction each stretch of a method's machine code came from. A map is a GArray of DhIlMapping.
 */
#pragma once

#include <glib.h>

#define DH_IL_NO_MAPPING ((guint32) -1)
#define DH_IL_PROLOGUE ((guint32) -2)
#define DH_IL_EPILOGUE ((guint32) -3)

typedef struct
{
  guint32 native_offset;
  guint32 il_offset;
} DhIlMapping;

/* FALSE for code that the compiler ties to no instruction. The prologue counts as the first one. */
gboolean dh_il_map_lookup (const GArray *map, guint32 native_offset, guint32 *out_il_offset);
