#include "base/dh-mapped-file.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/dh-error.h"

/* The signal handler walks these without a lock, so they are reused and never freed. */
typedef struct Mapping
{
  struct Mapping *next;
  guint8 *_Atomic start; /* NULL while it is unused */
  _Atomic gsize size;
  _Atomic gboolean is_taken, was_cut;
  char *path; /* not a descriptor: a trace may name more files than can be open */
  struct stat status;
} Mapping;

static Mapping *_Atomic mappings;
static struct sigaction previous_action;
static gsize page_size;

static Mapping *
find_mapping (gconstpointer address)
{
  for (Mapping *mapping = mappings; mapping != NULL; mapping = mapping->next)
    {
      guint8 *start = mapping->start;

      if (start != NULL && GPOINTER_TO_SIZE (address) - GPOINTER_TO_SIZE (start) < mapping->size)
        return mapping;
    }
  return NULL;
}

static gpointer
map_zeros (gpointer address, gsize size)
{
  return mmap (address, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | (address != NULL ? MAP_FIXED : 0), -1,
               0);
}

/* Returning runs the faulting instruction again. */
static void
on_bus_error (int number, siginfo_t *info, void *context)
{
  Mapping *mapping = info->si_code > 0 ? find_mapping (info->si_addr) : NULL;

  if (mapping != NULL)
    {
      gsize kept = ((guint8 *) info->si_addr - mapping->start) / page_size * page_size;

      mapping->was_cut = TRUE;
      if (map_zeros (mapping->start + kept, mapping->size - kept) != MAP_FAILED)
        return;
    }
  sigaction (SIGBUS, &previous_action, NULL);
  if (info->si_code <= 0) /* it was sent, and would not come again */
    raise (SIGBUS);
}

static gpointer
catch_bus_errors (gpointer unused)
{
  page_size = getpagesize ();
  sigaction (SIGBUS, &(struct sigaction){ .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO },
             &previous_action);
  return NULL;
}

static Mapping *
take_mapping (void)
{
  Mapping *mapping;

  for (mapping = mappings; mapping != NULL; mapping = mapping->next)
    if (!atomic_exchange (&mapping->is_taken, TRUE))
      return mapping;

  mapping = g_new0 (Mapping, 1);
  mapping->is_taken = TRUE;
  while (!atomic_compare_exchange_weak (&mappings, &mapping->next, mapping))
    continue;
  return mapping;
}

static void
unmap (gpointer data)
{
  Mapping *mapping = data;

  munmap (atomic_exchange (&mapping->start, NULL), mapping->size + page_size);
  g_free (mapping->path);
  mapping->is_taken = FALSE;
}

static GBytes *
map_descriptor (int fd, const char *path)
{
  struct stat status;
  Mapping *mapping;
  guint8 *start;

  if (fstat (fd, &status) != 0 || (start = map_zeros (NULL, status.st_size + page_size)) == MAP_FAILED)
    return NULL;
  if (status.st_size > 0 &&
      mmap (start, status.st_size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED)
    {
      munmap (start, status.st_size + page_size);
      return NULL;
    }

  mapping = take_mapping ();
  mapping->path = g_strdup (path);
  mapping->status = status;
  mapping->was_cut = FALSE;
  mapping->size = status.st_size;
  mapping->start = start;
  return g_bytes_new_with_free_func (start, status.st_size, unmap, mapping);
}

GBytes *
dh_map_regular_file (const char *path, GError **error)
{
  static GOnce catching = G_ONCE_INIT;
  GBytes *bytes;
  int fd;

  /* A trace may name any path, and opening a pipe would wait for ever. */
  if (!g_file_test (path, G_FILE_TEST_IS_REGULAR))
    {
      dh_fail (error, DH_ERROR_NOT_FOUND, "There is no file at %s; check the path", path);
      return NULL;
    }

  g_once (&catching, catch_bus_errors, NULL);
  fd = open (path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  bytes = fd >= 0 ? map_descriptor (fd, path) : NULL;
  if (bytes == NULL)
    dh_fail_errno (error, "read %s", path);
  if (fd >= 0)
    close (fd);
  return bytes;
}

gboolean
dh_mapped_file_has_changed (gconstpointer address)
{
  const Mapping *mapping = find_mapping (address);
  struct stat now;

  if (mapping == NULL || mapping->was_cut)
    return mapping != NULL;
  return stat (mapping->path, &now) == 0 && now.st_dev == mapping->status.st_dev &&
         now.st_ino == mapping->status.st_ino && dh_file_was_written (&mapping->status, &now);
}
