#include "symbols/dotnet/dh-portable-pdb.h"

#include "symbols/dotnet/dh-pe.h"

#define COLUMN_DOCUMENT_NAME 0
#define COLUMN_METHOD_DOCUMENT 0
#define COLUMN_METHOD_POINTS 1
#define COLUMN_MACHINE_MOVE_NEXT 0
#define COLUMN_MACHINE_KICKOFF 1

#define MAX_PATH_LENGTH 4096
#define MAX_LINE 0x20000000

struct _DhPortablePdb
{
  GBytes *bytes;
  DhMetadata *metadata;
  char **documents; /* by row, each made when first asked for */
};

typedef struct
{
  DhReader blob;
  gboolean started;
  guint64 il_offset;
  gint64 line; /* 0 before the first point that is not hidden */
  guint32 document;
} PointCursor;

static guint
count_documents (DhPortablePdb *self)
{
  return dh_metadata_get_n_rows (self->metadata, DH_METADATA_DOCUMENT);
}

DhPortablePdb *
dh_portable_pdb_new (GBytes *bytes, GError **error)
{
  g_autoptr (DhMetadata) metadata = dh_metadata_new (dh_reader_for_bytes (bytes), error);
  DhPortablePdb *self;

  if (metadata == NULL)
    return NULL;

  if (dh_metadata_get_pdb_id (metadata) == NULL)
    {
      g_set_error_literal (error, DH_ERROR, DH_ERROR_BAD_FILE,
                           "The file has no PDB id; choose a portable PDB");
      return NULL;
    }

  self = g_new0 (DhPortablePdb, 1);
  self->bytes = g_bytes_ref (bytes);
  self->metadata = g_steal_pointer (&metadata);
  self->documents = g_new0 (char *, count_documents (self) + 1);
  return self;
}

DhPortablePdb *
dh_portable_pdb_open (const char *path, GError **error)
{
  g_autoptr (GBytes) mapped = dh_map_regular_file (path, error);
  g_autoptr (DhPortablePdb) checked = mapped != NULL ? dh_portable_pdb_new (mapped, error) : NULL;
  g_autoptr (GBytes) copy = NULL;

  if (checked == NULL)
    return NULL;

  /* A build may write over the file while we record, which would show in a mapping. */
  copy = g_bytes_new (g_bytes_get_data (mapped, NULL), g_bytes_get_size (mapped));
  return dh_portable_pdb_new (copy, error);
}

void
dh_portable_pdb_free (DhPortablePdb *self)
{
  for (guint row = count_documents (self); row > 0; row--)
    g_free (self->documents[row]);
  g_free (self->documents);
  dh_metadata_free (self->metadata);
  g_bytes_unref (self->bytes);
  g_free (self);
}

const guint8 *
dh_portable_pdb_get_id (DhPortablePdb *self)
{
  return dh_metadata_get_pdb_id (self->metadata);
}

/* A name is a separator and a list of parts, each a blob that other names share. */
static char *
read_document_name (DhPortablePdb *self, guint32 row)
{
  DhReader parts = dh_metadata_get_blob (
      self->metadata, dh_metadata_get_cell (self->metadata, DH_METADATA_DOCUMENT, row, COLUMN_DOCUMENT_NAME));
  g_autoptr (GString) name = g_string_new (NULL);
  char separator = dh_reader_u8 (&parts);

  for (guint i = 0; !parts.failed && parts.pos < parts.len && name->len < MAX_PATH_LENGTH; i++)
    {
      DhReader part = dh_metadata_get_blob (self->metadata, dh_metadata_read_unsigned (&parts));

      if (i > 0 && separator != '\0')
        g_string_append_c (name, separator);
      if (part.len > 0)
        g_string_append_len (name, (const char *) part.data, MIN (part.len, MAX_PATH_LENGTH));
    }

  return g_utf8_make_valid (name->str, name->len);
}

static const char *
get_document (DhPortablePdb *self, guint32 row)
{
  if (row == 0 || row > count_documents (self))
    return NULL;

  if (self->documents[row] == NULL)
    self->documents[row] = read_document_name (self, row);
  return self->documents[row];
}

/* Moves to the next sequence point that is not hidden. */
static gboolean
next_visible_point (PointCursor *cursor)
{
  DhReader *blob = &cursor->blob;

  while (!blob->failed && blob->pos < blob->len)
    {
      guint32 il_delta = dh_metadata_read_unsigned (blob);
      guint32 n_lines, n_columns;

      if (il_delta == 0 && cursor->started)
        {
          cursor->document = dh_metadata_read_unsigned (blob);
          continue;
        }

      cursor->started = TRUE;
      cursor->il_offset += il_delta;
      n_lines = dh_metadata_read_unsigned (blob);
      n_columns = dh_metadata_read_unsigned (blob);
      if (n_lines == 0 && n_columns == 0)
        continue;

      cursor->line +=
          cursor->line == 0 ? (gint64) dh_metadata_read_unsigned (blob) : dh_metadata_read_signed (blob);
      dh_metadata_read_unsigned (blob); /* the column */
      return !blob->failed && cursor->line > 0 && cursor->line < MAX_LINE;
    }

  return FALSE;
}

static PointCursor
open_points (DhPortablePdb *self, guint32 method_token)
{
  guint32 row = DH_TOKEN_TABLE (method_token) == DH_METADATA_METHOD_DEF ? DH_TOKEN_ROW (method_token) : 0;
  guint32 points = dh_metadata_get_cell (self->metadata, DH_METADATA_METHOD_DEBUG, row, COLUMN_METHOD_POINTS);
  PointCursor cursor = {
    .blob = dh_metadata_get_blob (self->metadata, points),
    .document = dh_metadata_get_cell (self->metadata, DH_METADATA_METHOD_DEBUG, row, COLUMN_METHOD_DOCUMENT),
  };

  dh_metadata_read_unsigned (&cursor.blob); /* the signature of the locals */
  if (cursor.document == 0)
    cursor.document = dh_metadata_read_unsigned (&cursor.blob);
  return cursor;
}

static gboolean
set_place (DhPortablePdb *self, const PointCursor *point, DhSourcePlace *place)
{
  const char *file = point->line != 0 ? get_document (self, point->document) : NULL;

  place->file = file;
  place->line = file != NULL ? point->line : 0;
  return file != NULL;
}

gboolean
dh_portable_pdb_lookup (DhPortablePdb *self, guint32 method_token, guint32 il_offset, DhSourcePlace *place)
{
  PointCursor cursor = open_points (self, method_token), found = cursor;

  while (next_visible_point (&cursor) && cursor.il_offset <= il_offset)
    found = cursor;

  return set_place (self, &found, place);
}

gboolean
dh_portable_pdb_find_start (DhPortablePdb *self, guint32 method_token, DhSourcePlace *place)
{
  PointCursor cursor = open_points (self, method_token);
  guint32 row = cursor.blob.len == 0 ? dh_metadata_get_n_rows (self->metadata, DH_METADATA_STATE_MACHINE) : 0;

  while (row > 0 && dh_metadata_get_cell (self->metadata, DH_METADATA_STATE_MACHINE, row,
                                          COLUMN_MACHINE_KICKOFF) != DH_TOKEN_ROW (method_token))
    row--;
  if (row > 0)
    cursor = open_points (self, DH_TOKEN (DH_METADATA_METHOD_DEF,
                                          dh_metadata_get_cell (self->metadata, DH_METADATA_STATE_MACHINE,
                                                                row, COLUMN_MACHINE_MOVE_NEXT)));

  return next_visible_point (&cursor) && set_place (self, &cursor, place);
}
