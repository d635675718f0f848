#include "symbols/dotnet/dh-metadata.h"

#include <string.h>

#include "base/dh-error.h"

#define N_TABLES 64
#define MAX_COLUMNS 9
#define MAX_ROWS 0xFFFFFF

#define HEAP_WIDE_STRINGS 0x01
#define HEAP_WIDE_GUIDS 0x02
#define HEAP_WIDE_BLOBS 0x04
#define HEAP_EXTRA_DATA 0x40

/* What a column holds, which decides its width (ECMA-335 II.24.2.6). */
enum
{
  U16 = 1,
  U32,
  STRING,
  GUID,
  BLOB,
  TYPE_DEF_OR_REF,
  HAS_CONSTANT,
  HAS_CUSTOM_ATTRIBUTE,
  HAS_FIELD_MARSHAL,
  HAS_DECL_SECURITY,
  MEMBER_REF_PARENT,
  HAS_SEMANTICS,
  METHOD_DEF_OR_REF,
  MEMBER_FORWARDED,
  IMPLEMENTATION,
  CUSTOM_ATTRIBUTE_TYPE,
  RESOLUTION_SCOPE,
  TYPE_OR_METHOD_DEF,
  FIRST_ROW_KIND,
};

#define ROW(table) (FIRST_ROW_KIND + (table))
#define T(table) (G_GUINT64_CONSTANT (1) << (table))

static const struct
{
  guint tag_bits;
  guint64 tables;
} coded_indexes[FIRST_ROW_KIND] = {
  [TYPE_DEF_OR_REF] = { 2, T (0x01) | T (0x02) | T (0x1B) },
  [HAS_CONSTANT] = { 2, T (0x04) | T (0x08) | T (0x17) },
  [HAS_CUSTOM_ATTRIBUTE] = { 5, T (0x00) | T (0x01) | T (0x02) | T (0x04) | T (0x06) | T (0x08) | T (0x09) |
                                    T (0x0A) | T (0x0E) | T (0x11) | T (0x14) | T (0x17) | T (0x1A) |
                                    T (0x1B) | T (0x20) | T (0x23) | T (0x26) | T (0x27) | T (0x28) |
                                    T (0x2A) | T (0x2B) | T (0x2C) },
  [HAS_FIELD_MARSHAL] = { 1, T (0x04) | T (0x08) },
  [HAS_DECL_SECURITY] = { 2, T (0x02) | T (0x06) | T (0x20) },
  [MEMBER_REF_PARENT] = { 3, T (0x01) | T (0x02) | T (0x06) | T (0x1A) | T (0x1B) },
  [HAS_SEMANTICS] = { 1, T (0x14) | T (0x17) },
  [METHOD_DEF_OR_REF] = { 1, T (0x06) | T (0x0A) },
  [MEMBER_FORWARDED] = { 1, T (0x04) | T (0x06) },
  [IMPLEMENTATION] = { 2, T (0x23) | T (0x26) | T (0x27) },
  [CUSTOM_ATTRIBUTE_TYPE] = { 3, T (0x06) | T (0x0A) },
  [RESOLUTION_SCOPE] = { 2, T (0x00) | T (0x01) | T (0x1A) | T (0x23) },
  [TYPE_OR_METHOD_DEF] = { 1, T (0x02) | T (0x06) },
};

