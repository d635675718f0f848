#include "symbols/windows/dh-pdb-module.h"

#include "symbols/dh-bisect.h"

#define LINE_MASK 0xffffff
#define HIDDEN_LINE 0xfeefee
#define SKIPPED_LINE 0xf00f00
#define MAX_INLINE_DEPTH 256

enum
{
  S_THUNK32 = 0x1102,
  S_LPROC32 = 0x110f,
  S_GPROC32 = 0x1110,
  S_GMANPROC = 0x112a,
  S_LMANPROC = 0x112b,
  S_SEPCODE = 0x1132,
  S_LPROC32_ID = 0x1146,
  S_GPROC32_ID = 0x1147,
  S_INLINESITE = 0x114d,
  S_INLINESITE2 = 0x115d,
};

enum
{
  SUBSECTION_LINES = 0xf2,
  SUBSECTION_FILES = 0xf4,
  SUBSECTION_INLINEES = 0xf6,
};

/* The instructions of an inline site's line table. Each has one operand, but for the last. */
enum
{
  SET_OFFSET = 1,
  SET_OFFSET_BASE,
  ADD_OFFSET,
  SET_LENGTH,
  SET_FILE,
  ADD_LINE,
  ADD_OFFSET_AND_LINE = 11,
  SET_LENGTH_AND_ADD_OFFSET,
};

typedef struct
{
  guint64 start;
  guint32 size;
  guint32 first_record, end_record; /* what is nested in it */
  const char *name;
  guint64 parent; /* for a part that was moved away from its procedure; otherwise 0 */
} Procedure;

typedef struct
{
  guint64 position;
  guint32 file, line;
} Line;

struct _DhPdbModule
{
  DhCodeviewNames *names;
  DhReader symbols, files;
  GArray *procedures, *lines;
  GHashTable *methods;  /* token to Procedure */
  GHashTable *inlinees; /* function id to the Line where it starts */
};

static void
read_procedure (DhPdbModule *self, guint16 kind, DhReader *body, guint32 next_record)
{
  gboolean is_managed = kind == S_GMANPROC || kind == S_LMANPROC;
  Procedure procedure = { .first_record = next_record };
  guint32 token = 0;

  dh_reader_skip (body, 4); /* its parent */
  procedure.end_record = dh_reader_u32 (body);
  if (kind == S_SEPCODE)
    {
      guint32 offset, parent_offset;

      procedure.size = dh_reader_u32 (body);
      dh_reader_skip (body, 4); /* flags */
      offset = dh_reader_u32 (body);
      parent_offset = dh_reader_u32 (body);
      procedure.start = dh_codeview_position (dh_reader_u16 (body), offset);
      procedure.parent = dh_codeview_position (dh_reader_u16 (body), parent_offset);
    }
  else if (kind == S_THUNK32)
    {
      dh_reader_skip (body, 4); /* the next */
      procedure.start = dh_codeview_read_position (body);
      procedure.size = dh_reader_u16 (body);
    }
  else
    {
      dh_reader_skip (body, 4);
      procedure.size = dh_reader_u32 (body);
      dh_reader_skip (body, 8); /* where its prologue ends and its epilogue starts */
      token = dh_reader_u32 (body);
      procedure.start = dh_codeview_read_position (body);
    }

  if (kind != S_SEPCODE)
    {
      dh_reader_skip (body, is_managed ? 3 : 1); /* flags, and the return register */
      procedure.name = dh_reader_string (body);
    }

  if (!body->failed && is_managed)
    g_hash_table_insert (self->methods, GUINT_TO_POINTER (token), g_memdup2 (&procedure, sizeof procedure));
  if (!body->failed)
    g_array_append_val (self->procedures, procedure);
}

static void
read_procedures (DhPdbModule *self)
{
  DhReader records = self->symbols, body;

  dh_reader_skip (&records, 4); /* the signature */
  for (guint16 kind; (kind = dh_codeview_next (&records, &body)) != 0;)
    if (kind == S_GPROC32 || kind == S_LPROC32 || kind == S_GPROC32_ID || kind == S_LPROC32_ID ||
        kind == S_GMANPROC || kind == S_LMANPROC || kind == S_THUNK32 || kind == S_SEPCODE)
      read_procedure (self, kind, &body, records.pos);
  g_array_sort (self->procedures, dh_compare_addresses);
}

