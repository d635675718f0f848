#include "symbols/dh-dwarf-lines.h"

#include "symbols/dh-bisect.h"

typedef struct
{
  guint64 address;
  guint32 file, line;
} Row;

/* Rows that rise in address, for one stretch of code. */
typedef struct
{
  guint64 start, end;
  guint first_row, n_rows;
} Sequence;

struct _DhDwarfLines
{
  GArray *rows, *sequences;
};

typedef struct
{
  DhReader lists, program;
  guint version, offset_size, instruction_size, line_range, opcode_base;
  gint8 line_base;
  const guint8 *operand_counts; /* of the standard opcodes, from 1 */
} Header;

static gboolean
read_header (DhLibdwarf *library, guint64 offset, Header *header)
{
  DhReader table = dh_libdwarf_read (library, ".debug_line", offset);
  guint64 length = dh_reader_u32 (&table);
  guint offset_size = length == G_MAXUINT32 ? 8 : 4;
  DhReader fields;

  header->program = dh_reader_sub (&table, offset_size == 8 ? dh_reader_u64 (&table) : length);
  header->version = dh_reader_u16 (&header->program);
  dh_reader_skip (&header->program, header->version >= 5 ? 2 : 0); /* the sizes of addresses and segments */
  fields = dh_reader_sub (&header->program, dh_reader_word (&header->program, offset_size));
  header->instruction_size = dh_reader_u8 (&fields);
  dh_reader_skip (&fields, header->version >= 4 ? 2 : 1); /* operations per instruction, default is_stmt */
  header->line_base = dh_reader_u8 (&fields);
  header->line_range = dh_reader_u8 (&fields);
  header->opcode_base = dh_reader_u8 (&fields);
  header->operand_counts = dh_reader_take (&fields, header->opcode_base - 1);
  header->lists = fields;
  header->offset_size = offset_size;
  return !fields.failed && header->line_range > 0;
}

/* Files */

typedef struct
{
  const char *name;
  guint64 folder;
  const char *path; /* of a file; NULL until it is first asked for */
} Entry;

struct _DhDwarfFiles
{
  GArray *folders, *files;
  const char *base;
  GStringChunk *strings;
};

/* Before DWARF 5, a list ends with an empty name, and counts from 1. */
static GArray *
read_old_entries (Header *header, gboolean are_files)
{
  GArray *entries = g_array_new (FALSE, TRUE, sizeof (Entry));

  g_array_set_size (entries, 1);
  for (Entry entry = { 0 }; (entry.name = dh_reader_string (&header->lists))[0] != '\0';)
    {
      if (are_files)
        {
          entry.folder = dh_reader_varint (&header->lists);
          dh_reader_varint (&header->lists); /* its time and size */
          dh_reader_varint (&header->lists);
        }
      g_array_append_val (entries, entry);
    }
  return entries;
}

/* Gives a string as the name, and a number as the folder. */
static Entry
read_field (DhLibdwarf *library, Header *header, guint64 form)
{
  DhReader *lists = &header->lists, strings;

  switch (form)
    {
    case DW_FORM_string:
      return (Entry){ dh_reader_string (lists) };
    case DW_FORM_line_strp:
    case DW_FORM_strp:
      strings = dh_libdwarf_read (library, form == DW_FORM_strp ? ".debug_str" : ".debug_line_str",
                                  dh_reader_word (lists, header->offset_size));
      return (Entry){ dh_reader_string (&strings) };
    case DW_FORM_data1:
      return (Entry){ .folder = dh_reader_u8 (lists) };
    case DW_FORM_data2:
      return (Entry){ .folder = dh_reader_u16 (lists) };
    case DW_FORM_udata:
      return (Entry){ .folder = dh_reader_varint (lists) };
    case DW_FORM_data4:
    case DW_FORM_data8:
      return (Entry){ .folder = dh_reader_word (lists, form == DW_FORM_data4 ? 4 : 8) };
    case DW_FORM_data16:
    case DW_FORM_block:
      dh_reader_skip (lists, form == DW_FORM_block ? dh_reader_varint (lists) : 16);
      return (Entry){ 0 };
    default:
      dh_reader_fail (lists);
      return (Entry){ 0 };
    }
}

