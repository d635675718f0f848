#include "diaghost/import/perf/dh-perf-kernel.h"

#include <stdio.h>

#include "base/dh-reader.h"
#include "diaghost/import/dh-frame-namer.h"
#include "symbols/dh-bisect.h"
#include "symbols/dh-demangle.h"
#include "symbols/dh-elf-file.h"

#define N_RECENT_FRAMES 8192
#define MAX_FUNCTION_SIZE (1 << 20)

typedef struct
{
  guint64 start, end;
  char *path;
} Region;

typedef struct
{
  guint64 address;
  guint32 frame, module;
  gboolean is_in_module;
  guint64 symbol_address;
  GString *symbol; /* the rest of its line, or NULL */
} Frame;

typedef struct
{
  guint64 address;
  const char *name;
  gboolean is_code;
} Symbol;

struct _DhPerfKernel
{
  DhBuilder *builder;
  GArray *regions; /* of modules, by address */
  GArray *frames;
  Frame recent[N_RECENT_FRAMES];
  char *anchor; /* the symbol by which to tell how far the kernel was moved at boot */
  guint64 anchor_address;
};

static void
clear_region (gpointer region)
{
  g_free (((Region *) region)->path);
}

static void
clear_frame (gpointer data)
{
  Frame *frame = data;

  if (frame->symbol != NULL)
    g_string_free (frame->symbol, TRUE);
}

DhPerfKernel *
dh_perf_kernel_new (DhBuilder *builder)
{
  DhPerfKernel *self = g_new0 (DhPerfKernel, 1);

  self->builder = builder;
  self->regions = g_array_new (FALSE, FALSE, sizeof (Region));
  self->frames = g_array_new (FALSE, FALSE, sizeof (Frame));
  g_array_set_clear_func (self->regions, clear_region);
  g_array_set_clear_func (self->frames, clear_frame);
  return self;
}

void
dh_perf_kernel_free (DhPerfKernel *self)
{
  g_array_unref (self->regions);
  g_array_unref (self->frames);
  g_free (self->anchor);
  g_free (self);
}

void
dh_perf_kernel_map (DhPerfKernel *self, guint64 start, guint64 length, guint64 offset, const char *path)
{
  if (g_str_has_prefix (path, DH_PERF_KERNEL_PATH))
    {
      g_free (self->anchor);
      self->anchor = g_strdup (path + strlen (DH_PERF_KERNEL_PATH));
      self->anchor_address = offset;
    }
  else
    g_array_insert_vals (self->regions,
                         dh_bisect (self->regions->data, self->regions->len, sizeof (Region), start),
                         &(Region){ start, start + length, g_strdup (path) }, 1);
}

guint32
dh_perf_kernel_frame (DhPerfKernel *self, guint64 address)
{
  Frame *frame = &self->recent[(address ^ address >> 12) % N_RECENT_FRAMES];
  const Region *region;
  gboolean is_new;

  if (frame->address == address && frame->frame != 0)
    return frame->frame;

  region = dh_bisect_array (self->regions, address);
  frame->address = address;
  frame->is_in_module = region != NULL && address < region->end;
  frame->module =
      dh_builder_module (self->builder, frame->is_in_module ? region->path : DH_PERF_KERNEL_PATH, NULL);
  frame->frame = dh_builder_frame (self->builder, frame->module, 0, address, &is_new);
  if (is_new)
    g_array_append_vals (self->frames, frame, 1);
  return frame->frame;
}

static gboolean
is_running_kernel (const char *build_id)
{
  g_autofree char *notes = NULL;
  DhReader reader = { .big_endian = G_BYTE_ORDER == G_BIG_ENDIAN };

  if (!g_file_get_contents ("/sys/kernel/notes", &notes, &reader.len, NULL))
    return FALSE;

  for (reader.data = (const guint8 *) notes; dh_reader_left (&reader) > 0; dh_reader_align (&reader, 4))
    {
      guint32 name_size = dh_reader_u32 (&reader), size = dh_reader_u32 (&reader),
              type = dh_reader_u32 (&reader);
      g_autofree char *found = NULL;
      DhReader value;

      dh_reader_skip (&reader, name_size);
      dh_reader_align (&reader, 4);
      value = dh_reader_sub (&reader, size);
      found = dh_build_id_to_string (value.data, value.len);
      if (type == NT_GNU_BUILD_ID && size > 0 && dh_build_id_matches (found, build_id))
        return TRUE;
    }
  return FALSE;
}

/* Without a build id, the running kernel is only a candidate. */
static FILE *
open_symbol_list (const char *build_id, GPtrArray *dependencies)
{
  FILE *list = NULL;

  if (build_id != NULL && strlen (build_id) > 2)
    {
      char *saved =
          g_strdup_printf ("%s/.debug/.build-id/%.2s/%s/kallsyms", g_get_home_dir (), build_id, build_id + 2);

      g_ptr_array_add (dependencies, saved);
      list = fopen (saved, "re");
    }
  if (list == NULL && (build_id == NULL || is_running_kernel (build_id)))
    list = fopen ("/proc/kallsyms", "re");
  return list;
}

