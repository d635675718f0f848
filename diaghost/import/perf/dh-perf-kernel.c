#include "diaghost/import/perf/dh-perf-kernel.h"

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
} Frame;

typedef struct
{
  guint64 address;
  const char *name;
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

DhPerfKernel *
dh_perf_kernel_new (DhBuilder *builder)
{
  DhPerfKernel *self = g_new0 (DhPerfKernel, 1);

  self->builder = builder;
  self->regions = g_array_new (FALSE, FALSE, sizeof (Region));
  self->frames = g_array_new (FALSE, FALSE, sizeof (Frame));
  g_array_set_clear_func (self->regions, clear_region);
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
static char *
read_symbol_list (const char *build_id)
{
  char *text = NULL;

  if (build_id != NULL && strlen (build_id) > 2)
    {
      g_autofree char *saved =
          g_strdup_printf ("%s/.debug/.build-id/%.2s/%s/kallsyms", g_get_home_dir (), build_id, build_id + 2);

      g_file_get_contents (saved, &text, NULL, NULL);
    }
  if (text == NULL && (build_id == NULL || is_running_kernel (build_id)))
    g_file_get_contents ("/proc/kallsyms", &text, NULL, NULL);
  return text;
}

/* Lines are "ADDRESS TYPE name", and a tab and the module. Returns the anchor's address, or 0. */
static guint64
read_symbols (DhPerfKernel *self, char *text, GArray *symbols)
{
  guint64 anchor_address = 0;

  for (char *line = text, *end; line != NULL && (end = strchr (line, '\n')) != NULL; line = end + 1)
    {
      char *rest;
      Symbol symbol = { g_ascii_strtoull (line, &rest, 16) };

      if (end - rest < 4 || symbol.address == 0)
        continue;
      symbol.name = rest + 3;
      rest[3 + strcspn (symbol.name, "\t\n")] = '\0';
      if (g_strcmp0 (symbol.name, self->anchor) == 0)
        anchor_address = symbol.address;
      if (strchr ("tTwW", rest[1]) != NULL)
        g_array_append_val (symbols, symbol);
    }
  g_array_sort (symbols, dh_compare_addresses);
  return anchor_address;
}

void
dh_perf_kernel_finish (DhPerfKernel *self, const char *build_id, gboolean is_this_host)
{
  g_autoptr (GArray) symbols = g_array_new (FALSE, FALSE, sizeof (Symbol));
  g_autofree char *text = self->frames->len > 0 ? read_symbol_list (build_id) : NULL;
  guint64 anchor_address = read_symbols (self, text, symbols), shift = anchor_address - self->anchor_address;
  gboolean is_usable =
      anchor_address != 0 && self->anchor_address != 0 && (build_id != NULL || (shift == 0 && is_this_host));

  for (guint i = 0; i < self->frames->len; i++)
    {
      const Frame *frame = &g_array_index (self->frames, Frame, i);
      const Symbol *symbol = dh_bisect_array (symbols, frame->address + shift);
      g_autofree char *name = NULL;

      /* After another boot, modules lie elsewhere by amounts of their own. */
      if (is_usable && symbol != NULL && frame->address + shift - symbol->address < MAX_FUNCTION_SIZE &&
          (shift == 0 || !frame->is_in_module))
        name = dh_demangle (symbol->name);
      dh_name_frame_with_places (self->builder, frame->frame, frame->module, DH_CODE_KERNEL,
                                 &(DhSourcePlace){ .name = name }, 1);
    }

  if (self->frames->len > 0 && !is_usable)
    dh_builder_diagnose (
        self->builder, "missingBinary", DH_PERF_KERNEL_PATH,
        "The kernel's functions have no names, as its symbols are not readable here: open the "
        "file as the user who recorded it, or unpack `perf archive`'s output into ~/.debug.");
}