/* In DWARF 5, a list starts with the meaning and the form of each field. */
static GArray *
read_entries (DhLibdwarf *library, Header *header)
{
  GArray *entries = g_array_new (FALSE, FALSE, sizeof (Entry));
  guint n_fields = dh_reader_u8 (&header->lists);
  DhReader layout = header->lists;

  for (guint i = 0; i < 2 * n_fields; i++)
    dh_reader_varint (&header->lists);

  for (guint64 n = dh_reader_varint (&header->lists); n > 0 && n_fields > 0 && !header->lists.failed; n--)
    {
      DhReader fields = layout;
      Entry entry = { 0 };

      for (guint i = 0; i < n_fields; i++)
        {
          guint64 meaning = dh_reader_varint (&fields);
          Entry value = read_field (library, header, dh_reader_varint (&fields));

          if (meaning == DW_LNCT_path)
            entry.name = value.name;
          else if (meaning == DW_LNCT_directory_index)
            entry.folder = value.folder;
        }
      g_array_append_val (entries, entry);
    }
  return entries;
}

/* Joins the parts from the last absolute one on, and removes "." and "..". A relative path stays relative:
 * distributions build with such prefixes. */
static char *
keep_path (GStringChunk *strings, const char *base, const char *folder, const char *name)
{
  g_autofree char *joined =
      name[0] == '/' ? g_strdup (name) : g_build_filename (folder[0] == '/' ? "" : base, folder, name, NULL);
  g_autofree char *canonical = g_canonicalize_filename (joined, "/");
  g_autofree char *valid = g_utf8_make_valid (canonical + (joined[0] != '/'), -1);

  return g_string_chunk_insert_const (strings, valid);
}

DhDwarfFiles *
dh_dwarf_files_new (DhLibdwarf *library, guint64 offset, const char *folder, GStringChunk *strings)
{
  DhDwarfFiles *self;
  Header header;

  if (!read_header (library, offset, &header))
    return NULL;

  self = g_new (DhDwarfFiles, 1);
  self->folders = header.version >= 5 ? read_entries (library, &header) : read_old_entries (&header, FALSE);
  self->files = header.version >= 5 ? read_entries (library, &header) : read_old_entries (&header, TRUE);
  self->base = folder;
  self->strings = strings;
  if (folder[0] == '\0' && self->folders->len > 0)
    self->base = g_array_index (self->folders, Entry, 0).name ?: "";
  return self;
}

void
dh_dwarf_files_free (DhDwarfFiles *self)
{
  if (self == NULL)
    return;
  g_array_unref (self->folders);
  g_array_unref (self->files);
  g_free (self);
}

const char *
dh_dwarf_files_get (DhDwarfFiles *self, guint64 index)
{
  const char *within = NULL;
  Entry *file;

  if (self == NULL || index >= self->files->len)
    return NULL;
  file = &g_array_index (self->files, Entry, index);
  if (file->path != NULL || file->name == NULL || file->name[0] == '\0')
    return file->path;

  /* Folder 0 is the unit's own. GCC lists it again, which shows if it is relative. */
  if (file->folder > 0 && file->folder < self->folders->len)
    within = g_array_index (self->folders, Entry, file->folder).name;
  return file->path =
             keep_path (self->strings, self->base,
                        within != NULL && strcmp (within, self->base) != 0 ? within : "", file->name);
}

/* Rows */

/* Keeps only rows that change something: of several at one address, the last holds. */
static inline void
add_row (DhDwarfLines *self, const Sequence *sequence, Row row)
{
  Row *last =
      self->rows->len > sequence->first_row ? &g_array_index (self->rows, Row, self->rows->len - 1) : NULL;

  if (last != NULL && last->address == row.address)
    *last = row;
  else if (last == NULL || last->line != row.line || last->file != row.file)
    g_array_append_val (self->rows, row);
}

