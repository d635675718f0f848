#include "symbols/dh-dwarf.h"

#include "symbols/dh-bisect.h"
#include "symbols/dh-dwarf-lines.h"
#include "symbols/dh-dwarf-names.h"

#define MAX_DEPTH 256
#define MAX_OVERLAPS 16
#define MIN_RANGES (1 << 20)
#define NO_CALL G_MAXUINT

/* Addresses that belong to a unit, a function or an inlined call: the one with that index. */
typedef struct
{
  guint64 start, end;
  guint index;
} Range;

/* One inlined call. */
typedef struct
{
  Dwarf_Off offset;
  guint caller;      /* an earlier call, or NO_CALL for the function itself */
  gboolean has_site; /* most calls are never sampled, so this is read on first use */
  guint file, line;
} Call;

typedef struct
{
  Dwarf_Off offset;
  GArray *calls;       /* NULL until it is first asked for */
  GArray *call_ranges; /* callers come before what they call */
} Function;

typedef struct
{
  Dwarf_Off offset;
  guint version, address_size, offset_size;
  guint64 base_address, range_table;
  gboolean has_scopes, is_c;

  /* NULL until it is first asked for. */
  DhDwarfLines *lines;
  DhDwarfFiles *files; /* by the unit's own numbering */
  GArray *functions, *function_ranges;
  gboolean has_nested_functions_indexed;
} Unit;

struct _DhDwarf
{
  DhLibdwarf *library, *shared_library;
  Dwarf_Debug handle;
  guint64 first_code_address;
  DhDwarfNames *names;
  GArray *units, *unit_ranges;
  gint64 ranges_left; /* in a damaged file, every entry may name the same long list */
};

/* Ranges */

static void
add_range (DhDwarf *self, GArray *ranges, guint64 start, guint64 end, guint index)
{
  /* The linker leaves the functions that it drops at or near address zero. */
  if (start >= self->first_code_address && start < end)
    g_array_append_vals (ranges, &(Range){ start, end, index }, 1);
}

static guint64
read_indexed_address (DhDwarf *self, DhReader *list, Dwarf_Die die)
{
  Dwarf_Addr address;

  return dh_dwarf_try (self->handle, dwarf_debug_addr_index_to_addr, die, dh_reader_varint (list), &address)
             ? address
             : 0;
}

/* `value` is the list's offset, or its index in the unit's table of offsets. */
static DhReader
find_range_list_5 (DhDwarf *self, const Unit *unit, Dwarf_Die die, guint64 value)
{
  dh_auto_attribute attribute = NULL;
  Dwarf_Half form;

  if (dh_dwarf_try (self->handle, dwarf_attr, die, DW_AT_ranges, &attribute) &&
      dwarf_whatform (attribute, &form, NULL) == DW_DLV_OK && form == DW_FORM_rnglistx)
    {
      DhReader entry =
          dh_libdwarf_read (self->library, ".debug_rnglists", unit->range_table + value * unit->offset_size);

      value = unit->range_table + dh_reader_word (&entry, unit->offset_size);
    }
  return dh_libdwarf_read (self->library, ".debug_rnglists", value);
}

/* Read here because Debian's libdwarf frees memory twice when that section is damaged. */
static void
add_range_list_5 (DhDwarf *self, const Unit *unit, Dwarf_Die die, guint64 value, GArray *ranges, guint index)
{
  DhReader list = find_range_list_5 (self, unit, die, value);
  guint64 base = unit->base_address, start, end;

  for (guint kind; (kind = dh_reader_u8 (&list)) != DW_RLE_end_of_list && kind <= DW_RLE_start_length &&
                   self->ranges_left-- > 0;)
    {
      if (kind == DW_RLE_offset_pair)
        start = base + dh_reader_varint (&list);
      else if (kind < DW_RLE_offset_pair)
        start = read_indexed_address (self, &list, die);
      else
        start = dh_reader_word (&list, unit->address_size);

      if (kind == DW_RLE_base_address || kind == DW_RLE_base_addressx)
        end = base = start;
      else if (kind == DW_RLE_startx_endx)
        end = read_indexed_address (self, &list, die);
      else if (kind == DW_RLE_start_end)
        end = dh_reader_word (&list, unit->address_size);
      else
        end = (kind == DW_RLE_offset_pair ? base : start) + dh_reader_varint (&list);

      add_range (self, ranges, start, end, index);
    }
}

