#include "symbols/dh-elf-symbols.h"

#include <string.h>

#include "symbols/dh-bisect.h"
#include "symbols/dh-demangle.h"

#define VERSION_HIDDEN 0x8000
#define MAX_NESTED_SYMBOLS 8

typedef struct
{
  guint64 start, end;
  const char *linker_name;
  const char *name; /* demangled on first use */
  guint8 is_local, is_old_version, has_size;
} Symbol;

struct _DhElfSymbols
{
  GArray *symbols;
  GStringChunk *names;
  gboolean is_complete;
};

static Elf_Data *
section_data (DhElfFile *file, guint index)
{
  if (index >= file->sections->len || g_array_index (file->sections, DhElfSection, index).size == 0)
    return NULL;
  return elf_getdata (elf_getscn (file->elf, index), NULL);
}

/* Returns 0, the null section, if there is none. */
static guint
find_section_of_type (DhElfFile *file, guint type)
{
  for (guint i = 0; file != NULL && i < file->sections->len; i++)
    if (g_array_index (file->sections, DhElfSection, i).header.sh_type == type)
      return i;
  return 0;
}

static const char *
symbol_name (DhElfFile *file, guint table, const GElf_Sym *symbol)
{
  guint strings = g_array_index (file->sections, DhElfSection, table).header.sh_link;

  return elf_strptr (file->elf, strings, symbol->st_name) ?: "";
}

/* Assembly often leaves its functions without a type, but also keeps labels and Arm's "$x" markers. */
static gboolean
is_function (const GElf_Sym *symbol, const char *name)
{
  guint type = GELF_ST_TYPE (symbol->st_info);

  return name[0] != '\0' && (type == STT_FUNC || type == STT_GNU_IFUNC ||
                             (type == STT_NOTYPE && name[0] != '$' && name[0] != '.'));
}

static gboolean
read_table (DhElfSymbols *self, DhElfFile *file, guint type)
{
  guint table = find_section_of_type (file, type);
  Elf_Data *data = table != 0 ? section_data (file, table) : NULL, *versions = NULL;
  GElf_Sym entry;

  if (data != NULL && type == SHT_DYNSYM)
    versions = section_data (file, find_section_of_type (file, SHT_GNU_versym));

  for (int i = 0; data != NULL && gelf_getsym (data, i, &entry) != NULL; i++)
    {
      Symbol symbol = { .start = entry.st_value, .has_size = entry.st_size > 0 };
      const GElf_Shdr *section;
      GElf_Versym version = 0;
      const char *at_sign;

      if (entry.st_shndx >= file->sections->len)
        continue;
      section = &g_array_index (file->sections, DhElfSection, entry.st_shndx).header;
      if ((section->sh_flags & SHF_EXECINSTR) == 0 ||
          !is_function (&entry, symbol.linker_name = symbol_name (file, table, &entry)))
        continue;

      /* In a table of exports, what follows a name without a size may be anything. */
      if (type == SHT_DYNSYM && !symbol.has_size)
        continue;
      if (file->header.e_machine == EM_ARM)
        symbol.start &= ~(guint64) 1; /* marks Thumb code */

      gelf_getversym (versions, i, &version);
      at_sign = strchr (symbol.linker_name, '@');
      symbol.is_old_version = (version & VERSION_HIDDEN) != 0 || (at_sign != NULL && at_sign[1] != '@');
      symbol.is_local = GELF_ST_BIND (entry.st_info) == STB_LOCAL;
      symbol.end = symbol.has_size ? symbol.start + entry.st_size : section->sh_addr + section->sh_size;
      g_array_append_val (self->symbols, symbol);
    }
  return data != NULL;
}

/* By address, then the best name first: "malloc" before "__libc_malloc". */
static int
compare_symbols (gconstpointer a, gconstpointer b)
{
  const Symbol *left = a, *right = b;

  if (left->start != right->start)
    return dh_compare_addresses (a, b);
  if (left->has_size != right->has_size)
    return right->has_size - left->has_size;
  if (left->is_local != right->is_local)
    return left->is_local - right->is_local;
  if (left->is_old_version != right->is_old_version)
    return left->is_old_version - right->is_old_version;
  return (int) strspn (left->linker_name, "_") - (int) strspn (right->linker_name, "_")
             ?: (int) strcspn (right->linker_name, "@") - (int) strcspn (left->linker_name, "@");
}

/* Keeps one name an address, drops labels inside functions, and ends unsized symbols at the next. */
static void
sort_symbols (GArray *symbols)
{
  Symbol *all = (Symbol *) symbols->data;
  guint kept = 0;

  g_array_sort (symbols, compare_symbols);
  for (guint i = 0; i < symbols->len; i++)
    {
      Symbol *last = kept > 0 ? &all[kept - 1] : NULL;

      if (last != NULL &&
          (last->start == all[i].start || (last->has_size && !all[i].has_size && all[i].start < last->end)))
        continue;
      if (last != NULL && !last->has_size)
        last->end = MIN (last->end, all[i].start);
      all[kept++] = all[i];
    }
  g_array_set_size (symbols, kept);
}

