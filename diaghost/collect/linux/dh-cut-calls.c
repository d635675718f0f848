#include "diaghost/collect/linux/dh-cut-calls.h"

#include <errno.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/xattr.h>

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

/* On others, a short count is the end of a message. */
static gboolean
is_stream_socket (const char *path)
{
  static const char *const protocols[] = { "TCP", "TCPv6", "UNIX-STREAM", NULL };
  char protocol[32] = "";

  return getxattr (path, "system.sockprotoname", protocol, sizeof protocol - 1) > 0 &&
         g_strv_contains (protocols, protocol);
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
    case SYS_recvfrom:
      return traced->arguments[3] == MSG_WAITALL && is_stream_socket (path);
    case SYS_write:
    case SYS_writev:
      return stat (path, &file) == 0 && (S_ISFIFO (file.st_mode) || S_ISSOCK (file.st_mode) ||
                                         (S_ISCHR (file.st_mode) && major (file.st_rdev) == TERMINALS));
    case SYS_read:
      return stat (path, &file) == 0 && S_ISCHR (file.st_mode) && major (file.st_rdev) == MEMORY_DEVICES;
    default:
      return FALSE;
    }
}

/* Each of these turns a call that has done `result` bytes into one for more, and returns how many. */

static guint64
advance_buffer (DhTracedRegisters *call)
{
  guint64 *buffer = &call->arguments[call->syscall == SYS_getrandom ? 0 : 1], *count = buffer + 1;

  if ((guint64) call->result >= *count)
    return 0;
  *buffer += call->result;
  return *count -= call->result;
}

/* The program's vector must not change, so each of its remaining parts gets a write of its own. */
static guint64
advance_vector (int tid, DhTracedRegisters *call)
{
  struct iovec parts[IOV_MAX];
  gsize n_parts = MIN (call->arguments[2], IOV_MAX), size = n_parts * sizeof *parts;

  if (process_vm_readv (tid, &(struct iovec){ parts, size }, 1,
                        &(struct iovec){ GSIZE_TO_POINTER (call->arguments[1]), size }, 1,
                        0) != (gssize) size)
    return 0;

  for (gsize i = 0; i < n_parts; call->result -= parts[i++].iov_len)
    if ((gsize) call->result < parts[i].iov_len)
      {
        call->syscall = SYS_write;
        call->arguments[1] = GPOINTER_TO_SIZE (parts[i].iov_base);
        call->arguments[2] = parts[i].iov_len;
        return advance_buffer (call);
      }
  return 0;
}

guint64
dh_call_begin_rest (int tid, const DhTracedRegisters *traced)
{
  DhTracedRegisters rest = *traced;
  guint64 n_bytes;

  if (traced->syscall < 0 || traced->result <= 0)
    return 0;
  n_bytes = traced->syscall == SYS_writev ? advance_vector (tid, &rest) : advance_buffer (&rest);
  if (n_bytes == 0 || !goes_all_the_way (tid, traced))
    return 0;

  dh_traced_registers_call_again (tid, &rest);
  return n_bytes;
}
