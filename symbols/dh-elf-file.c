#include "symbols/dh-elf-file.h"

#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#include <zstd.h>
#ifdef __linux__
#include <sys/auxv.h>
#endif

#include "base/dh-error.h"
#include "base/dh-mapped-file.h"
#include "base/dh-memory.h"

#define COMPRESSION_ZSTD 2
#define MAX_COMPRESSION_RATIO 1032 /* deflate's limit, which no debug section nears */
#define USUAL_COMPRESSION_RATIO 16
#define MAX_SIZE_IN_MEMORY (256 << 10)
#define KERNEL_BUILD_ID_DIGITS 40

char *
dh_build_id_to_string (const guint8 *bytes, gsize size)
{
  GString *text = g_string_sized_new (size * 2);

  for (gsize i = 0; i < size; i++)
    g_string_append_printf (text, "%02x", bytes[i]);
  return g_string_free (text, FALSE);
}

gboolean
dh_build_id_matches (const char *actual, const char *wanted)
{
  if (actual == NULL)
    return FALSE;
  if (g_str_has_prefix (wanted, actual))
    return strspn (wanted + strlen (actual), "0") == strlen (wanted) - strlen (actual);
  return strlen (wanted) == KERNEL_BUILD_ID_DIGITS && g_str_has_prefix (actual, wanted);
}

static gboolean
holds (DhElfFile *self, guint64 offset, guint64 size)
{
  return offset <= self->size && size <= self->size - offset;
}

gboolean
dh_elf_file_read (DhElfFile *self, guint64 offset, void *buffer, gsize size)
{
  if (!holds (self, offset, size))
    return FALSE;
  if (self->memory != NULL)
    {
      memcpy (buffer, self->memory + offset, size);
      return TRUE;
    }

  for (gsize done = 0; done < size;)
    {
      gssize n = pread (self->fd, (guint8 *) buffer + done, size - done, offset + done);

      if (n == 0 || (n < 0 && errno != EINTR))
        return FALSE;
      done += MAX (n, 0);
    }
  return TRUE;
}

gboolean
dh_elf_file_has_changed (DhElfFile *self)
{
  struct stat status;

  return self->fd >= 0 && (fstat (self->fd, &status) != 0 || dh_file_was_written (&self->status, &status));
}

/* Reads the header of a compressed section, in the standard style or in GNU's older one. */
static void
read_compression (DhElfFile *self, DhElfSection *section)
{
  gboolean is_gnu = g_str_has_prefix (section->name, ".zdebug_");
  gboolean is_64 = self->header.e_ident[EI_CLASS] == ELFCLASS64;
  gboolean swap = (self->header.e_ident[EI_DATA] == ELFDATA2MSB) != (G_BYTE_ORDER == G_BIG_ENDIAN);
  guint size = is_64 && !is_gnu ? sizeof (Elf64_Chdr) : sizeof (Elf32_Chdr);
  guint32 words[6];
  guint64 wide;

  if (!is_gnu && (section->header.sh_flags & SHF_COMPRESSED) == 0)
    return;

  section->size = 0;
  if (section->header.sh_size < size || !dh_elf_file_read (self, section->header.sh_offset, words, size))
    return;

  section->compression_header_size = size;
  if (is_gnu)
    {
      g_autofree char *name = g_strconcat (".", section->name + strlen (".z"), NULL);

      memcpy (&wide, words + 1, sizeof wide);
      section->name = g_intern_string (name);
      section->compression = ELFCOMPRESS_ZLIB;
      section->size = GUINT64_FROM_BE (wide);
    }
  else if (is_64)
    {
      memcpy (&wide, words + 2, sizeof wide);
      section->size = swap ? GUINT64_SWAP_LE_BE (wide) : wide;
    }
  else
    section->size = swap ? GUINT32_SWAP_LE_BE (words[1]) : words[1];

  if (!is_gnu)
    section->compression = swap ? GUINT32_SWAP_LE_BE (words[0]) : words[0];
  if (section->compression == 0 || section->size / MAX_COMPRESSION_RATIO > section->header.sh_size)
    section->size = 0;
}

