#include "symbols/windows/dh-codeview.h"

#define STRINGS_HEADER_SIZE 12
#define FIRST_NUMERIC_LEAF 0x8000

enum
{
  STREAM_TYPES = 2,
  STREAM_IDS = 4,
};

enum
{
  LF_CLASS = 0x1504,
  LF_STRUCTURE = 0x1505,
  LF_UNION = 0x1506,
  LF_INTERFACE = 0x1519,
  LF_FUNC_ID = 0x1601,
  LF_MFUNC_ID = 0x1602,
  LF_STRING_ID = 0x1605,
  LF_CLASS2 = 0x1608,
  LF_STRUCTURE2 = 0x1609,
};

/* Records that are numbered by their order. */
typedef struct
{
  guint32 stream;
  DhReader records;
  guint32 first;
  GArray *offsets; /* NULL until needed */
} Table;

struct _DhCodeviewNames
{
  DhMsf *msf;
  DhReader strings;
  Table types, ids;
  GStringChunk *kept;
};

DhCodeviewNames *
dh_codeview_names_new (DhMsf *msf, DhReader strings)
{
  DhCodeviewNames *self = g_new (DhCodeviewNames, 1);

  *self = (DhCodeviewNames){ msf, strings, { STREAM_TYPES }, { STREAM_IDS }, g_string_chunk_new (4096) };
  return self;
}

void
dh_codeview_names_free (DhCodeviewNames *self)
{
  g_clear_pointer (&self->types.offsets, g_array_unref);
  g_clear_pointer (&self->ids.offsets, g_array_unref);
  g_string_chunk_free (self->kept);
  g_free (self);
}

const char *
dh_codeview_names_keep (DhCodeviewNames *self, const char *text)
{
  g_autofree char *valid = g_utf8_make_valid (text, -1);

  return valid[0] != '\0' ? g_string_chunk_insert_const (self->kept, valid) : NULL;
}

const char *
dh_codeview_names_get_string (DhCodeviewNames *self, guint32 offset)
{
  DhReader reader = self->strings;

  dh_reader_seek (&reader, (guint64) STRINGS_HEADER_SIZE + offset);
  return dh_codeview_names_keep (self, dh_reader_string (&reader));
}

static void
index_table (DhCodeviewNames *self, Table *table)
{
  DhReader reader = table->records = dh_msf_read (self->msf, table->stream), body;
  guint32 header_size;

  dh_reader_skip (&reader, 4); /* the version */
  header_size = dh_reader_u32 (&reader);
  table->first = dh_reader_u32 (&reader);
  table->offsets = g_array_new (FALSE, FALSE, sizeof (guint32));
  dh_reader_seek (&reader, header_size);
  for (guint32 offset = reader.pos; dh_codeview_next (&reader, &body) != 0; offset = reader.pos)
    g_array_append_val (table->offsets, offset);
}

static guint16
find_record (DhCodeviewNames *self, Table *table, guint32 number, DhReader *out_body)
{
  DhReader reader;

  if (table->offsets == NULL)
    index_table (self, table);
  if (number - table->first >= table->offsets->len)
    return 0;

  reader = table->records;
  dh_reader_seek (&reader, g_array_index (table->offsets, guint32, number - table->first));
  return dh_codeview_next (&reader, out_body);
}

/* A small number is itself; otherwise it says how large the number after it is. */
static void
skip_number (DhReader *body)
{
  static const guint8 sizes[] = { 1, 2, 2, 4, 4, 4, 8, 10, 16, 8, 8 };
  guint leaf = dh_reader_u16 (body) - FIRST_NUMERIC_LEAF;

  dh_reader_skip (body, leaf < G_N_ELEMENTS (sizes) ? sizes[leaf] : 0);
}

static const char *
read_class_name (DhCodeviewNames *self, guint32 type)
{
  DhReader body;
  guint16 kind = find_record (self, &self->types, type, &body);

  if (kind == LF_CLASS || kind == LF_STRUCTURE || kind == LF_INTERFACE)
    dh_reader_skip (&body, 16);
  else if (kind == LF_CLASS2 || kind == LF_STRUCTURE2)
    dh_reader_skip (&body, 18);
  else if (kind == LF_UNION)
    dh_reader_skip (&body, 8);
  else
    return "";

  skip_number (&body); /* its size */
  return dh_reader_string (&body);
}

static const char *
read_namespace (DhCodeviewNames *self, guint32 id)
{
  DhReader body;

  if (find_record (self, &self->ids, id, &body) != LF_STRING_ID)
    return "";
  dh_reader_skip (&body, 4);
  return dh_reader_string (&body);
}

const char *
dh_codeview_names_get_function (DhCodeviewNames *self, guint32 id)
{
  g_autofree char *name = NULL;
  DhReader body;
  guint16 kind = find_record (self, &self->ids, id, &body);
  const char *scope;

  if (kind != LF_FUNC_ID && kind != LF_MFUNC_ID)
    return NULL;

  scope = (kind == LF_FUNC_ID ? read_namespace : read_class_name) (self, dh_reader_u32 (&body));
  dh_reader_skip (&body, 4); /* its type */
  name = g_strconcat (scope, scope[0] != '\0' ? "::" : "", dh_reader_string (&body), NULL);
  return dh_codeview_names_keep (self, name);
}

const char *
dh_codeview_names_undecorate (DhCodeviewNames *self, const char *name)
{
  gboolean is_constructor = g_str_has_prefix (name, "??0"), is_destructor = g_str_has_prefix (name, "??1");
  const char *start = name + (is_constructor || is_destructor ? 3 : 1), *end = strstr (name, "@@");
  g_autoptr (GString) plain = g_string_new (NULL);
  g_autofree char *scopes = NULL;
  g_auto (GStrv) parts = NULL;

  if (name[0] != '?' || end == NULL || end <= start)
    return dh_codeview_names_keep (self, name);

  scopes = g_strndup (start, end - start);
  parts = g_strsplit (scopes, "@", -1);
  for (guint i = g_strv_length (parts); i > 0; i--)
    {
      if (parts[i - 1][0] == '?' || g_ascii_isdigit (parts[i - 1][0]))
        return dh_codeview_names_keep (self, name);
      g_string_append_printf (plain, "%s%s", plain->len > 0 ? "::" : "", parts[i - 1]);
    }

  if (is_constructor || is_destructor)
    g_string_append_printf (plain, "::%s%s", is_destructor ? "~" : "", parts[0]);
  return dh_codeview_names_keep (self, plain->str);
}