static void
add_range_list_4 (DhDwarf *self, Dwarf_Die die, guint64 offset, guint64 base, GArray *ranges, guint index)
{
  Dwarf_Unsigned size;
  Dwarf_Off real_offset;
  Dwarf_Ranges *list;
  Dwarf_Signed count;

  if (self->ranges_left <= 0 || !dh_dwarf_try (self->handle, dwarf_get_ranges_b, self->handle, offset, die,
                                               &real_offset, &list, &count, &size))
    return;

  for (Dwarf_Signed i = 0; i < count; i++)
    if (list[i].dwr_type == DW_RANGES_ADDRESS_SELECTION)
      base = list[i].dwr_addr2;
    else if (list[i].dwr_type == DW_RANGES_ENTRY)
      add_range (self, ranges, base + list[i].dwr_addr1, base + list[i].dwr_addr2, index);
  self->ranges_left -= count;
  dwarf_dealloc_ranges (self->handle, list, count);
}

/* Returns whether the entry has any code. */
static gboolean
add_ranges (DhDwarf *self, const Unit *unit, Dwarf_Die die, GArray *ranges, guint index)
{
  enum Dwarf_Form_Class class;
  guint before = ranges->len;
  Dwarf_Addr low, high;
  Dwarf_Half form;
  guint64 list;

  if (dh_dwarf_try (self->handle, dwarf_lowpc, die, &low) &&
      dh_dwarf_try (self->handle, dwarf_highpc_b, die, &high, &form, &class))
    add_range (self, ranges, low, class == DW_FORM_CLASS_CONSTANT ? low + high : high, index);
  else if (!dh_die_get_number (self->handle, die, DW_AT_ranges, &list))
    return FALSE;
  else if (unit->version >= 5)
    add_range_list_5 (self, unit, die, list, ranges, index);
  else
    add_range_list_4 (self, die, list, unit->base_address, ranges, index);
  return ranges->len > before;
}

static const Range *
find_range (GArray *sorted_ranges, guint64 address)
{
  guint n = dh_bisect (sorted_ranges->data, sorted_ranges->len, sizeof (Range), address);

  for (guint i = 1; i <= MIN (n, MAX_OVERLAPS); i++)
    if (address < g_array_index (sorted_ranges, Range, n - i).end)
      return &g_array_index (sorted_ranges, Range, n - i);
  return NULL;
}

static Dwarf_Off
offset_of (Dwarf_Die die)
{
  Dwarf_Off offset = 0;

  dwarf_dieoffset (die, &offset, NULL);
  return offset;
}

static Dwarf_Half
tag_of (Dwarf_Die die)
{
  Dwarf_Half tag = 0;

  dwarf_tag (die, &tag, NULL);
  return tag;
}

static Dwarf_Die
first_child (DhDwarf *self, Dwarf_Die parent, guint depth)
{
  Dwarf_Die child;

  return parent != NULL && depth < MAX_DEPTH && dh_dwarf_try (self->handle, dwarf_child, parent, &child)
             ? child
             : NULL;
}

/* Functions */

static void
read_calls (DhDwarf *self, Unit *unit, Function *function, Dwarf_Die parent, guint caller, guint depth)
{
  for (Dwarf_Die die = first_child (self, parent, depth); die != NULL; dh_die_advance (self->handle, &die))
    {
      Dwarf_Half tag = tag_of (die);
      guint index = function->calls->len;

      if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block)
        read_calls (self, unit, function, die, caller, depth + 1);
      if (tag != DW_TAG_inlined_subroutine)
        continue;

      add_ranges (self, unit, die, function->call_ranges, index);
      g_array_append_vals (function->calls, &(Call){ offset_of (die), caller }, 1);
      read_calls (self, unit, function, die, index, depth + 1);
    }
}

static const Call *
get_call (DhDwarf *self, Function *function, guint index)
{
  Call *call = &g_array_index (function->calls, Call, index);
  dh_auto_die die = call->has_site ? NULL : dh_libdwarf_open_entry (self->library, call->offset);
  guint64 file = G_MAXUINT, line = 0;

  if (die != NULL)
    {
      dh_die_get_number (self->handle, die, DW_AT_call_file, &file);
      dh_die_get_number (self->handle, die, DW_AT_call_line, &line);
      *call = (Call){ call->offset, call->caller, TRUE, file, line };
    }
  return call;
}