static void
read_sections (DhElfFile *self)
{
  size_t count, names;

  if (elf_getshdrnum (self->elf, &count) != 0 || elf_getshdrstrndx (self->elf, &names) != 0)
    return;

  for (size_t i = 0; i < count; i++)
    {
      DhElfSection section = { 0 };

      if (gelf_getshdr (elf_getscn (self->elf, i), &section.header) == NULL)
        return;
      section.name = elf_strptr (self->elf, names, section.header.sh_name) ?: "";
      if (section.header.sh_type != SHT_NOBITS &&
          holds (self, section.header.sh_offset, section.header.sh_size))
        {
          section.size = section.header.sh_size;
          read_compression (self, &section);
        }
      g_array_append_val (self->sections, section);
    }
}

static void
read_build_id (DhElfFile *self, guint64 offset, guint64 size)
{
  Elf_Data *data;
  size_t name, value;
  GElf_Nhdr note;

  if (self->build_id != NULL || !holds (self, offset, size) ||
      (data = elf_getdata_rawchunk (self->elf, offset, size, ELF_T_NHDR)) == NULL)
    return;

  for (size_t at = 0; (at = gelf_getnote (data, at, &note, &name, &value)) > 0;)
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU && note.n_descsz >= 2 &&
        memcmp ((const char *) data->d_buf + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0)
      {
        self->build_id = dh_build_id_to_string ((const guint8 *) data->d_buf + value, note.n_descsz);
        return;
      }
}

/* A separate debug file keeps the segments' addresses but not their offsets. Linkers pack segments, each at
 * an offset that matches its address within a page, so the offsets can be worked out again. */
static void
restore_segment_offsets (GArray *segments)
{
  guint64 end = 0;

  for (guint i = 0; i < segments->len; i++)
    {
      GElf_Phdr *segment = &g_array_index (segments, GElf_Phdr, i);

      segment->p_offset = end + ((segment->p_vaddr - end) & (MAX (segment->p_align, 1) - 1));
      segment->p_filesz = segment->p_memsz;
      end = segment->p_offset + segment->p_memsz;
    }
}

static void
read_segments (DhElfFile *self)
{
  gboolean has_lost_offsets = FALSE;
  size_t count = 0;
  GElf_Phdr segment;

  elf_getphdrnum (self->elf, &count);
  for (size_t i = 0; i < count && gelf_getphdr (self->elf, i, &segment) != NULL; i++)
    {
      if (segment.p_type == PT_NOTE)
        read_build_id (self, segment.p_offset, segment.p_filesz);
      if (segment.p_type != PT_LOAD)
        continue;
      has_lost_offsets |= (segment.p_flags & (PF_X | PF_W)) == PF_X && segment.p_filesz < segment.p_memsz;
      g_array_append_val (self->segments, segment);
    }

  if (has_lost_offsets)
    restore_segment_offsets (self->segments);
}

static gboolean
read_headers (DhElfFile *self)
{
  elf_version (EV_CURRENT);
  self->elf = self->memory != NULL ? elf_memory ((char *) self->memory, self->size)
                                   : elf_begin (self->fd, ELF_C_READ, NULL);
  if (elf_kind (self->elf) != ELF_K_ELF || gelf_getehdr (self->elf, &self->header) == NULL)
    return FALSE;

  self->cpu = dh_cpu_for_elf_machine (self->header.e_machine);
  read_sections (self);
  for (guint i = 0; i < self->sections->len; i++)
    {
      const GElf_Shdr *header = &g_array_index (self->sections, DhElfSection, i).header;

      if (header->sh_type == SHT_NOTE)
        read_build_id (self, header->sh_offset, header->sh_size);
    }
  read_segments (self);
  return TRUE;
}

static DhElfFile *
elf_file_new (const char *path)
{
  DhElfFile *self = g_new0 (DhElfFile, 1);

  self->fd = -1;
  self->path = g_strdup (path);
  self->sections = g_array_new (FALSE, FALSE, sizeof (DhElfSection));
  self->segments = g_array_new (FALSE, FALSE, sizeof (GElf_Phdr));
  return self;
}

/* `perf inject --jit` writes a small file for each method: more of them than we may keep open. */
static void
read_into_memory (DhElfFile *self)
{
  g_autofree guint8 *memory = g_malloc (self->size + 1);

  if (!dh_elf_file_read (self, 0, memory, self->size))
    return;
  self->memory = g_steal_pointer (&memory);
  close (self->fd);
  self->fd = -1;
}

/* A trace of a whole machine can name more programs than the usual limit. It is raised no sooner than that,
 * since programs that we start inherit it. */