/* A line is "ADDRESS TYPE name", and a tab and the module. Addresses that we may not see are 0. */
static Symbol
parse_symbol (char *line)
{
  Symbol symbol = { 0 };

  for (; g_ascii_isxdigit (*line); line++)
    symbol.address = symbol.address << 4 | ((*line & 0xf) + (*line > '9' ? 9 : 0));
  if (line[0] != ' ' || line[1] == '\0' || line[2] != ' ')
    return (Symbol){ 0 };
  symbol.is_code = strchr ("tTwW", line[1]) != NULL;
  symbol.name = line + 3;
  return symbol;
}

static gboolean
has_name (const Symbol *symbol, const char *name)
{
  return g_str_has_prefix (symbol->name, name) && strchr ("\t\n", symbol->name[strlen (name)]) != NULL;
}

/* Offers a symbol to the first frame at or above it. */
static void
offer (GArray *frames, guint64 address, const char *name)
{
  guint index = dh_bisect (frames->data, frames->len, sizeof (Frame), address - 1);
  Frame *frame = index < frames->len ? &g_array_index (frames, Frame, index) : NULL;

  if (frame == NULL || address < frame->symbol_address || frame->address - address >= MAX_FUNCTION_SIZE)
    return;
  frame->symbol_address = address;
  if (frame->symbol == NULL)
    frame->symbol = g_string_new (NULL);
  g_string_assign (frame->symbol, name);
}

/* Gives each frame the nearest symbol that lies between it and the frame before, and so keeps few of the
 * list. The anchor is among its first lines. Returns FALSE if the list cannot be trusted. */
static gboolean
read_symbols (DhPerfKernel *self, FILE *list, gboolean may_have_moved, guint64 *out_shift)
{
  g_autofree char *line = NULL;
  gboolean is_anchored = FALSE;
  gsize capacity = 0;

  while (!is_anchored && getline (&line, &capacity, list) > 0)
    {
      Symbol symbol = parse_symbol (line);

      is_anchored = symbol.address != 0 && has_name (&symbol, self->anchor);
      *out_shift = symbol.address - self->anchor_address;
    }
  if (!is_anchored || (*out_shift != 0 && !may_have_moved) || fseek (list, 0, SEEK_SET) != 0)
    return FALSE;

  while (getline (&line, &capacity, list) > 0)
    {
      Symbol symbol = parse_symbol (line);

      if (symbol.is_code && symbol.address != 0)
        offer (self->frames, symbol.address - *out_shift, symbol.name);
    }
  return TRUE;
}

static void
name_frames (DhPerfKernel *self, guint64 shift)
{
  const Frame *below = NULL; /* the last with a symbol */

  for (guint i = 0; i < self->frames->len; i++)
    {
      const Frame *frame = &g_array_index (self->frames, Frame, i);
      g_autofree char *linker_name = NULL, *name = NULL;

      below = frame->symbol != NULL ? frame : below;
      /* After another boot, modules lie elsewhere by amounts of their own. */
      if (below != NULL && frame->address - below->symbol_address < MAX_FUNCTION_SIZE &&
          (shift == 0 || !frame->is_in_module))
        {
          linker_name = g_strndup (below->symbol->str, strcspn (below->symbol->str, "\t\n"));
          name = dh_demangle (linker_name);
        }
      dh_name_frame_with_places (self->builder, frame->frame, frame->module, DH_CODE_KERNEL,
                                 &(DhSourcePlace){ .name = name }, 1);
    }
}

void
dh_perf_kernel_finish (DhPerfKernel *self, const char *build_id, gboolean is_this_host,
                       GPtrArray *dependencies)
{
  gboolean is_wanted =
      self->frames->len > 0 && self->anchor_address != 0 && (build_id != NULL || is_this_host);
  FILE *list = is_wanted ? open_symbol_list (build_id, dependencies) : NULL;
  gboolean has_symbols = FALSE;
  guint64 shift = 0;

  g_array_sort (self->frames, dh_compare_addresses);
  if (list != NULL)
    {
      char buffer[1 << 16];

      setvbuf (list, buffer, _IOFBF, sizeof buffer);
      has_symbols = read_symbols (self, list, build_id != NULL, &shift);
      fclose (list);
    }
  name_frames (self, shift);

  if (self->frames->len > 0 && !has_symbols)
    dh_builder_diagnose (
        self->builder, "missingBinary", DH_PERF_KERNEL_PATH,
        "The kernel's functions have no names, as its symbols are not readable here: open the "
        "file as the user who recorded it, or unpack `perf archive`'s output into ~/.debug.");
}
