#include "diaghost/heap/dump/dh-dac.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/dh-error.h"
#include "base/dh-mapped-file.h"

#define RUNTIME_LIBRARY "libcoreclr.so"

/* The first page of a library holds its build id, and is the same in memory as on disk. */
#define IDENTITY_SIZE 4096

#define MIN_CALL_SECONDS 3
#define BYTES_PER_CALL_SECOND (200 << 20)

#define COM_OK 0
#define COM_NOT_IMPLEMENTED ((gint32) 0x80004001)
#define COM_NO_INTERFACE ((gint32) 0x80004002)
#define COM_FAILED ((gint32) 0x80004005)

typedef struct
{
  guint32 a;
  guint16 b, c;
  guint8 d[8];
} Guid;

static const Guid target_id = {
  0x3e11ccee, 0xd08b, 0x43e5, { 0xaf, 0x01, 0x32, 0x71, 0x7a, 0x64, 0xda, 0x03 }
};
static const Guid sos_id = { 0x436f00f2, 0xb42a, 0x4b9f, { 0x87, 0x0c, 0xe7, 0x3d, 0xb6, 0x6a, 0xe9, 0x30 } };
static const Guid sos6_id = {
  0x11206399, 0x4b66, 0x4edb, { 0x98, 0xea, 0x85, 0x65, 0x4e, 0x59, 0xad, 0x45 }
};
static const Guid sos8_id = {
  0xc12f35a9, 0xe55c, 0x4520, { 0xa8, 0x94, 0xb3, 0xdc, 0x51, 0x65, 0xdf, 0xce }
};
static const Guid sos14_id = {
  0x9aa22aca, 0x6dc6, 0x4a0c, { 0xb4, 0xe0, 0x70, 0xd2, 0x41, 0x6b, 0x98, 0x37 }
};

struct _DhCom
{
  const gpointer *functions;
};

/* Our ICLRDataTarget, through which the library reads the dump. */
typedef struct
{
  DhCom com;
  const DhCore *core;
  guint64 runtime_base;
} Target;

/* Damage can send the library round in circles. Each second of CPU time spent within one call is counted, and
 * too many end the process. */
static volatile sig_atomic_t is_in_call, n_seconds_in_call, max_seconds_in_call;

static void
on_cpu_second (int signal_number)
{
  if (is_in_call && ++n_seconds_in_call >= max_seconds_in_call)
    _exit (EXIT_FAILURE);
}

static void
watch_calls (gsize file_size)
{
  max_seconds_in_call = MIN_CALL_SECONDS + file_size / BYTES_PER_CALL_SECOND;
  sigaction (SIGPROF, &(struct sigaction){ .sa_handler = on_cpu_second, .sa_flags = SA_RESTART }, NULL);
  setitimer (ITIMER_PROF, &(struct itimerval){ { 1, 0 }, { 1, 0 } }, NULL);
}

gboolean
dh_com_call (DhCom *object, guint slot, const guint64 arguments[5])
{
  gint32 (*function) (DhCom *, guint64, guint64, guint64, guint64, guint64) = object->functions[slot];
  gint32 result;

  n_seconds_in_call = 0;
  is_in_call++;
  result = function (object, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4]);
  is_in_call--;
  return result >= 0;
}

char *
dh_dac_dup_name (DhDac *self, guint slot, guint64 address)
{
  gunichar2 name[4096] = { 0 };
  guint32 needed;

  if (!DH_COM_CALL (self->sos, slot, address, G_N_ELEMENTS (name) - 1, DH_OUT (name), DH_OUT (&needed)))
    return NULL;
  return g_utf16_to_utf8 (name, -1, NULL, NULL, NULL);
}

static gint32
query_interface (Target *self, const Guid *id, gpointer *out_interface)
{
  *out_interface = memcmp (id, &target_id, sizeof *id) == 0 ? self : NULL;
  return *out_interface != NULL ? COM_OK : COM_NO_INTERFACE;
}

static guint32
count_references (Target *self)
{
  return 1;
}

static gint32
refuse (Target *self)
{
  return COM_NOT_IMPLEMENTED;
}

static gint32
get_machine (Target *self, guint32 *out_machine)
{
  *out_machine = 0x8664;
  return COM_OK;
}

static gint32
get_pointer_size (Target *self, guint32 *out_size)
{
  *out_size = 8;
  return COM_OK;
}

static gint32
get_image_base (Target *self, const gunichar2 *name, guint64 *out_base)
{
  *out_base = self->runtime_base;
  return COM_OK;
}

static gint32
read_memory (Target *self, guint64 address, guint8 *buffer, guint32 n_bytes, guint32 *out_n_read)
{
  *out_n_read = dh_core_read (self->core, address, buffer, n_bytes);
  return *out_n_read > 0 || n_bytes == 0 ? COM_OK : COM_FAILED;
}

/* Fills the integer and control registers of a Windows CONTEXT. */
static gint32
get_thread_context (Target *self, guint32 thread_id, guint32 flags, guint32 size, guint8 *context)
{
  /* Where the kernel keeps rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8 to r15 and rip, which start at 0x78. */
  static const guint8 order[] = { 10, 11, 12, 5, 19, 4, 13, 14, 9, 8, 7, 6, 3, 2, 1, 0, 16 };
  guint64 registers[DH_CORE_N_REGISTERS];

  if (size < 0x100 || !dh_core_get_registers (self->core, thread_id, registers))
    return COM_FAILED;
  memset (context, 0, size);
  memcpy (context + 0x30, &flags, sizeof flags);
  for (guint i = 0; i < G_N_ELEMENTS (order); i++)
    memcpy (context + 0x78 + 8 * i, &registers[order[i]], 8);
  return COM_OK;
}