static guint
find_innermost_call (DhDwarf *self, Unit *unit, Function *function, guint64 address)
{
  if (function->calls == NULL)
    {
      dh_auto_die die = dh_libdwarf_open_entry (self->library, function->offset);

      function->calls = g_array_new (FALSE, FALSE, sizeof (Call));
      function->call_ranges = g_array_new (FALSE, FALSE, sizeof (Range));
      read_calls (self, unit, function, die, NO_CALL, 0);
    }

  for (guint i = function->call_ranges->len; i > 0; i--)
    {
      const Range *range = &g_array_index (function->call_ranges, Range, i - 1);

      if (address >= range->start && address < range->end)
        return range->index;
    }
  return NO_CALL;
}

static void
clear_function (gpointer data)
{
  Function *function = data;

  g_clear_pointer (&function->calls, g_array_unref);
  g_clear_pointer (&function->call_ranges, g_array_unref);
}

static void
read_functions (DhDwarf *self, Unit *unit, Dwarf_Die parent, guint depth)
{
  for (Dwarf_Die die = first_child (self, parent, depth); die != NULL; dh_die_advance (self->handle, &die))
    {
      Dwarf_Half tag = tag_of (die);

      if (tag == DW_TAG_subprogram &&
          add_ranges (self, unit, die, unit->function_ranges, unit->functions->len))
        g_array_append_vals (unit->functions, &(Function){ .offset = offset_of (die) }, 1);
      if (tag == DW_TAG_namespace || tag == DW_TAG_module || unit->has_nested_functions_indexed)
        read_functions (self, unit, die, depth + 1);
    }
}

static void
index_functions (DhDwarf *self, Unit *unit)
{
  dh_auto_die die = dh_libdwarf_open_entry (self->library, unit->offset);

  g_array_set_size (unit->functions, 0);
  g_array_set_size (unit->function_ranges, 0);
  read_functions (self, unit, die, 0);
  g_array_sort (unit->function_ranges, dh_compare_addresses);
}

/* Few functions are defined inside types or other functions, and looking there means reading everything. */
static Function *
find_function (DhDwarf *self, Unit *unit, guint64 address)
{
  const Range *range = find_range (unit->function_ranges, address);

  if (range == NULL && !unit->has_nested_functions_indexed)
    {
      unit->has_nested_functions_indexed = TRUE;
      index_functions (self, unit);
      range = find_range (unit->function_ranges, address);
    }
  return range != NULL ? &g_array_index (unit->functions, Function, range->index) : NULL;
}

/* Units */

static void
index_unit (DhDwarf *self, Unit *unit)
{
  dh_auto_die die = dh_libdwarf_open_entry (self->library, unit->offset);
  guint64 offset;

  unit->files = dh_dwarf_names_get_files (self->names, unit->offset);
  if (die != NULL && dh_die_get_number (self->handle, die, DW_AT_stmt_list, &offset))
    unit->lines = dh_dwarf_lines_new (self->library, offset, self->first_code_address);

  unit->functions = g_array_new (FALSE, FALSE, sizeof (Function));
  unit->function_ranges = g_array_new (FALSE, FALSE, sizeof (Range));
  g_array_set_clear_func (unit->functions, clear_function);
  index_functions (self, unit);
}

static void
clear_unit (gpointer data)
{
  Unit *unit = data;

  g_clear_pointer (&unit->lines, dh_dwarf_lines_free);
  g_clear_pointer (&unit->functions, g_array_unref);
  g_clear_pointer (&unit->function_ranges, g_array_unref);
}

static void
add_unit (DhDwarf *self, Dwarf_Die die, Unit unit)
{
  guint64 language = 0;
  Dwarf_Addr base;

  if (dh_dwarf_try (self->handle, dwarf_lowpc, die, &base))
    unit.base_address = base;
  dh_die_get_number (self->handle, die, DW_AT_rnglists_base, &unit.range_table);
  dh_die_get_number (self->handle, die, DW_AT_language, &language);
  unit.is_c = language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
              language == DW_LANG_C11 || language == DW_LANG_Mips_Assembler;
  unit.has_scopes = !unit.is_c && language != DW_LANG_Go;
  if (add_ranges (self, &unit, die, self->unit_ranges, self->units->len))
    g_array_append_val (self->units, unit);
}