static Symbol *
find_symbol (DhElfSymbols *self, guint64 address)
{
  guint n = dh_bisect (self->symbols->data, self->symbols->len, sizeof (Symbol), address);

  for (guint i = 1; i <= MIN (n, MAX_NESTED_SYMBOLS); i++)
    if (address < g_array_index (self->symbols, Symbol, n - i).end)
      return &g_array_index (self->symbols, Symbol, n - i);
  return NULL;
}

static const char *
display_name (DhElfSymbols *self, Symbol *symbol)
{
  if (symbol->name == NULL)
    {
      const char *at_sign = strchr (symbol->linker_name, '@');
      gboolean is_plt = g_strcmp0 (at_sign, "@plt") == 0;
      g_autofree char *bare = g_strndup (symbol->linker_name, strcspn (symbol->linker_name, "@"));
      g_autofree char *demangled = dh_demangle (bare);
      g_autofree char *name = g_strconcat (demangled, is_plt ? "@plt" : "", NULL);

      symbol->name = g_string_chunk_insert (self->names, name);
    }
  return symbol->name;
}

typedef struct
{
  guint64 address;
  const char *target;
} Slot;

/* The GOT slots that the loader fills, each with the function that it leads to. */
static GArray *
read_slots (DhElfSymbols *self, DhElfFile *file)
{
  GArray *slots = g_array_new (FALSE, FALSE, sizeof (Slot));

  for (guint i = 0; i < file->sections->len; i++)
    {
      const DhElfSection *section = &g_array_index (file->sections, DhElfSection, i);
      Elf_Data *data = section->header.sh_type == SHT_RELA ? section_data (file, i) : NULL;
      Elf_Data *table = data != NULL ? section_data (file, section->header.sh_link) : NULL;
      gboolean is_for_plt = strcmp (section->name, ".rela.plt") == 0;
      GElf_Rela entry;

      for (int j = 0; data != NULL && gelf_getrela (data, j, &entry) != NULL; j++)
        {
          Slot slot = { .address = entry.r_offset };
          const Symbol *resolver;
          GElf_Sym symbol;

          if (GELF_R_SYM (entry.r_info) != 0 && gelf_getsym (table, GELF_R_SYM (entry.r_info), &symbol))
            slot.target = symbol_name (file, section->header.sh_link, &symbol);
          else if (is_for_plt && (resolver = find_symbol (self, entry.r_addend)) != NULL)
            slot.target = resolver->linker_name;
          if (slot.target != NULL)
            g_array_append_val (slots, slot);
        }
    }

  g_array_sort (slots, dh_compare_addresses);
  return slots;
}

gboolean
dh_elf_section_is_plt (const DhElfSection *section)
{
  return g_str_has_prefix (section->name, ".plt") || strcmp (section->name, ".iplt") == 0;
}

static void
read_stubs (DhElfSymbols *self, DhElfFile *file, const DhElfSection *section, GArray *slots)
{
  guint step = section->header.sh_entsize == 8 ? 8 : 16;
  guint8 code[DH_CODE_WINDOW];

  for (guint64 at = 0; at + step <= MIN (section->size, section->header.sh_size); at += step)
    {
      Symbol stub = { .start = section->header.sh_addr + at, .has_size = TRUE, .is_local = TRUE };
      g_autofree char *name = NULL;
      const Slot *slot;
      guint64 address;

      if (!dh_elf_file_read (file, section->header.sh_offset + at, code, sizeof code))
        return;
      address = file->cpu->find_plt_slot (code, stub.start);
      slot = dh_bisect_array (slots, address);
      if (slot != NULL && slot->address == address)
        name = g_strdup_printf ("%.*s@plt", (int) strcspn (slot->target, "@"), slot->target);

      stub.end = stub.start + step;
      stub.linker_name = name != NULL ? g_string_chunk_insert (self->names, name) : "[plt]";
      g_array_append_val (self->symbols, stub);
    }
}

static void
read_plt (DhElfSymbols *self, DhElfFile *file)
{
  g_autoptr (GArray) slots = read_slots (self, file);

  for (guint i = 0; i < file->sections->len; i++)
    if (dh_elf_section_is_plt (&g_array_index (file->sections, DhElfSection, i)))
      read_stubs (self, file, &g_array_index (file->sections, DhElfSection, i), slots);
  sort_symbols (self->symbols);
}

DhElfSymbols *
dh_elf_symbols_new (DhElfFile *file, DhElfFile *debug_file)
{
  DhElfSymbols *self = g_new0 (DhElfSymbols, 1);

  self->symbols = g_array_new (FALSE, FALSE, sizeof (Symbol));
  self->names = g_string_chunk_new (4096);
  self->is_complete = read_table (self, debug_file, SHT_SYMTAB) || read_table (self, file, SHT_SYMTAB);
  read_table (self, file, SHT_DYNSYM);
  sort_symbols (self->symbols);
  if (file != NULL && file->cpu != NULL && file->cpu->find_plt_slot != NULL)
    read_plt (self, file);
  return self;
}

void
dh_elf_symbols_free (DhElfSymbols *self)
{
  g_array_unref (self->symbols);
  g_string_chunk_free (self->names);
  g_free (self);
}

gboolean
dh_elf_symbols_are_complete (DhElfSymbols *self)
{
  return self->is_complete;
}

const char *
dh_elf_symbols_lookup (DhElfSymbols *self, guint64 address)
{
  Symbol *symbol = find_symbol (self, address);

  return symbol != NULL ? display_name (self, symbol) : NULL;
}