static void
keep_room_for_files (int fd)
{
  struct rlimit limit;

  if (getrlimit (RLIMIT_NOFILE, &limit) == 0 && (rlim_t) fd > limit.rlim_cur / 2)
    setrlimit (RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

DhElfFile *
dh_elf_file_open (const char *path, GError **error)
{
  g_autoptr (DhElfFile) self = elf_file_new (path);
  struct stat status;

  /* The path may come from a trace, and merely opening a device or a pipe has effects. */
  if (stat (path, &status) != 0 ||
      (S_ISREG (status.st_mode) &&
       ((self->fd = open (path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) < 0 || fstat (self->fd, &status) != 0)))
    {
      int code = errno;

      g_set_error (error, G_FILE_ERROR, g_file_error_from_errno (code), "%s", g_strerror (code));
      return NULL;
    }

  self->status = status;
  self->size = status.st_size;
  if (self->fd >= 0 && self->size <= MAX_SIZE_IN_MEMORY)
    read_into_memory (self);
  else if (self->fd >= 0)
    keep_room_for_files (self->fd);
  if (!S_ISREG (status.st_mode) || !read_headers (self))
    {
      dh_fail (error, DH_ERROR_BAD_FILE, "%s is not an ELF file", path);
      return NULL;
    }
  return g_steal_pointer (&self);
}

DhElfFile *
dh_elf_file_open_own_vdso (void)
{
#if defined(__linux__) && GLIB_SIZEOF_VOID_P == 8
  const Elf64_Ehdr *header = (const Elf64_Ehdr *) getauxval (AT_SYSINFO_EHDR);
  g_autoptr (DhElfFile) self = elf_file_new ("[vdso]");

  if (header == NULL)
    return NULL;
  self->size = header->e_shoff + header->e_shnum * header->e_shentsize;
  self->memory = g_memdup2 (header, self->size);
  if (read_headers (self))
    return g_steal_pointer (&self);
#endif
  return NULL;
}

void
dh_elf_file_free (DhElfFile *self)
{
  elf_end (self->elf);
  if (self->fd >= 0)
    close (self->fd);
  g_array_unref (self->sections);
  g_array_unref (self->segments);
  g_free ((gpointer) self->memory);
  g_free (self->build_id);
  g_free (self->path);
  g_free (self);
}

const DhElfSection *
dh_elf_file_find_section (DhElfFile *self, const char *name)
{
  for (guint i = 0; i < self->sections->len; i++)
    {
      const DhElfSection *section = &g_array_index (self->sections, DhElfSection, i);

      if (section->size > 0 && strcmp (section->name, name) == 0)
        return section;
    }
  return NULL;
}

static gboolean
decompress (DhElfFile *self, const DhElfSection *section, guint8 *output)
{
  gsize size = section->header.sh_size - section->compression_header_size;
  g_autofree guint8 *input = g_try_malloc (size + 1);
  struct libdeflate_decompressor *zlib;
  enum libdeflate_result result;

  if (input == NULL || !dh_elf_file_read (self, section->header.sh_offset + section->compression_header_size,
                                          dh_memory_populate (input, size), size))
    return FALSE;
  if (section->compression == COMPRESSION_ZSTD)
    return ZSTD_decompress (output, section->size, input, size) == section->size;

  if ((zlib = libdeflate_alloc_decompressor ()) == NULL)
    return FALSE;
  result = libdeflate_zlib_decompress (zlib, input, size, output, section->size, NULL);
  libdeflate_free_decompressor (zlib);
  return result == LIBDEFLATE_SUCCESS;
}

GBytes *
dh_elf_file_read_section (DhElfFile *self, const DhElfSection *section)
{
  g_autofree guint8 *data = NULL;

  if (section == NULL || section->size == 0 || (data = g_try_malloc (section->size + 1)) == NULL)
    return NULL;
  dh_memory_populate (data, MIN (section->size, section->header.sh_size * USUAL_COMPRESSION_RATIO));
  if (section->compression != 0 ? !decompress (self, section, data)
                                : !dh_elf_file_read (self, section->header.sh_offset, data, section->size))
    return NULL;
  if (dh_elf_file_has_changed (self))
    return NULL;

  data[section->size] = '\0';
  return g_bytes_new_take (g_steal_pointer (&data), section->size);
}

GBytes *
dh_elf_file_read_named (DhElfFile *self, const char *name)
{
  return dh_elf_file_read_section (self, dh_elf_file_find_section (self, name));
}
