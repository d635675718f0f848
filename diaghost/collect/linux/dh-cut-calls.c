#include "diaghost/collect/linux/dh-cut-calls.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#define FIRST_RESTART_ERRNO 512
#define LAST_RESTART_ERRNO 516
#define TERMINALS 136    /* the major number of /dev/pts */
#define MEMORY_DEVICES 1 /* the major number of /dev/zero and /dev/urandom */

gboolean
dh_call_was_asleep (const DhTracedRegisters *traced)
{
  return traced->syscall >= 0 && (traced->result == -EINTR || (traced->result <= -FIRST_RESTART_ERRNO &&
                                                               traced->result >= -LAST_RESTART_ERRNO));
}

void
dh_call_undo_failure (int tid, const DhTracedRegisters *traced)
{
  DhTracedRegisters restarting = *traced;

  /* A close that fails has closed its descriptor all the same. */
  restarting.result = DH_RESTART_RESULT;
  if (traced->syscall >= 0 && traced->syscall != SYS_close && traced->result == -EINTR)
    dh_traced_registers_write (tid, &restarting);
}

/* Whether the call, left in peace, goes on until it has done all that it was asked or can do no more. */
static gboolean
goes_all_the_way (int tid, const DhTracedRegisters *traced)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/fd/%d", tid, (int) traced->arguments[0]);
  struct stat file;

  switch (traced->syscall)
    {
    case SYS_sendto:
    case SYS_getrandom:
      return TRUE;
    case SYS_write:
      return stat (path, &file) == 0 && (S_ISFIFO (file.st_mode) || S_ISSOCK (file.st_mode) ||
                                         (S_ISCHR (file.st_mode) && major (file.st_rdev) == TERMINALS));
    case SYS_read:
      return stat (path, &file) == 0 && S_ISCHR (file.st_mode) && major (file.st_rdev) == MEMORY_DEVICES;
    default:
      return FALSE;
    }
}

gboolean
dh_call_begin_rest (int tid, const DhTracedRegisters *traced)
{
  DhTracedRegisters rest = *traced;
  guint64 *buffer = &rest.arguments[traced->syscall == SYS_getrandom ? 0 : 1], *count = buffer + 1;

  if (traced->syscall < 0 || traced->result <= 0 || (guint64) traced->result >= *count ||
      !goes_all_the_way (tid, traced))
    return FALSE;

  *buffer += traced->result;
  *count -= traced->result;
  rest.result = DH_RESTART_RESULT;
  dh_traced_registers_write (tid, &rest);
  return TRUE;
}
