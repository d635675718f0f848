/* Reads and writes, of files and sockets alike. A descriptor is named when it is first used, so it does not
 * matter how it was opened or whether it was inherited. */
#undef _FORTIFY_SOURCE   /* which would define some of these functions itself */
#undef _FILE_OFFSET_BITS /* which would rename some */

#include "diaghost/agent/dh-agent.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

static uint64_t *
known_file_of (int fd)
{
  return &dh_agent_process.known_files[(uint16_t) fd];
}

/* Gives false if the socket may yet get another name. */
static bool
send_socket (DhAgentRegion *region, int fd, const struct stat *status)
{
  DhAgentSocket info = { .inode = status->st_ino,
                         .local_size = sizeof info.local,
                         .peer_size = sizeof info.peer };
  socklen_t type_size = sizeof info.type;
  DhAgentEvent *event;

  DH_SYSCALL (getsockopt, fd, SOL_SOCKET, SO_TYPE, &info.type, &type_size);
  if (DH_SYSCALL (getsockname, fd, info.local, &info.local_size) != 0)
    info.local_size = 0;
  if (DH_SYSCALL (getpeername, fd, info.peer, &info.peer_size) != 0)
    info.peer_size = 0;

  event = dh_agent_begin_event (
      region, &(DhAgentEvent){ .subject = (uint64_t) fd, .detail = DH_AGENT_FILE_SOCKET }, sizeof info);
  if (event == NULL)
    return false;

  memcpy (event->text, &info, sizeof info);
  dh_agent_commit (event, DH_EVENT_FILE);
  return info.peer_size != 0 || info.type == SOCK_DGRAM;
}

static DhAgentFileKind
kind_of (mode_t mode)
{
  if (S_ISREG (mode))
    return DH_AGENT_FILE_REGULAR;
  if (S_ISFIFO (mode))
    return DH_AGENT_FILE_PIPE;
  return S_ISCHR (mode) || S_ISBLK (mode) ? DH_AGENT_FILE_DEVICE : DH_AGENT_FILE_OTHER;
}

/* The path goes straight into the ring, since a signal handler's stack may have no room for it. */
static bool
send_path (DhAgentRegion *region, int fd, const struct stat *status)
{
  static const char folder[] = "/proc/thread-self/fd/", deleted[] = " (deleted)";
  char link[sizeof folder + 10] = "", *start = link + sizeof link - 1;
  DhAgentEvent fields = { .subject = (uint64_t) fd, .detail = kind_of (status->st_mode) };
  DhAgentEvent *event = dh_agent_begin_event (region, &fields, DH_AGENT_MAX_TEXT + 1);
  long length;

  if (event == NULL)
    return false;

  do
    *--start = (char) ('0' + fd % 10);
  while ((fd /= 10) != 0);
  start = memcpy (start - (sizeof folder - 1), folder, sizeof folder - 1);

  length = DH_SYSCALL (readlink, start, event->text, DH_AGENT_MAX_TEXT) - (long) strlen (deleted);
  if (status->st_nlink == 0 && length > 0 && strcmp (event->text + length, deleted) == 0)
    event->text[length] = '\0';
  dh_agent_commit (event, DH_EVENT_FILE);
  return true;
}

/* Descriptors are replaced in more ways than can be hooked, so each use checks the inode. Inodes are reused
 * at once, so close () is hooked as well. */
static bool
introduce_file (DhAgentRegion *region, int fd)
{
  struct stat status;
  uint64_t identity;

  if (DH_SYSCALL (fstat, fd, &status) != 0)
    return false;

  identity =
      ((status.st_ino * UINT64_C (0x9e3779b97f4a7c15) + status.st_dev) * 65537 + (uint64_t) fd) << 1 | 1;
  if (DH_LOAD (*known_file_of (fd)) != identity)
    {
      bool is_final =
          S_ISSOCK (status.st_mode) ? send_socket (region, fd, &status) : send_path (region, fd, &status);

      DH_STORE (*known_file_of (fd), is_final ? identity : 0);
    }
  return true;
}

static void
forget_file (int fd)
{
  if (dh_agent_tools & DH_AGENT_IO)
    DH_STORE (*known_file_of (fd), 0);
}

typedef struct
{
  DhAgentRegion *region; /* NULL if the operation is not recorded */
  int fd;
  uint64_t start_ticks;
} Operation;

static inline Operation
begin_operation (int fd)
{
  DhAgentRegion *region = dh_agent_active_region_for (DH_AGENT_IO);

  if (region == NULL || !introduce_file (region, fd))
    return (Operation){ 0 };
  return (Operation){ region, fd, dh_agent_ticks (region) };
}

