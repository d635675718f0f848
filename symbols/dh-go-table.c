#include "symbols/dh-go-table.h"

#include "base/dh-reader.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define FLAG_TOP_FRAME 1
#define FLAG_SWITCHES_STACK 2

struct _DhGoTable
{
  GBytes *bytes;
  DhReader data;
  const DhCpu *cpu;
  gboolean has_start_lines;
  guint quantum; /* the size of the shortest instruction */
  guint64 n_functions, text_start;
  guint64 names, units, files, values, functions; /* where the table's parts start */
};

typedef struct
{
  guint64 start;
  guint32 name, frame_sizes, files, lines, unit;
  guint8 flags;
} Function;

DhGoTable *
dh_go_table_new (DhElfFile *file)
{
  g_autoptr (GBytes) bytes =
      dh_elf_file_read_named (file, ".gopclntab") ?: dh_elf_file_read_named (file, ".data.rel.ro.gopclntab");
  const DhElfSection *text = dh_elf_file_find_section (file, ".text");
  DhGoTable table = { .cpu = file->cpu, .data.big_endian = file->header.e_ident[EI_DATA] == ELFDATA2MSB };
  guint32 magic, word_size;
  DhReader header;

  if (bytes == NULL || text == NULL)
    return NULL;

  table.data.data = g_bytes_get_data (bytes, &table.data.len);
  header = table.data;
  magic = dh_reader_u32 (&header);
  dh_reader_skip (&header, 2);
  table.quantum = dh_reader_u8 (&header);
  word_size = dh_reader_u8 (&header);
  table.n_functions = dh_reader_word (&header, word_size);
  dh_reader_word (&header, word_size); /* the number of files */
  table.text_start = dh_reader_word (&header, word_size) ?: text->header.sh_addr;
  table.names = dh_reader_word (&header, word_size);
  table.units = dh_reader_word (&header, word_size);
  table.files = dh_reader_word (&header, word_size);
  table.values = dh_reader_word (&header, word_size);
  table.functions = dh_reader_word (&header, word_size);
  if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || !dh_reader_has (&header, table.n_functions, 8))
    return NULL;

  table.has_start_lines = magic == MAGIC_1_20;
  table.bytes = g_steal_pointer (&bytes);
  return g_memdup2 (&table, sizeof table);
}

void
dh_go_table_free (DhGoTable *self)
{
  g_bytes_unref (self->bytes);
  g_free (self);
}

static DhReader
reader_at (DhGoTable *self, guint64 offset)
{
  DhReader reader = self->data;

  dh_reader_seek (&reader, offset);
  return reader;
}

static guint32
u32_at (DhGoTable *self, guint64 offset)
{
  DhReader reader = reader_at (self, offset);

  return dh_reader_u32 (&reader);
}

static const char *
string_at (DhGoTable *self, guint64 offset)
{
  DhReader reader = reader_at (self, offset);
  const char *text = dh_reader_string (&reader);

  return text[0] != '\0' && g_utf8_validate (text, -1, NULL) ? text : NULL;
}

/* The index holds (start, record) pairs, and one more for the end of the last function. */
static gboolean
find_function (DhGoTable *self, guint64 address, Function *function)
{
  guint64 offset = address - self->text_start, low = 0, high = self->n_functions;
  DhReader record;

  if (offset < u32_at (self, self->functions) || offset >= u32_at (self, self->functions + high * 8))
    return FALSE;
  while (high - low > 1)
    *(u32_at (self, self->functions + (low + high) / 2 * 8) <= offset ? &low : &high) = (low + high) / 2;

  record = reader_at (self, self->functions + u32_at (self, self->functions + low * 8 + 4));
  function->start = self->text_start + dh_reader_u32 (&record);
  function->name = dh_reader_u32 (&record);
  dh_reader_skip (&record, 8); /* the size of the arguments, deferreturn */
  function->frame_sizes = dh_reader_u32 (&record);
  function->files = dh_reader_u32 (&record);
  function->lines = dh_reader_u32 (&record);
  dh_reader_skip (&record, 4); /* the number of other tables */
  function->unit = dh_reader_u32 (&record);
  dh_reader_skip (&record, self->has_start_lines ? 5 : 1); /* and the function's kind */
  function->flags = dh_reader_u8 (&record);
  return !record.failed;
}

/* A table of values is a run of (change of value, length of code) pairs. Returns -1 if there is none. */
static gint32
find_value (DhGoTable *self, const Function *function, guint32 table, guint64 address)
{
  DhReader reader = reader_at (self, self->values + table);
  guint64 end = function->start;
  guint32 value = -1;

  while (table != 0 && !reader.failed)
    {
      gint64 change = dh_reader_zigzag (&reader);

      if (change == 0 && end != function->start)
        break;
      value += (guint32) change;
      end += dh_reader_varint (&reader) * self->quantum;
      if (address < end)
        return value;
    }
  return -1;
}

gboolean
dh_go_table_lookup (DhGoTable *self, guint64 address, DhSourcePlace *out_place)
{
  Function function;
  gint32 file, line;

  if (!find_function (self, address, &function))
    return FALSE;

  *out_place = (DhSourcePlace){ .name = string_at (self, self->names + function.name) };
  file = find_value (self, &function, function.files, address);
  line = find_value (self, &function, function.lines, address);
  if (file >= 0 && line > 0)
    out_place->file =
        string_at (self, self->files + u32_at (self, self->units + ((guint64) function.unit + file) * 4));
  out_place->line = out_place->file != NULL ? line : 0;
  return out_place->name != NULL;
}

gboolean
dh_go_table_get_rules (DhGoTable *self, guint64 address, DhFrameRules *out_rules)
{
  const DhCpu *cpu = self->cpu;
  Function function;
  gint32 size;

  if (cpu == NULL || !find_function (self, address, &function) ||
      (size = find_value (self, &function, function.frame_sizes, address)) < 0 || size > G_MAXINT32 / 2)
    return FALSE;

  *out_rules = (DhFrameRules){ .cfa = { .kind = DH_RULE_REGISTER, .reg = cpu->sp, .offset = size } };
  if (!cpu->has_link_register)
    out_rules->cfa.offset += cpu->word_size;

  if ((function.flags & (FLAG_TOP_FRAME | FLAG_SWITCHES_STACK)) != 0)
    out_rules->return_address.kind = DH_RULE_UNDEFINED;
  else if (!cpu->has_link_register || size > 0)
    out_rules->return_address =
        (DhRule){ .kind = DH_RULE_SAVED, .offset = cpu->has_link_register ? -size : -cpu->word_size };
  return TRUE;
}