static const gpointer target_functions[] = {
  query_interface,
  count_references,
  count_references,
  get_machine,
  get_pointer_size,
  get_image_base,
  read_memory,
  refuse, /* write memory */
  refuse, /* get a thread-local value */
  refuse, /* set one */
  refuse, /* get the current thread */
  get_thread_context,
  refuse, /* set a thread's context */
  refuse, /* private requests */
};

static char *
find_library_under (const char *dotnet_root, const guint8 *identity)
{
  g_autofree char *versions_path = g_build_filename (dotnet_root, "shared", "Microsoft.NETCore.App", NULL);
  g_autoptr (GDir) versions = g_path_is_absolute (dotnet_root) ? g_dir_open (versions_path, 0, NULL) : NULL;

  for (const char *version; versions != NULL && (version = g_dir_read_name (versions)) != NULL;)
    {
      g_autofree char *path = g_build_filename (versions_path, version, RUNTIME_LIBRARY, NULL);
      g_autoptr (GBytes) runtime = dh_map_regular_file (path, NULL);

      if (runtime != NULL && g_bytes_get_size (runtime) >= IDENTITY_SIZE &&
          memcmp (g_bytes_get_data (runtime, NULL), identity, IDENTITY_SIZE) == 0)
        return g_build_filename (versions_path, version, "libmscordaccore.so", NULL);
    }
  return NULL;
}

/* The folders come from the user's own environment. Nothing in the dump has a say, but which of them fits. */
static char *
find_installed_library (const guint8 *identity)
{
  g_autofree char *link = g_find_program_in_path ("dotnet");
  g_autofree char *program = link != NULL ? realpath (link, NULL) : NULL;
  g_autofree char *beside_program = program != NULL ? g_path_get_dirname (program) : NULL;
  g_autofree char *in_home = g_build_filename (g_get_home_dir (), ".dotnet", NULL);
  const char *roots[] = {
    g_getenv ("DOTNET_ROOT"), beside_program,      "/usr/share/dotnet",
    "/usr/lib/dotnet",        "/usr/lib64/dotnet", in_home,
  };
  char *library = NULL;

  for (guint i = 0; i < G_N_ELEMENTS (roots) && library == NULL; i++)
    if (roots[i] != NULL)
      library = find_library_under (roots[i], identity);
  return library;
}

static DhCom *
create_instance (const char *path, Target *target, GError **error)
{
  gpointer library = dlopen (path, RTLD_NOW | RTLD_LOCAL);
  int (*initialize) (void) = library != NULL ? dlsym (library, "DAC_PAL_InitializeDLL") : NULL;
  int (*attach) (gpointer, guint32, gpointer) = library != NULL ? dlsym (library, "DllMain") : NULL;
  gint32 (*create) (const Guid *, Target *, DhCom **) =
      library != NULL ? dlsym (library, "CLRDataCreateInstance") : NULL;
  DhCom *sos = NULL;

  if (attach == NULL || create == NULL || (initialize != NULL && initialize () != 0) ||
      !attach (library, 1, NULL))
    dh_fail (error, DH_ERROR_FAILED, "Cannot load %s; install that .NET runtime again", path);
  else if (create (&sos_id, target, &sos) < 0)
    dh_fail (error, DH_ERROR_BAD_FILE,
             "The runtime's own data is missing from the dump or damaged; collect a full dump again");
  return sos;
}

static DhCom *
find_interface (DhCom *object, const Guid *id)
{
  DhCom *found = NULL;

  return DH_COM_CALL (object, 0, DH_OUT (id), DH_OUT (&found)) ? found : NULL;
}

gboolean
dh_dac_open (DhDac *self, const DhCore *core, GError **error)
{
  static Target target = { { target_functions }, NULL, 0 };
  g_autofree char *library = NULL;
  const char *runtime_path = NULL;
  const guint8 *identity;

  target.core = core;
  target.runtime_base = dh_core_find_file (core, RUNTIME_LIBRARY, &runtime_path);
  if (runtime_path == NULL || (identity = dh_core_peek (core, target.runtime_base, IDENTITY_SIZE)) == NULL)
    return dh_fail (
        error, DH_ERROR_BAD_FILE,
        "The dump holds no shared .NET runtime; open a dump of a .NET program that is not published as "
        "a single file or with native AOT");
  if ((library = find_installed_library (identity)) == NULL)
    return dh_fail (
        error, DH_ERROR_FAILED,
        "No installed .NET has the runtime of this dump, which ran on %s; install that version, or point "
        "DOTNET_ROOT at it",
        runtime_path);
  if ((self->sos = create_instance (library, &target, error)) == NULL)
    return FALSE;

  watch_calls (dh_core_get_file_size (core));
  self->collectibles = find_interface (self->sos, &sos6_id);
  self->generations = find_interface (self->sos, &sos8_id);
  self->statics = find_interface (self->sos, &sos14_id);
  if (self->collectibles == NULL || self->generations == NULL)
    return dh_fail (error, DH_ERROR_FAILED,
                    "The dump's runtime is older than .NET 5; open it with dotnet-dump");
  return TRUE;
}