/* One that failed counts too, with no bytes: it may have waited long for its timeout. */
static void
end_operation (const Operation *operation, DhAgentEventKind kind, ssize_t n_bytes, DhAgentRegisters caller)
{
  uint64_t now;

  if (operation->region == NULL)
    return;

  now = dh_agent_ticks (operation->region);
  dh_agent_send (
      operation->region, kind,
      &(DhAgentEvent){ .ticks = now,
                       .stack = dh_agent_capture_stack (operation->region, caller),
                       .subject = (uint64_t) operation->fd,
                       .amount = n_bytes > 0 ? (uint64_t) n_bytes : 0,
                       .detail = now > operation->start_ticks ? now - operation->start_ticks : 0 });
}

/* `n_bytes` may use `result`. */
#define DEFINE_HOOK(type, name, kind, n_bytes, parameters, ...)                                              \
  DH_EXPORT type name parameters;                                                                            \
  DH_DECLARE_NEXT (name);                                                                                    \
  DH_EXPORT type name parameters                                                                             \
  {                                                                                                          \
    Operation operation = begin_operation (fd);                                                              \
    type result = DH_NEXT (name) (fd, ##__VA_ARGS__);                                                        \
                                                                                                             \
    end_operation (&operation, kind, n_bytes, DH_CALLER);                                                    \
    return result;                                                                                           \
  }

#define DEFINE_READ(name, ...) DEFINE_HOOK (ssize_t, name, DH_EVENT_READ, result, __VA_ARGS__)
#define DEFINE_WRITE(name, ...) DEFINE_HOOK (ssize_t, name, DH_EVENT_WRITE, result, __VA_ARGS__)

/* Peeked bytes will be read again. */
#define DEFINE_RECEIVE(name, ...)                                                                            \
  DEFINE_HOOK (ssize_t, name, DH_EVENT_READ, (flags & MSG_PEEK) ? 0 : result, __VA_ARGS__)

/* The time goes to the side that is read. */
#define DEFINE_COPY(name, parameters, ...)                                                                   \
  DH_DECLARE_NEXT (name);                                                                                    \
  DH_EXPORT ssize_t name parameters                                                                          \
  {                                                                                                          \
    Operation writing = begin_operation (to), reading = begin_operation (from);                              \
    ssize_t result = DH_NEXT (name) (__VA_ARGS__);                                                           \
                                                                                                             \
    writing.start_ticks = UINT64_MAX;                                                                        \
    end_operation (&reading, DH_EVENT_READ, result, DH_CALLER);                                              \
    end_operation (&writing, DH_EVENT_WRITE, result, DH_CALLER);                                             \
    return result;                                                                                           \
  }

#define DEFINE_POSITIONED(suffix)                                                                            \
  DEFINE_READ (pread##suffix, (int fd, void *data, size_t size, off_t at), data, size, at)                   \
  DEFINE_READ (__pread##suffix##_chk, (int fd, void *data, size_t size, off_t at, size_t room), data, size,  \
               at, room)                                                                                     \
  DEFINE_READ (preadv##suffix, (int fd, const struct iovec *parts, int n, off_t at), parts, n, at)           \
  DEFINE_WRITE (pwrite##suffix, (int fd, const void *data, size_t size, off_t at), data, size, at)           \
  DEFINE_WRITE (pwritev##suffix, (int fd, const struct iovec *parts, int n, off_t at), parts, n, at)         \
  DEFINE_COPY (sendfile##suffix, (int to, int from, off_t *at, size_t size), to, from, at, size)

#define DEFINE_FLAGGED(suffix)                                                                               \
  DEFINE_READ (preadv##suffix, (int fd, const struct iovec *parts, int n, off_t at, int flags), parts, n,    \
               at, flags)                                                                                    \
  DEFINE_WRITE (pwritev##suffix, (int fd, const struct iovec *parts, int n, off_t at, int flags), parts, n,  \
                at, flags)

static ssize_t
sum_messages (const struct mmsghdr *messages, int n_messages)
{
  ssize_t n_bytes = 0;

  for (int i = 0; i < n_messages; i++)
    n_bytes += messages[i].msg_len;
  return n_bytes;
}

/* clang-format off */
DEFINE_READ (read, (int fd, void *data, size_t size), data, size)
DEFINE_READ (__read_chk, (int fd, void *data, size_t size, size_t room), data, size, room)
DEFINE_READ (readv, (int fd, const struct iovec *parts, int n), parts, n)
DEFINE_WRITE (write, (int fd, const void *data, size_t size), data, size)
DEFINE_WRITE (writev, (int fd, const struct iovec *parts, int n), parts, n)
DEFINE_POSITIONED ()
DEFINE_POSITIONED (64)
DEFINE_FLAGGED (2)
DEFINE_FLAGGED (64v2)

DEFINE_RECEIVE (recv, (int fd, void *data, size_t size, int flags), data, size, flags)
DEFINE_RECEIVE (__recv_chk, (int fd, void *data, size_t size, size_t room, int flags), data, size, room, flags)
DEFINE_RECEIVE (recvfrom, (int fd, void *data, size_t size, int flags, __SOCKADDR_ARG peer, socklen_t *length),
                data, size, flags, peer, length)
DEFINE_RECEIVE (__recvfrom_chk,
                (int fd, void *data, size_t size, size_t room, int flags, __SOCKADDR_ARG peer, socklen_t *length),
                data, size, room, flags, peer, length)
DEFINE_RECEIVE (recvmsg, (int fd, struct msghdr *message, int flags), message, flags)
DEFINE_HOOK (int, recvmmsg, DH_EVENT_READ, (flags & MSG_PEEK) ? 0 : sum_messages (messages, result),
             (int fd, struct mmsghdr *messages, unsigned n, int flags, struct timespec *timeout),
             messages, n, flags, timeout)

DEFINE_WRITE (send, (int fd, const void *data, size_t size, int flags), data, size, flags)
DEFINE_WRITE (sendto, (int fd, const void *data, size_t size, int flags, __CONST_SOCKADDR_ARG peer, socklen_t length),
              data, size, flags, peer, length)
DEFINE_WRITE (sendmsg, (int fd, const struct msghdr *message, int flags), message, flags)
DEFINE_HOOK (int, sendmmsg, DH_EVENT_WRITE, sum_messages (messages, result),
             (int fd, struct mmsghdr *messages, unsigned n, int flags), messages, n, flags)

DEFINE_COPY (splice, (int from, off_t *from_at, int to, off_t *to_at, size_t size, unsigned flags),
             from, from_at, to, to_at, size, flags)
DEFINE_COPY (copy_file_range, (int from, off_t *from_at, int to, off_t *to_at, size_t size, unsigned flags),
             from, from_at, to, to_at, size, flags)

DEFINE_HOOK (int, fsync, DH_EVENT_FLUSH, 0, (int fd))
DEFINE_HOOK (int, fdatasync, DH_EVENT_FLUSH, 0, (int fd))
/* clang-format on */

DH_DECLARE_NEXT (close);

DH_EXPORT int
close (int fd)
{
  forget_file (fd);
  return DH_NEXT (close) (fd);
}

/* glibc's streams reach the kernel without passing any symbol that can be preloaded. They do call through
 * tables, in which these three are replaced. */

ssize_t _IO_file_read (FILE *stream, void *data, ssize_t size);
ssize_t _IO_file_write (FILE *stream, const void *data, ssize_t size);
int _IO_file_close (FILE *stream);

DH_DECLARE_NEXT (_IO_file_read);
DH_DECLARE_NEXT (_IO_file_write);
DH_DECLARE_NEXT (_IO_file_close);

static ssize_t
read_stream (FILE *stream, void *data, ssize_t size)
{
  Operation operation = begin_operation (stream->_fileno);
  ssize_t result = next__IO_file_read (stream, data, size);

  end_operation (&operation, DH_EVENT_READ, result, DH_CALLER);
  return result;
}

static ssize_t
write_stream (FILE *stream, const void *data, ssize_t size)
{
  Operation operation = begin_operation (stream->_fileno);
  ssize_t result = next__IO_file_write (stream, data, size);

  end_operation (&operation, DH_EVENT_WRITE, result, DH_CALLER);
  return result;
}

static int
close_stream (FILE *stream)
{
  forget_file (stream->_fileno);
  return next__IO_file_close (stream);
}

static void
replace_stream_functions (void **slot, void **end)
{
  for (; slot < end; slot++)
    if (*slot == (void *) next__IO_file_read)
      *slot = (void *) read_stream;
    else if (*slot == (void *) next__IO_file_write)
      *slot = (void *) write_stream;
    else if (*slot == (void *) next__IO_file_close)
      *slot = (void *) close_stream;
}

/* The tables lie in the part of libc that is made read-only after relocation. */
static int
hook_stream_tables (struct dl_phdr_info *library, size_t size, void *table)
{
  (void) size;
  for (const ElfW (Phdr) *segment = library->dlpi_phdr; segment < library->dlpi_phdr + library->dlpi_phnum;
       segment++)
    {
      uint64_t start = library->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
      uint64_t first_page = start - start % DH_PAGE_BYTES, length = end - end % DH_PAGE_BYTES - first_page;

      if (segment->p_type != PT_GNU_RELRO || (uint64_t) table < start || (uint64_t) table >= end)
        continue;

      if (DH_SYSCALL (mprotect, first_page, length, PROT_READ | PROT_WRITE) == 0)
        {
          replace_stream_functions ((void **) (start & ~UINT64_C (7)), (void **) end);
          DH_SYSCALL (mprotect, first_page, length, PROT_READ);
          return 1;
        }
    }
  return 0;
}

bool
dh_agent_io_hook_streams (void)
{
  return next__IO_file_read != NULL && next__IO_file_write != NULL && next__IO_file_close != NULL &&
         dl_iterate_phdr (hook_stream_tables, dlsym (RTLD_NEXT, "_IO_file_jumps")) != 0;
}
