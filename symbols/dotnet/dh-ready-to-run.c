#include "symbols/dotnet/dh-ready-to-run.h"

#include "symbols/dotnet/dh-metadata.h"

#define MAGIC 0x00525452 /* "RTR" */
#define CLI_HEADER_NATIVE_HEADER 64

#define SECTION_FUNCTIONS 102
#define SECTION_METHOD_ENTRIES 103
#define SECTION_DEBUG_INFO 105

#define VERSION_PACKED_BOUNDS 16 /* .NET 10 */
#define VERSION_NEWEST 16

/* The machine number is XORed with one for the system. Only x86-64 functions say where they end. */
#define MACHINE_X64 0x8664
#define SYSTEM_LINUX 0x7B79
#define SYSTEM_APPLE 0x4644
#define FUNCTION_SIZE 12

#define ARRAY_BLOCK 16
#define MAX_HANDLERS 256

struct _DhReadyToRun
{
  guint version;
  DhReader functions, entries, debug_info;
  guint32 n_functions;
  guint32 *tokens; /* by function, made when first needed */
};

/* Bits, lowest first. */
typedef struct
{
  DhReader *reader;
  guint64 bits;
  guint n_bits;
} BitReader;

static guint32
read_bits (BitReader *self, guint count)
{
  guint32 value;

  for (; self->n_bits < count; self->n_bits += 8)
    self->bits |= (guint64) dh_reader_u8 (self->reader) << self->n_bits;

  value = self->bits & ((G_GUINT64_CONSTANT (1) << count) - 1);
  self->bits >>= count;
  self->n_bits -= count;
  return value;
}

/* Three bits to a nibble, highest first; the fourth says that more follow. */
static guint32
read_nibbles (BitReader *self)
{
  guint32 value = 0, nibble;

  do
    {
      nibble = read_bits (self, 4);
      value = value << 3 | (nibble & 7);
    }
  while (nibble & 8);

  return value;
}

/* The count of low one bits in the first byte is the count of further bytes. */
static guint32
read_number (DhReader *reader)
{
  guint32 value = dh_reader_u8 (reader);
  guint n_more = __builtin_ctz (~value);

  if (n_more >= 4)
    return dh_reader_u32 (reader);

  for (guint i = 1; i <= n_more; i++)
    value |= (guint32) dh_reader_u8 (reader) << (8 * i);
  return value >> (n_more + 1);
}

/* A sparse array is a table of blocks, each a binary tree over the low bits of the index. This moves @array
 * to the element, if there is one. */
static gboolean
seek_element (DhReader *array, guint32 index)
{
  guint32 header = read_number (array);
  guint width = 1U << MIN (header & 3, 2);
  gsize base = array->pos;
  BitReader offset = { array, 0, 0 };

  if (index >= header >> 2)
    return FALSE;

  dh_reader_skip (array, (gsize) width * (index / ARRAY_BLOCK));
  dh_reader_seek (array, base + read_bits (&offset, 8 * width));

  for (guint bit = ARRAY_BLOCK / 2; bit > 0; bit /= 2)
    {
      gsize start = array->pos;
      guint32 node = read_number (array);

      if ((node & 3) == 0)
        return !array->failed && node >> 2 == index % ARRAY_BLOCK;
      if ((node & (index & bit ? 2 : 1)) == 0)
        return FALSE;
      if (index & bit)
        dh_reader_seek (array, start + (node >> 2));
    }

  return !array->failed;
}

DhReadyToRun *
dh_ready_to_run_new (DhPe *pe)
{
  DhReader header = dh_pe_get_directory (pe, DH_PE_DIRECTORY_CLI);
  guint system = dh_pe_get_machine (pe) ^ MACHINE_X64;
  DhReadyToRun *self;

  dh_reader_skip (&header, CLI_HEADER_NATIVE_HEADER);
  header = dh_pe_at (pe, dh_reader_u32 (&header));
  if (dh_reader_u32 (&header) != MAGIC || (system != 0 && system != SYSTEM_LINUX && system != SYSTEM_APPLE))
    return NULL;

  self = g_new0 (DhReadyToRun, 1);
  self->version = dh_reader_u16 (&header);
  dh_reader_skip (&header, 6);
  for (guint32 n = dh_reader_u32 (&header); n > 0 && !header.failed; n--)
    {
      guint32 type = dh_reader_u32 (&header);
      DhReader section = dh_pe_read_range (pe, &header);

      if (type == SECTION_FUNCTIONS)
        self->functions = section;
      else if (type == SECTION_METHOD_ENTRIES)
        self->entries = section;
      else if (type == SECTION_DEBUG_INFO)
        self->debug_info = section;
    }

  self->n_functions = self->functions.len / FUNCTION_SIZE;
  return self;
}

void
dh_ready_to_run_free (DhReadyToRun *self)
{
  g_free (self->tokens);
  g_free (self);
}

static gboolean
get_function_of_row (DhReadyToRun *self, guint32 row, guint32 *out_index)
{
  DhReader entry = self->entries;
  guint32 value;

  if (row == 0 || !seek_element (&entry, row - 1))
    return FALSE;

  /* The low bit says that a list of fixups follows, and then takes another. */
  value = read_number (&entry);
  *out_index = value >> (value & 1 ? 2 : 1);
  return *out_index < self->n_functions;
}