/* Tables lie one after the other, so finding one takes the row size of all before it (ECMA-335 II.22). */
static const guint8 schemas[N_TABLES][MAX_COLUMNS] = {
  [0x00] = { U16, STRING, GUID, GUID, GUID },                                /* Module */
  [0x01] = { RESOLUTION_SCOPE, STRING, STRING },                             /* TypeRef */
  [0x02] = { U32, STRING, STRING, TYPE_DEF_OR_REF, ROW (0x04), ROW (0x06) }, /* TypeDef */
  [0x03] = { ROW (0x04) },                                                   /* FieldPtr */
  [0x04] = { U16, STRING, BLOB },                                            /* Field */
  [0x05] = { ROW (0x06) },                                                   /* MethodPtr */
  [0x06] = { U32, U16, U16, STRING, BLOB, ROW (0x08) },                      /* MethodDef */
  [0x07] = { ROW (0x08) },                                                   /* ParamPtr */
  [0x08] = { U16, U16, STRING },                                             /* Param */
  [0x09] = { ROW (0x02), TYPE_DEF_OR_REF },                                  /* InterfaceImpl */
  [0x0A] = { MEMBER_REF_PARENT, STRING, BLOB },                              /* MemberRef */
  [0x0B] = { U16, HAS_CONSTANT, BLOB },                                      /* Constant */
  [0x0C] = { HAS_CUSTOM_ATTRIBUTE, CUSTOM_ATTRIBUTE_TYPE, BLOB },            /* CustomAttribute */
  [0x0D] = { HAS_FIELD_MARSHAL, BLOB },                                      /* FieldMarshal */
  [0x0E] = { U16, HAS_DECL_SECURITY, BLOB },                                 /* DeclSecurity */
  [0x0F] = { U16, U32, ROW (0x02) },                                         /* ClassLayout */
  [0x10] = { U32, ROW (0x04) },                                              /* FieldLayout */
  [0x11] = { BLOB },                                                         /* StandAloneSig */
  [0x12] = { ROW (0x02), ROW (0x14) },                                       /* EventMap */
  [0x13] = { ROW (0x14) },                                                   /* EventPtr */
  [0x14] = { U16, STRING, TYPE_DEF_OR_REF },                                 /* Event */
  [0x15] = { ROW (0x02), ROW (0x17) },                                       /* PropertyMap */
  [0x16] = { ROW (0x17) },                                                   /* PropertyPtr */
  [0x17] = { U16, STRING, BLOB },                                            /* Property */
  [0x18] = { U16, ROW (0x06), HAS_SEMANTICS },                               /* MethodSemantics */
  [0x19] = { ROW (0x02), METHOD_DEF_OR_REF, METHOD_DEF_OR_REF },             /* MethodImpl */
  [0x1A] = { STRING },                                                       /* ModuleRef */
  [0x1B] = { BLOB },                                                         /* TypeSpec */
  [0x1C] = { U16, MEMBER_FORWARDED, STRING, ROW (0x1A) },                    /* ImplMap */
  [0x1D] = { U32, ROW (0x04) },                                              /* FieldRVA */
  [0x1E] = { U32, U32 },                                                     /* EncLog */
  [0x1F] = { U32 },                                                          /* EncMap */
  [0x20] = { U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING },           /* Assembly */
  [0x21] = { U32 },                                                          /* AssemblyProcessor */
  [0x22] = { U32, U32, U32 },                                                /* AssemblyOS */
  [0x23] = { U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB },          /* AssemblyRef */
  [0x24] = { U32, ROW (0x23) },                                              /* AssemblyRefProcessor */
  [0x25] = { U32, U32, U32, ROW (0x23) },                                    /* AssemblyRefOS */
  [0x26] = { U32, STRING, BLOB },                                            /* File */
  [0x27] = { U32, U32, STRING, STRING, IMPLEMENTATION },                     /* ExportedType */
  [0x28] = { U32, U32, STRING, IMPLEMENTATION },                             /* ManifestResource */
  [0x29] = { ROW (0x02), ROW (0x02) },                                       /* NestedClass */
  [0x2A] = { U16, U16, TYPE_OR_METHOD_DEF, STRING },                         /* GenericParam */
  [0x2B] = { METHOD_DEF_OR_REF, BLOB },                                      /* MethodSpec */
  [0x2C] = { ROW (0x2A), TYPE_DEF_OR_REF },                                  /* GenericParamConstraint */
  [0x30] = { BLOB, GUID, BLOB, GUID },                                       /* Document */
  [0x31] = { ROW (0x30), BLOB },                                             /* MethodDebugInformation */
  [0x32] = { ROW (0x06), ROW (0x35), ROW (0x33), ROW (0x34), U32, U32 },     /* LocalScope */
  [0x33] = { U16, U16, STRING },                                             /* LocalVariable */
  [0x34] = { STRING, BLOB },                                                 /* LocalConstant */
  [0x35] = { ROW (0x35), BLOB },                                             /* ImportScope */
  [0x36] = { ROW (0x06), ROW (0x06) },                                       /* StateMachineMethod */
};