static void
read_units (DhDwarf *self)
{
  for (DhUnitHeader header; dh_libdwarf_next_unit (self->library, &header);)
    {
      dh_auto_die die = NULL;

      if (dh_dwarf_try (self->handle, dwarf_siblingof_b, self->handle, NULL, TRUE, &die))
        add_unit (self, die,
                  (Unit){ offset_of (die), header.version, header.address_size, header.offset_size });
    }
  g_array_sort (self->unit_ranges, dh_compare_addresses);
}

static guint64
find_first_code_address (DhElfFile *file)
{
  guint64 first = G_MAXUINT64;

  for (guint i = 0; i < file->sections->len; i++)
    {
      const GElf_Shdr *header = &g_array_index (file->sections, DhElfSection, i).header;

      if ((header->sh_flags & SHF_EXECINSTR) != 0)
        first = MIN (first, header->sh_addr);
    }
  return first;
}

DhDwarf *
dh_dwarf_new (DhElfFile *file, DhElfFile *shared_file)
{
  DhLibdwarf *library = dh_libdwarf_open (file);
  DhDwarf *self;

  if (library == NULL)
    return NULL;

  self = g_new0 (DhDwarf, 1);
  self->library = library;
  self->handle = dh_libdwarf_get_handle (library);
  self->ranges_left = MIN_RANGES + file->size;
  self->first_code_address = find_first_code_address (file);
  if (shared_file != NULL && (self->shared_library = dh_libdwarf_open (shared_file)) != NULL)
    dwarf_set_tied_dbg (self->handle, dh_libdwarf_get_handle (self->shared_library), NULL);

  self->names = dh_dwarf_names_new (library, self->shared_library);
  self->units = g_array_new (FALSE, FALSE, sizeof (Unit));
  self->unit_ranges = g_array_new (FALSE, FALSE, sizeof (Range));
  g_array_set_clear_func (self->units, clear_unit);
  read_units (self);
  if (self->units->len == 0)
    g_clear_pointer (&self, dh_dwarf_free);
  return self;
}

void
dh_dwarf_free (DhDwarf *self)
{
  g_array_unref (self->units);
  g_array_unref (self->unit_ranges);
  dh_dwarf_names_free (self->names);
  dh_libdwarf_free (self->library);
  g_clear_pointer (&self->shared_library, dh_libdwarf_free);
  g_free (self);
}

static DhSourcePlace
make_place (const Unit *unit, guint file, guint line)
{
  const char *path = dh_dwarf_files_get (unit->files, file);

  return (DhSourcePlace){ .file = path, .line = path != NULL ? line : 0 };
}

void
dh_dwarf_lookup (DhDwarf *self, guint64 address, const char *symbol, GArray *places)
{
  const Range *range = find_range (self->unit_ranges, address);
  guint file = G_MAXUINT, line = 0;
  Function *function;
  DhSourcePlace place;
  Unit *unit;

  if (range == NULL)
    return;
  unit = &g_array_index (self->units, Unit, range->index);
  if (unit->functions == NULL)
    index_unit (self, unit);

  if (unit->lines != NULL)
    dh_dwarf_lines_lookup (unit->lines, address, &file, &line);
  place = make_place (unit, file, line);

  function = find_function (self, unit, address);
  for (guint i = function != NULL ? find_innermost_call (self, unit, function, address) : NO_CALL;
       i != NO_CALL;)
    {
      const Call *call = get_call (self, function, i);

      dh_dwarf_names_fill (self->names, call->offset, unit->has_scopes, &place);
      g_array_append_val (places, place);
      place = make_place (unit, call->file, call->line);
      i = call->caller;
    }

  if (function != NULL)
    dh_dwarf_names_fill (self->names, function->offset, unit->has_scopes, &place);

  /* C libraries define a function under an inner name and export it under the one that callers know. */
  if (symbol != NULL && (place.name == NULL || unit->is_c))
    place.name = symbol;
  if (place.name != NULL || place.file != NULL)
    g_array_append_val (places, place);
}
