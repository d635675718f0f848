#include "diaghost/heap/dump/dh-core.h"

#include <gelf.h>
#include <sys/mman.h>

#include "base/dh-error.h"
#include "base/dh-mapped-file.h"
#include "base/dh-reader.h"
#include "diaghost/heap/dh-heap-type-name.h"

/* In an NT_PRSTATUS note. */
#define STATUS_THREAD_ID 32
#define STATUS_REGISTERS 112

typedef struct
{
  guint64 address;
  guint64 size;
  const guint8 *data;
} Segment;

typedef struct
{
  guint32 id;
  guint64 registers[DH_CORE_N_REGISTERS];
} Thread;

typedef struct
{
  guint64 address;
  char *path;
} File;

struct _DhCore
{
  GBytes *mapping;
  GArray *segments; /* by address */
  GArray *threads;
  GArray *files;
};

gboolean
dh_core_sniff (const guint8 *data, gsize len)
{
  return len > 17 && memcmp (data, ELFMAG, SELFMAG) == 0 && data[16] == ET_CORE && data[17] == 0;
}

static gpointer
get_data (const DhCore *self)
{
  return (gpointer) g_bytes_get_data (self->mapping, NULL);
}

static void
clear_file (gpointer data)
{
  g_free (((File *) data)->path);
}

void
dh_core_free (DhCore *self)
{
  g_clear_pointer (&self->mapping, g_bytes_unref);
  g_array_unref (self->segments);
  g_array_unref (self->threads);
  g_array_unref (self->files);
  g_free (self);
}

/* A count, a page size, that many {start, end, offset}, and then as many paths. */
static void
read_files (DhCore *self, DhReader note)
{
  guint64 count = dh_reader_u64 (&note);
  DhReader ranges;

  dh_reader_skip (&note, 8);
  if (count > dh_reader_left (&note) / 24)
    return;
  ranges = dh_reader_sub (&note, count * 24);
  for (guint64 i = 0; i < count; i++)
    {
      File file = { dh_reader_u64 (&ranges), NULL };
      const char *path = dh_reader_string (&note);

      dh_reader_skip (&ranges, 8);
      if (dh_reader_u64 (&ranges) == 0)
        {
          file.path = g_utf8_make_valid (path, -1);
          g_array_append_val (self->files, file);
        }
    }
}

static void
read_notes (DhCore *self, Elf *elf, const GElf_Phdr *header)
{
  Elf_Data *notes = elf_getdata_rawchunk (elf, header->p_offset, header->p_filesz, ELF_T_NHDR);
  gsize next = 0, name_offset, offset;
  GElf_Nhdr note;

  while (notes != NULL && (next = gelf_getnote (notes, next, &note, &name_offset, &offset)) > 0)
    {
      const guint8 *data = (const guint8 *) notes->d_buf + offset;
      Thread thread;

      if (note.n_type == NT_FILE)
        read_files (self, dh_reader_new (data, note.n_descsz));
      else if (note.n_type == NT_PRSTATUS && note.n_descsz >= STATUS_REGISTERS + sizeof thread.registers)
        {
          memcpy (&thread.id, data + STATUS_THREAD_ID, sizeof thread.id);
          memcpy (thread.registers, data + STATUS_REGISTERS, sizeof thread.registers);
          g_array_append_val (self->threads, thread);
        }
    }
}

/* Neighbours become one, so that an object that spans two mappings is one run of bytes. */
static void
add_segment (DhCore *self, Segment segment)
{
  Segment *last =
      self->segments->len > 0 ? &g_array_index (self->segments, Segment, self->segments->len - 1) : NULL;

  if (last != NULL && last->address + last->size == segment.address &&
      last->data + last->size == segment.data)
    last->size += segment.size;
  else
    g_array_append_val (self->segments, segment);
}

static int
compare_segments (gconstpointer a, gconstpointer b)
{
  const Segment *x = a, *y = b;

  return (x->address > y->address) - (x->address < y->address);
}