typedef struct
{
  DhReader rows;
  guint32 n_rows;
  guint8 row_size;
  guint8 offsets[MAX_COLUMNS];
  guint8 widths[MAX_COLUMNS];
} Table;

struct _DhMetadata
{
  DhReader strings, blobs, pdb;
  Table tables[N_TABLES];
  guint32 n_indexed[N_TABLES]; /* a PDB's indexes also lead into its assembly's tables */
};

static guint
get_width (const DhMetadata *self, guint kind, guint heap_flags)
{
  gboolean wide = kind == U32 || (kind == STRING && (heap_flags & HEAP_WIDE_STRINGS)) ||
                  (kind == GUID && (heap_flags & HEAP_WIDE_GUIDS)) ||
                  (kind == BLOB && (heap_flags & HEAP_WIDE_BLOBS));

  if (kind >= FIRST_ROW_KIND)
    return self->n_indexed[kind - FIRST_ROW_KIND] > G_MAXUINT16 ? 4 : 2;

  for (guint table = 0; table < N_TABLES; table++)
    if (coded_indexes[kind].tables & T (table))
      wide |= self->n_indexed[table] > (guint32) G_MAXUINT16 >> coded_indexes[kind].tag_bits;

  return wide ? 4 : 2;
}

static gboolean
read_tables (DhMetadata *self, DhReader stream)
{
  guint heap_flags;
  guint64 present, referenced;
  DhReader pdb = self->pdb;

  dh_reader_skip (&stream, 6);
  heap_flags = dh_reader_u8 (&stream);
  dh_reader_skip (&stream, 1);
  present = dh_reader_u64 (&stream);
  dh_reader_skip (&stream, 8);
  dh_reader_skip (&pdb, DH_PDB_ID_SIZE + 4);
  referenced = dh_reader_u64 (&pdb);

  for (guint i = 0; i < N_TABLES; i++)
    if (present & T (i))
      self->n_indexed[i] = self->tables[i].n_rows = dh_reader_u32 (&stream);
    else if (referenced & T (i))
      self->n_indexed[i] = dh_reader_u32 (&pdb);
  if (heap_flags & HEAP_EXTRA_DATA)
    dh_reader_skip (&stream, 4);

  for (guint i = 0; i < N_TABLES; i++)
    {
      Table *table = &self->tables[i];

      for (guint column = 0; column < MAX_COLUMNS && schemas[i][column] != 0; column++)
        {
          table->offsets[column] = table->row_size;
          table->widths[column] = get_width (self, schemas[i][column], heap_flags);
          table->row_size += table->widths[column];
        }

      if (table->n_rows > MAX_ROWS)
        return FALSE;
      table->rows = dh_reader_sub (&stream, (gsize) table->n_rows * table->row_size);
    }

  return !stream.failed;
}

/* Reads the stream directory, and returns the stream of tables. */
static DhReader
read_streams (DhMetadata *self, DhReader *root)
{
  DhReader tables = { 0 };

  dh_reader_skip (root, 8);
  dh_reader_skip (root, dh_reader_u32 (root)); /* the runtime's version */
  dh_reader_skip (root, 2);

  for (guint n = dh_reader_u16 (root); n > 0 && !root->failed; n--)
    {
      guint32 offset = dh_reader_u32 (root);
      DhReader stream = dh_reader_slice (root, offset, dh_reader_u32 (root));
      const char *name = dh_reader_string (root);

      dh_reader_align (root, 4);
      root->failed |= stream.failed;
      if (g_strcmp0 (name, "#~") == 0 || g_strcmp0 (name, "#-") == 0)
        tables = stream;
      else if (g_strcmp0 (name, "#Strings") == 0)
        self->strings = stream;
      else if (g_strcmp0 (name, "#Blob") == 0)
        self->blobs = stream;
      else if (g_strcmp0 (name, "#Pdb") == 0)
        self->pdb = stream;
    }

  return tables;
}

