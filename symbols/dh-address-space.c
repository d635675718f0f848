#include "symbols/dh-address-space.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "symbols/dh-bisect.h"

#define DELETED_SUFFIX " (deleted)"

/* Samples arrive nearly in order, so only the latest of the replaced mappings are ever asked for. */
#define MAX_HISTORY 4096

struct _DhAddressSpace
{
  DhImageSet *images;
  GArray *current; /* DhMapping, by address, without overlaps */
  GArray *history; /* DhMapping, in the order that they ended */
  guint last_found;
  guint64 version;
  gint64 changed_ns; /* the latest time of any change */
};

static void
note_change (DhAddressSpace *self, gint64 time_ns)
{
  static _Atomic guint64 n_versions;

  self->version = ++n_versions;
  self->changed_ns = MAX (self->changed_ns, time_ns);
}

DhAddressSpace *
dh_address_space_new (DhImageSet *images)
{
  DhAddressSpace *self = g_new0 (DhAddressSpace, 1);

  self->images = images;
  self->current = g_array_new (FALSE, FALSE, sizeof (DhMapping));
  self->history = g_array_new (FALSE, FALSE, sizeof (DhMapping));
  return self;
}

DhAddressSpace *
dh_address_space_fork (DhAddressSpace *parent)
{
  DhAddressSpace *self = dh_address_space_new (parent->images);

  g_array_append_vals (self->current, parent->current->data, parent->current->len);
  note_change (self, parent->changed_ns);
  return self;
}

void
dh_address_space_free (DhAddressSpace *self)
{
  g_array_unref (self->current);
  g_array_unref (self->history);
  g_free (self);
}

static void
retire (DhAddressSpace *self, DhMapping mapping, gint64 time_ns)
{
  if (self->history->len == 2 * MAX_HISTORY)
    g_array_remove_range (self->history, 0, MAX_HISTORY);
  mapping.until_ns = time_ns;
  g_array_append_val (self->history, mapping);
}

static DhMapping
slice (const DhMapping *mapping, guint64 start, guint64 end)
{
  DhMapping part = *mapping;

  part.start = MAX (start, mapping->start);
  part.end = MIN (end, mapping->end);
  part.offset += part.start - mapping->start;
  return part;
}

static gboolean
is_same_memory (const DhMapping *a, const DhMapping *b)
{
  return a->image == b->image && (a->image == NULL || a->start - a->offset == b->start - b->offset);
}

static void
insert (DhAddressSpace *self, DhMapping mapping)
{
  const DhMapping *all = (const DhMapping *) self->current->data;
  guint first = dh_bisect (all, self->current->len, sizeof *all, mapping.start), last, n_parts = 0;
  DhMapping parts[3];

  if (first > 0 && all[first - 1].end > mapping.start)
    first--;
  if (first < self->current->len && all[first].start <= mapping.start && all[first].end >= mapping.end &&
      is_same_memory (&all[first], &mapping))
    return;

  note_change (self, mapping.since_ns);
  for (last = first; last < self->current->len && all[last].start < mapping.end; last++)
    retire (self, slice (&all[last], mapping.start, mapping.end), mapping.since_ns);

  if (first < last && all[first].start < mapping.start)
    parts[n_parts++] = slice (&all[first], 0, mapping.start);
  parts[n_parts++] = mapping;
  if (first < last && all[last - 1].end > mapping.end)
    parts[n_parts++] = slice (&all[last - 1], mapping.end, G_MAXUINT64);

  g_array_remove_range (self->current, first, last - first);
  g_array_insert_vals (self->current, first, parts, n_parts);
}

static gboolean
is_anonymous (const char *path)
{
  static const char *const prefixes[] = { "//anon",  "/anon_hugepage", "/dev/zero", "/SYSV",
                                          "/memfd:", "[anon",          "[heap",     "[stack" };

  for (guint i = 0; i < G_N_ELEMENTS (prefixes); i++)
    if (g_str_has_prefix (path, prefixes[i]))
      return TRUE;
  return path[0] == '\0';
}

void
dh_address_space_map (DhAddressSpace *self, gint64 time_ns, guint64 start, guint64 length, guint64 offset,
                      const DhImageSource *source)
{
  DhMapping mapping = { start, start + MIN (length, G_MAXUINT64 - start), offset, time_ns, G_MAXINT64, NULL };

  if (mapping.end == start)
    return;

  if (!is_anonymous (source->path))
    {
      gsize suffix = g_str_has_suffix (source->path, DELETED_SUFFIX) ? strlen (DELETED_SUFFIX) : 0;
      g_autofree char *path = g_strndup (source->path, strlen (source->path) - suffix);
      DhImageSource plain = *source;

      plain.path = path;
      mapping.image = dh_image_set_get (self->images, &plain);
      if (path[0] == '[')
        mapping.offset = 0; /* old kernels give the address */
    }
  insert (self, mapping);
}

static void
map_line (DhAddressSpace *self, gint64 time_ns, const char *line, const char *proc_dir)
{
  g_autofree char *root = NULL, *handle = NULL;
  DhImageSource source = { 0 };
  guint64 start, end, offset;
  char permissions[5];
  int path_at = 0;

  if (sscanf (line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n", &start, &end, permissions,
              &offset, &source.inode, &path_at) < 5 ||
      strchr (permissions, 'x') == NULL || end < start)
    return;

  source.path = line + path_at;
  if (proc_dir != NULL)
    {
      source.root = root = g_strconcat (proc_dir, "/root", NULL);
      source.handle = handle = g_strdup_printf ("%s/map_files/%" PRIx64 "-%" PRIx64, proc_dir, start, end);
    }
  dh_address_space_map (self, time_ns, start, end - start, offset, &source);
}

void
dh_address_space_map_listing (DhAddressSpace *self, gint64 time_ns, const char *maps, const char *proc_dir)
{
  g_auto (GStrv) lines = g_strsplit (maps, "\n", -1);

  for (guint i = 0; lines[i] != NULL; i++)
    map_line (self, time_ns, lines[i], proc_dir);
}

void
dh_address_space_exec (DhAddressSpace *self, gint64 time_ns)
{
  note_change (self, time_ns);
  for (guint i = 0; i < self->current->len; i++)
    retire (self, g_array_index (self->current, DhMapping, i), time_ns);
  g_array_set_size (self->current, 0);
}

static inline gboolean
holds (const DhMapping *mapping, guint64 address)
{
  return address >= mapping->start && address < mapping->end;
}

static const DhMapping *
find_current (DhAddressSpace *self, guint64 address)
{
  const DhMapping *all = (const DhMapping *) self->current->data;
  guint n;

  if (self->last_found < self->current->len && holds (&all[self->last_found], address))
    return &all[self->last_found];

  n = dh_bisect (all, self->current->len, sizeof *all, address);
  if (n == 0 || !holds (&all[n - 1], address))
    return NULL;
  self->last_found = n - 1;
  return &all[n - 1];
}

const DhMapping *
dh_address_space_find (DhAddressSpace *self, guint64 address, gint64 time_ns)
{
  const DhMapping *found = find_current (self, address);

  /* The first mapping to end after that time is the one that was there. */
  for (guint i = self->history->len; i > 0 && (found == NULL || found->since_ns > time_ns); i--)
    {
      const DhMapping *old = &g_array_index (self->history, DhMapping, i - 1);

      if (old->until_ns <= time_ns)
        break;
      if (holds (old, address))
        found = old;
    }
  return found;
}

guint64
dh_address_space_get_version (DhAddressSpace *self, gint64 time_ns)
{
  return time_ns >= self->changed_ns ? self->version : 0;
}