/* A range of code, then a block of lines for each file in it. */
static void
read_lines (DhPdbModule *self, DhReader *data)
{
  guint64 start = dh_codeview_read_position (data);

  dh_reader_skip (data, 6); /* flags, the size of the code */
  while (dh_reader_left (data) > 0)
    {
      guint32 file = dh_reader_u32 (data), count = dh_reader_u32 (data);
      DhReader block = dh_reader_sub (data, (guint64) dh_reader_u32 (data) - 12);

      for (guint32 i = 0; i < count && dh_reader_has (&block, 1, 8); i++)
        {
          Line line = { .position = start + dh_reader_u32 (&block), .file = file };

          line.line = dh_reader_u32 (&block) & LINE_MASK;
          if (line.line != HIDDEN_LINE && line.line != SKIPPED_LINE)
            g_array_append_val (self->lines, line);
        }
    }
}

static void
read_inlinees (DhPdbModule *self, DhReader *data)
{
  gboolean has_more_files = dh_reader_u32 (data) != 0;

  while (dh_reader_left (data) > 0)
    {
      guint32 id = dh_reader_u32 (data);
      Line *start = g_new0 (Line, 1);

      start->file = dh_reader_u32 (data);
      start->line = dh_reader_u32 (data);
      g_hash_table_insert (self->inlinees, GUINT_TO_POINTER (id), start);
      if (has_more_files)
        dh_reader_skip (data, (guint64) dh_reader_u32 (data) * 4);
    }
}

DhPdbModule *
dh_pdb_module_new (DhReader symbols, DhReader lines, DhCodeviewNames *names)
{
  DhPdbModule *self = g_new0 (DhPdbModule, 1);

  self->names = names;
  self->symbols = symbols;
  self->procedures = g_array_new (FALSE, FALSE, sizeof (Procedure));
  self->lines = g_array_new (FALSE, FALSE, sizeof (Line));
  self->methods = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  self->inlinees = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  read_procedures (self);

  for (; dh_reader_left (&lines) > 0; dh_reader_align (&lines, 4))
    {
      guint32 kind = dh_reader_u32 (&lines);
      DhReader data = dh_reader_sub (&lines, dh_reader_u32 (&lines));

      if (kind == SUBSECTION_LINES)
        read_lines (self, &data);
      else if (kind == SUBSECTION_INLINEES)
        read_inlinees (self, &data);
      else if (kind == SUBSECTION_FILES)
        self->files = data;
    }
  g_array_sort (self->lines, dh_compare_addresses);
  return self;
}

void
dh_pdb_module_free (DhPdbModule *self)
{
  g_array_unref (self->procedures);
  g_array_unref (self->lines);
  g_hash_table_unref (self->methods);
  g_hash_table_unref (self->inlinees);
  g_free (self);
}

/* `line` may be NULL. */
static DhSourcePlace
make_place (DhPdbModule *self, const char *name, const Line *line)
{
  DhReader entry = dh_reader_slice (&self->files, line != NULL ? line->file : G_MAXUINT64, 4);
  const char *file = entry.failed ? NULL : dh_codeview_names_get_string (self->names, dh_reader_u32 (&entry));

  return (DhSourcePlace){ name, file, file != NULL ? line->line : 0 };
}

static const Line *
find_line (DhPdbModule *self, const Procedure *procedure, guint64 position, gboolean or_first_line)
{
  const Line *all = (const Line *) self->lines->data;
  guint n = dh_bisect (all, self->lines->len, sizeof *all, position);

  if (n > 0 && all[n - 1].position >= procedure->start)
    return &all[n - 1];
  return or_first_line && n < self->lines->len && all[n].position < procedure->start + procedure->size
             ? &all[n]
             : NULL;
}

/* Inline sites */

static guint32
read_packed (DhReader *code)
{
  guint32 value = dh_reader_u8 (code);
  guint n_more = value < 0x80 ? 0 : value < 0xc0 ? 1 : 3;

  for (value &= n_more == 0 ? 0x7f : n_more == 1 ? 0x3f : 0x1f; n_more > 0; n_more--)
    value = value << 8 | dh_reader_u8 (code);
  return value;
}

static guint32
unpack_sign (guint32 value)
{
  return (value & 1) != 0 ? -(value >> 1) : value >> 1;
}

/* Runs a site's instructions. `*line` starts as the inlined function's first, and ends as that of `wanted`,
 * an offset in the procedure. A row lasts until the next, unless it is given a length. */