DhMetadata *
dh_metadata_new (DhReader root, GError **error)
{
  g_autoptr (DhMetadata) self = g_new0 (DhMetadata, 1);
  const guint8 *magic = dh_reader_take (&root, strlen (DH_METADATA_MAGIC));
  DhReader tables = read_streams (self, &root);

  if (magic == NULL || memcmp (magic, DH_METADATA_MAGIC, strlen (DH_METADATA_MAGIC)) != 0)
    g_set_error_literal (error, DH_ERROR, DH_ERROR_BAD_FILE,
                         "The file has no .NET metadata; choose an assembly or a portable PDB");
  else if (root.failed || !read_tables (self, tables))
    g_set_error_literal (error, DH_ERROR, DH_ERROR_BAD_FILE,
                         "The file's .NET metadata is cut or damaged; build or copy it again");
  else
    return g_steal_pointer (&self);

  return NULL;
}

void
dh_metadata_free (DhMetadata *self)
{
  g_free (self);
}

guint32
dh_metadata_get_n_rows (DhMetadata *self, DhMetadataTable table)
{
  return self->tables[table].n_rows;
}

guint32
dh_metadata_get_cell (DhMetadata *self, DhMetadataTable table, guint32 row, guint column)
{
  const Table *rows = &self->tables[table];
  DhReader cell;

  if (row == 0 || row > rows->n_rows)
    return 0;

  cell = dh_reader_slice (&rows->rows, (gsize) (row - 1) * rows->row_size + rows->offsets[column],
                          rows->widths[column]);
  return cell.len == 4 ? dh_reader_u32 (&cell) : dh_reader_u16 (&cell);
}

guint32
dh_metadata_bisect (DhMetadata *self, DhMetadataTable table, guint column, guint32 value)
{
  guint32 low = 0, high = self->tables[table].n_rows;

  while (low < high)
    {
      guint32 middle = high - (high - low) / 2;

      if (dh_metadata_get_cell (self, table, middle, column) <= value)
        low = middle;
      else
        high = middle - 1;
    }

  return low;
}

const char *
dh_metadata_get_string (DhMetadata *self, guint32 index)
{
  DhReader heap = self->strings;
  const char *text;

  dh_reader_skip (&heap, index);
  text = dh_reader_string (&heap);
  return !heap.failed && g_utf8_validate (text, -1, NULL) ? text : "";
}

DhReader
dh_metadata_get_blob (DhMetadata *self, guint32 index)
{
  DhReader heap = self->blobs;

  dh_reader_skip (&heap, index);
  return dh_reader_sub (&heap, dh_metadata_read_unsigned (&heap));
}

const guint8 *
dh_metadata_get_pdb_id (DhMetadata *self)
{
  return self->pdb.len >= DH_PDB_ID_SIZE ? self->pdb.data : NULL;
}

/* Big-endian, with the length in the top bits of the first byte: 0 for one byte, 10 for two, 110 for four. */
static guint32
read_compressed (DhReader *reader, guint *out_n_bits)
{
  guint32 value = dh_reader_u8 (reader);
  guint n_more = value < 0x80 ? 0 : value < 0xC0 ? 1 : 3;

  *out_n_bits = value < 0x80 ? 7 : value < 0xC0 ? 14 : 29;
  for (guint i = 0; i < n_more; i++)
    value = value << 8 | dh_reader_u8 (reader);
  return value & ((1U << *out_n_bits) - 1);
}

guint32
dh_metadata_read_unsigned (DhReader *reader)
{
  guint n_bits;

  return read_compressed (reader, &n_bits);
}

gint32
dh_metadata_read_signed (DhReader *reader)
{
  guint n_bits;
  guint32 value = read_compressed (reader, &n_bits);

  /* The sign bit is rotated to the bottom. */
  return (gint32) (value >> 1) - (gint32) ((value & 1) << (n_bits - 1));
}