static gboolean
read_headers (DhCore *self, Elf *elf, GError **error)
{
  const guint8 *data = get_data (self);
  gsize len = dh_core_get_file_size (self), n_headers = 0;
  GElf_Phdr header;
  GElf_Ehdr file;

  if (gelf_getehdr (elf, &file) == NULL || file.e_type != ET_CORE || file.e_machine != EM_X86_64)
    return dh_fail (error, DH_ERROR_BAD_FILE,
                    "This is not a core dump of a Linux x86-64 process, or it is compressed; unpack it, or "
                    "open it with dotnet-dump");

  elf_getphdrnum (elf, &n_headers);
  for (gsize i = 0; i < n_headers && gelf_getphdr (elf, i, &header) != NULL; i++)
    {
      if (header.p_offset > len || header.p_filesz > len - header.p_offset)
        return dh_fail (error, DH_ERROR_TRUNCATED,
                        "The dump is cut short at %zu bytes; copy or collect it again", len);
      if (header.p_type == PT_NOTE && self->threads->len == 0)
        read_notes (self, elf, &header);
      else if (header.p_type == PT_LOAD && header.p_filesz > 0)
        add_segment (self, (Segment){ header.p_vaddr, header.p_filesz, data + header.p_offset });
    }
  g_array_sort (self->segments, compare_segments);
  return TRUE;
}

DhCore *
dh_core_open (const char *path, GError **error)
{
  g_autoptr (DhCore) self = g_new0 (DhCore, 1);
  gboolean ok;
  Elf *elf;

  self->segments = g_array_new (FALSE, FALSE, sizeof (Segment));
  self->threads = g_array_new (FALSE, FALSE, sizeof (Thread));
  self->files = g_array_new (FALSE, FALSE, sizeof (File));
  g_array_set_clear_func (self->files, clear_file);
  if ((self->mapping = dh_map_regular_file (path, error)) == NULL)
    return NULL;

  elf_version (EV_CURRENT);
  elf = elf_memory (get_data (self), dh_core_get_file_size (self));
  ok = read_headers (self, elf, error);
  elf_end (elf);
  return ok ? g_steal_pointer (&self) : NULL;
}

gsize
dh_core_get_file_size (const DhCore *self)
{
  return g_bytes_get_size (self->mapping);
}

gboolean
dh_core_check_unchanged (const DhCore *self, GError **error)
{
  return !dh_mapped_file_has_changed (get_data (self)) ||
         dh_fail (error, DH_ERROR_IO, "The dump changed while it was read; open it again");
}

void
dh_core_release_pages (const DhCore *self)
{
  madvise (get_data (self), dh_core_get_file_size (self), MADV_DONTNEED);
}

guint64
dh_core_find_file (const DhCore *self, const char *name, const char **out_path)
{
  for (guint i = 0; i < self->files->len; i++)
    {
      const File *file = &g_array_index (self->files, File, i);

      /* The name of a file that an update has replaced ends in " (deleted)". */
      if (g_str_has_prefix (dh_heap_module_name (file->path), name))
        {
          *out_path = file->path;
          return file->address;
        }
    }
  return 0;
}

gboolean
dh_core_get_registers (const DhCore *self, guint32 thread_id, guint64 out_registers[DH_CORE_N_REGISTERS])
{
  for (guint i = 0; i < self->threads->len; i++)
    {
      const Thread *thread = &g_array_index (self->threads, Thread, i);

      if (thread->id == thread_id)
        {
          memcpy (out_registers, thread->registers, sizeof thread->registers);
          return TRUE;
        }
    }
  return FALSE;
}

/* The bytes from address to the end of its segment. */
static Segment
find_rest (const DhCore *self, guint64 address)
{
  const Segment *segment = (const Segment *) self->segments->data;
  guint64 into;

  if (self->segments->len == 0)
    return (Segment){ 0 };
  for (guint n = self->segments->len; n > 1; n -= n / 2)
    segment += segment[n / 2].address <= address ? n / 2 : 0;

  into = address - segment->address;
  return into < segment->size ? (Segment){ address, segment->size - into, segment->data + into }
                              : (Segment){ 0 };
}

const guint8 *
dh_core_peek (const DhCore *self, guint64 address, guint64 n_bytes)
{
  Segment rest = find_rest (self, address);

  return n_bytes <= rest.size ? rest.data : NULL;
}

gsize
dh_core_read (const DhCore *self, guint64 address, guint8 *buffer, gsize n_bytes)
{
  gsize n_read = 0;

  for (Segment rest; n_read < n_bytes && (rest = find_rest (self, address + n_read)).size > 0;)
    {
      gsize n = MIN (rest.size, n_bytes - n_read);

      memcpy (buffer + n_read, rest.data, n);
      n_read += n;
    }
  return n_read;
}

guint64
dh_core_get_number (const DhCore *self, guint64 address, gsize n_bytes)
{
  guint64 value = 0;

  return dh_core_read (self, address, (guint8 *) &value, n_bytes) == n_bytes ? GUINT64_FROM_LE (value) : 0;
}