static guint32
get_token (DhReadyToRun *self, guint32 index)
{
  if (self->tokens == NULL)
    {
      DhReader header = self->entries;
      guint32 n_rows = read_number (&header) >> 2;
      guint32 function;

      n_rows = MIN (n_rows, header.len * ARRAY_BLOCK);
      self->tokens = g_new0 (guint32, self->n_functions);
      for (guint32 row = 1; row <= n_rows; row++)
        if (get_function_of_row (self, row, &function))
          self->tokens[function] = DH_TOKEN (DH_METADATA_METHOD_DEF, row);
    }

  return self->tokens[index];
}

static guint32
get_edge (DhReadyToRun *self, guint32 index, gboolean end)
{
  DhReader field = dh_reader_slice (&self->functions, (gsize) index * FUNCTION_SIZE + (end ? 4 : 0), 4);

  return dh_reader_u32 (&field);
}

/* An exception handler is a function of its own, which follows its method and has no entry or debug record.
 */
static gboolean
starts_method (DhReadyToRun *self, guint32 index)
{
  DhReader debug_info = self->debug_info;

  return seek_element (&debug_info, index) || get_token (self, index) != 0;
}

static void
describe_method (DhReadyToRun *self, guint32 index, DhPrecompiledMethod *out_method)
{
  guint32 last = index;

  while (last + 1 < self->n_functions && last - index < MAX_HANDLERS && !starts_method (self, last + 1) &&
         get_edge (self, last + 1, FALSE) == get_edge (self, last, TRUE))
    last++;

  out_method->index = index;
  out_method->token = get_token (self, index);
  out_method->rva = get_edge (self, index, FALSE);
  out_method->size = get_edge (self, last, TRUE) - out_method->rva;
}

gboolean
dh_ready_to_run_find (DhReadyToRun *self, guint32 rva, DhPrecompiledMethod *out_method)
{
  guint32 low = 0, high = self->n_functions;

  while (low < high)
    {
      guint32 middle = low + (high - low) / 2;

      if (get_edge (self, middle, TRUE) <= rva)
        low = middle + 1;
      else
        high = middle;
    }

  if (low == self->n_functions || get_edge (self, low, FALSE) > rva)
    return FALSE;

  while (low > 0 && high - low < MAX_HANDLERS && !starts_method (self, low) &&
         get_edge (self, low - 1, TRUE) == get_edge (self, low, FALSE))
    low--;

  describe_method (self, low, out_method);
  return rva - out_method->rva < out_method->size;
}

gboolean
dh_ready_to_run_find_token (DhReadyToRun *self, guint32 token, DhPrecompiledMethod *out_method)
{
  guint32 index;

  if (DH_TOKEN_TABLE (token) != DH_METADATA_METHOD_DEF ||
      !get_function_of_row (self, DH_TOKEN_ROW (token), &index))
    return FALSE;

  describe_method (self, index, out_method);
  return TRUE;
}

static GArray *
read_bounds (DhReader *reader, gboolean packed)
{
  g_autoptr (GArray) map = g_array_new (FALSE, FALSE, sizeof (DhIlMapping));
  BitReader bits = { reader, 0, 0 };
  guint32 count = read_nibbles (&bits);
  guint32 delta_bits = packed ? read_nibbles (&bits) + 1 : 0;
  guint32 il_bits = packed ? read_nibbles (&bits) + 1 : 0;
  DhIlMapping entry = { 0 };

  if (delta_bits > 32 || il_bits > 32)
    return NULL;
  if (packed)
    bits = (BitReader){ reader, 0, 0 };

  /* Each entry also has flags, first if packed and else last. */
  for (; count > 0 && !reader->failed; count--)
    {
      if (packed)
        read_bits (&bits, 2);
      entry.native_offset += packed ? read_bits (&bits, delta_bits) : read_nibbles (&bits);
      entry.il_offset = (packed ? read_bits (&bits, il_bits) : read_nibbles (&bits)) + DH_IL_EPILOGUE;
      if (!packed)
        read_nibbles (&bits);
      g_array_append_val (map, entry);
    }

  return reader->failed ? NULL : g_steal_pointer (&map);
}

GArray *
dh_ready_to_run_dup_il_map (DhReadyToRun *self, const DhPrecompiledMethod *method)
{
  DhReader record = self->debug_info, bounds;
  BitReader sizes = { &record, 0, 0 };
  guint32 look_back, bounds_size;
  gsize start;

  if (self->version > VERSION_NEWEST || !seek_element (&record, method->index))
    return NULL;

  /* Methods with the same record share it. */
  start = record.pos;
  look_back = read_number (&record);
  if (look_back != 0)
    dh_reader_seek (&record, start - look_back);

  bounds_size = read_nibbles (&sizes);
  read_nibbles (&sizes); /* the size of the variables */
  bounds = dh_reader_sub (&record, bounds_size);
  return read_bounds (&bounds, self->version >= VERSION_PACKED_BOUNDS);
}