static gboolean
find_inlined_line (DhReader *code, guint32 wanted, Line *line)
{
  Line state = *line;
  gboolean is_open = FALSE;
  guint32 offset = 0, base = 0;

  for (guint32 instruction; (instruction = read_packed (code)) != 0;)
    {
      guint32 operand = read_packed (code), row_start = offset + base;

      if (instruction == SET_OFFSET)
        offset = operand;
      else if (instruction == SET_OFFSET_BASE)
        base = operand;
      else if (instruction == SET_FILE)
        state.file = operand;
      else if (instruction == ADD_LINE || instruction == ADD_OFFSET_AND_LINE)
        state.line += unpack_sign (instruction == ADD_LINE ? operand : operand >> 4);

      if (instruction == ADD_OFFSET || instruction == SET_LENGTH)
        offset += operand;
      else if (instruction == ADD_OFFSET_AND_LINE)
        offset += operand & 0xf;
      else if (instruction == SET_LENGTH_AND_ADD_OFFSET)
        offset += read_packed (code);
      else
        continue;

      if (is_open && wanted >= row_start && wanted < offset + base)
        return TRUE;
      *line = state;
      if (instruction == SET_LENGTH_AND_ADD_OFFSET && wanted - (offset + base) < operand)
        return TRUE;
      is_open = instruction == ADD_OFFSET || instruction == ADD_OFFSET_AND_LINE;
    }
  return FALSE;
}

/* Puts each site around `offset` before the places from `first` on. A site's records hold the deeper sites.
 */
static void
add_inline_sites (DhPdbModule *self, const Procedure *procedure, guint32 offset, GArray *places, guint first)
{
  DhReader records = self->symbols, body;
  guint32 end = procedure->end_record;
  guint16 kind;

  dh_reader_seek (&records, procedure->first_record);
  while (records.pos < end && places->len - first < MAX_INLINE_DEPTH &&
         (kind = dh_codeview_next (&records, &body)) != 0)
    {
      guint32 site_end, id;
      const Line *start;
      DhSourcePlace place;
      Line line;

      if (kind != S_INLINESITE && kind != S_INLINESITE2)
        continue;
      dh_reader_skip (&body, 4); /* its parent */
      site_end = dh_reader_u32 (&body);
      id = dh_reader_u32 (&body);
      dh_reader_skip (&body, kind == S_INLINESITE2 ? 4 : 0);
      start = g_hash_table_lookup (self->inlinees, GUINT_TO_POINTER (id));
      line = start != NULL ? *start : (Line){ 0 };

      if (!find_inlined_line (&body, offset, &line))
        {
          dh_reader_seek (&records, MAX (site_end, records.pos));
          continue;
        }
      place =
          make_place (self, dh_codeview_names_get_function (self->names, id), start != NULL ? &line : NULL);
      g_array_insert_val (places, first, place);
      end = site_end;
    }
}

void
dh_pdb_module_lookup (DhPdbModule *self, guint64 position, GArray *places)
{
  const Procedure *procedure = dh_bisect_array (self->procedures, position), *named;
  DhSourcePlace place;

  if (procedure == NULL || position - procedure->start >= procedure->size)
    return;

  named = procedure->parent != 0 ? dh_bisect_array (self->procedures, procedure->parent) : procedure;
  place = make_place (self, named != NULL ? dh_codeview_names_keep (self->names, named->name ?: "") : NULL,
                      find_line (self, procedure, position, FALSE));
  g_array_append_val (places, place);
  add_inline_sites (self, procedure, position - procedure->start, places, places->len - 1);
}

void
dh_pdb_module_list_methods (DhPdbModule *self, GHashTable *modules)
{
  GHashTableIter iter;
  gpointer token;

  g_hash_table_iter_init (&iter, self->methods);
  while (g_hash_table_iter_next (&iter, &token, NULL))
    g_hash_table_insert (modules, token, self);
}

gboolean
dh_pdb_module_lookup_method (DhPdbModule *self, guint32 token, guint32 il_offset, gboolean or_first_line,
                             DhSourcePlace *out_place)
{
  const Procedure *method = g_hash_table_lookup (self->methods, GUINT_TO_POINTER (token));
  const Line *line;

  if (method == NULL)
    return FALSE;

  line = find_line (self, method, method->start + MIN (il_offset, MAX (method->size, 1) - 1), or_first_line);
  *out_place = make_place (self, dh_codeview_names_keep (self->names, method->name), line);
  return TRUE;
}