static void
end_sequence (DhDwarfLines *self, Sequence *sequence, guint64 end, guint64 first_address)
{
  sequence->n_rows = self->rows->len - sequence->first_row;
  sequence->start = sequence->n_rows > 0 ? g_array_index (self->rows, Row, sequence->first_row).address : end;
  sequence->end = end;
  if (sequence->start >= first_address && sequence->start < end)
    g_array_append_vals (self->sequences, sequence, 1);
  else
    g_array_set_size (self->rows, sequence->first_row);
  sequence->first_row = self->rows->len;
}

static void
run_standard_opcode (Header *header, guint opcode, Row *row)
{
  if (opcode == DW_LNS_advance_pc)
    row->address += dh_reader_varint (&header->program) * header->instruction_size;
  else if (opcode == DW_LNS_advance_line)
    row->line += (guint32) dh_reader_sleb128 (&header->program);
  else if (opcode == DW_LNS_set_file)
    row->file = dh_reader_varint (&header->program);
  else if (opcode == DW_LNS_const_add_pc)
    row->address += (255 - header->opcode_base) / header->line_range * header->instruction_size;
  else if (opcode == DW_LNS_fixed_advance_pc)
    row->address += dh_reader_u16 (&header->program);
  else
    for (guint i = 0; i < header->operand_counts[opcode - 1]; i++)
      dh_reader_varint (&header->program);
}

static void
run_program (DhDwarfLines *self, Header *header, guint64 first_address)
{
  static const Row initial = { .file = 1, .line = 1 };
  Sequence sequence = { 0 };
  Row row = initial;

  while (dh_reader_left (&header->program) > 0)
    {
      guint opcode = dh_reader_u8 (&header->program);

      if (opcode >= header->opcode_base)
        {
          row.address += (opcode - header->opcode_base) / header->line_range * header->instruction_size;
          row.line += header->line_base + (opcode - header->opcode_base) % header->line_range;
          add_row (self, &sequence, row);
        }
      else if (opcode == DW_LNS_copy)
        add_row (self, &sequence, row);
      else if (opcode != 0)
        run_standard_opcode (header, opcode, &row);
      else
        {
          DhReader operands = dh_reader_sub (&header->program, dh_reader_varint (&header->program));
          guint extended = dh_reader_u8 (&operands);

          if (extended == DW_LNE_set_address)
            row.address = dh_reader_word (&operands, dh_reader_left (&operands));
          else if (extended == DW_LNE_end_sequence)
            {
              end_sequence (self, &sequence, row.address, first_address);
              row = initial;
            }
        }
    }
}

DhDwarfLines *
dh_dwarf_lines_new (DhLibdwarf *library, guint64 offset, guint64 first_address)
{
  DhDwarfLines *self = g_new0 (DhDwarfLines, 1);
  Header header;

  self->rows = g_array_new (FALSE, FALSE, sizeof (Row));
  self->sequences = g_array_new (FALSE, FALSE, sizeof (Sequence));
  if (read_header (library, offset, &header))
    run_program (self, &header, first_address);
  g_array_sort (self->sequences, dh_compare_addresses);
  return self;
}

void
dh_dwarf_lines_free (DhDwarfLines *self)
{
  g_array_unref (self->rows);
  g_array_unref (self->sequences);
  g_free (self);
}

gboolean
dh_dwarf_lines_lookup (DhDwarfLines *self, guint64 address, guint *out_file, guint *out_line)
{
  const Sequence *sequence = dh_bisect_array (self->sequences, address);
  const Row *row;

  if (sequence == NULL || address >= sequence->end)
    return FALSE;

  row = &g_array_index (self->rows, Row, sequence->first_row);
  row += MAX (dh_bisect (row, sequence->n_rows, sizeof *row, address), 1) - 1;
  *out_file = row->file;
  *out_line = row->line;
  return TRUE;
}
