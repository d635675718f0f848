/* The agent's life in a process: finding the recorder, threads, fork, dlclose and exit. */
#include "diaghost/agent/dh-agent.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum
{
  HANDSHAKE_TIMEOUT_SECONDS = 5
};

DhAgentProcess dh_agent_process;
uint32_t dh_agent_tools = UINT32_MAX;

/* These outlive a fork. */
static struct sockaddr_un recorder_address = { .sun_family = AF_UNIX };
static socklen_t recorder_address_size;
static void *region_address;
static uint32_t n_connections;
static long forked_pid;
static pthread_key_t thread_end_key;

static DH_THREAD_LOCAL uint32_t thread_serial, thread_id;
static DH_THREAD_LOCAL volatile bool is_finding_next;

extern DhAgentNext __start_dh_agent_next[], __stop_dh_agent_next[];

DH_DECLARE_NEXT (dlclose);

void
dh_agent_find_next (void)
{
  int saved_errno = errno;
  bool has_failed = false;

  if (is_finding_next)
    return;

  is_finding_next = true;
  for (DhAgentNext *next = __start_dh_agent_next; next < __stop_dh_agent_next; next++)
    if (*next->function == NULL)
      {
        void *function = dlsym (RTLD_NEXT, next->name);
        void *versioned = next->version != NULL ? dlvsym (RTLD_NEXT, next->name, next->version) : NULL;

        has_failed |= function == NULL;
        *next->function = versioned != NULL ? versioned : function;
      }
  if (has_failed)
    dlerror ();
  is_finding_next = false;
  errno = saved_errno;
}

void *
dh_agent_map (size_t size)
{
  long address =
      DH_SYSCALL (mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);

  return address < 0 ? NULL : (void *) address;
}

static void
send_thread_name (DhAgentRegion *region)
{
  char name[16] = "";

  DH_SYSCALL (prctl, PR_GET_NAME, name);
  dh_agent_send_text (region, DH_EVENT_THREAD, &(DhAgentEvent){ 0 }, name);
}

uint32_t
dh_agent_get_tid (DhAgentRegion *region)
{
  if (DH_UNLIKELY (thread_serial != dh_agent_process.serial))
    {
      thread_id = (uint32_t) DH_SYSCALL (gettid);
      DH_STORE (thread_serial, dh_agent_process.serial);
      pthread_setspecific (thread_end_key, region);
      send_thread_name (region);
    }
  return thread_id;
}

static void
on_thread_end (void *unused)
{
  DhAgentRegion *region = dh_agent_process.region;

  (void) unused;
  dh_agent_calls_end_thread ();

  /* Most threads are named after their first event. */
  if (region != NULL && dh_agent_tools != 0)
    send_thread_name (region);
}

static void
on_fork_child (void)
{
  forked_pid = DH_SYSCALL (getpid);
}

static long
receive_descriptor (long connection)
{
  _Alignas(struct cmsghdr) char control[CMSG_SPACE (sizeof (int))] = { 0 };
  char byte;
  struct iovec data = { &byte, 1 };
  struct msghdr message = {
    .msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control
  };
  uint64_t deadline = dh_agent_now_ns () + HANDSHAKE_TIMEOUT_SECONDS * UINT64_C (1000000000);
  long received;
  int fd;

  do
    received = DH_SYSCALL (recvmsg, connection, &message, MSG_CMSG_CLOEXEC);
  while (received == -EINTR && dh_agent_now_ns () < deadline);
  if (received != 1 || message.msg_controllen < CMSG_LEN (sizeof fd))
    return -1;

  memcpy (&fd, CMSG_DATA ((struct cmsghdr *) control), sizeof fd);
  return fd;
}

/* Anyone may take the socket's name once the recorder has gone, and would be shown this process's stacks. */
static bool
is_trusted_peer (long connection)
{
  struct ucred peer;
  socklen_t size = sizeof peer;

  return DH_SYSCALL (getsockopt, connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         (peer.uid == 0 || peer.uid == (uid_t) DH_SYSCALL (geteuid));
}

static DhAgentRegion *
fetch_region (void)
{
  struct timeval timeout = { .tv_sec = HANDSHAKE_TIMEOUT_SECONDS };
  long connection = DH_SYSCALL (socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC);
  long fd = -1, address;

  if (connection < 0)
    return NULL;

  DH_SYSCALL (setsockopt, connection, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  DH_SYSCALL (setsockopt, connection, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  if (DH_SYSCALL (connect, connection, &recorder_address, recorder_address_size) == 0 &&
      is_trusted_peer (connection))
    fd = receive_descriptor (connection);
  DH_SYSCALL (close, connection);
  if (fd < 0)
    return NULL;

  /* A child maps its region over its parent's: a hook that a forking signal handler interrupted may still
   * hold pointers into it. */
  address = DH_SYSCALL (mmap, region_address, sizeof (DhAgentRegion), PROT_READ | PROT_WRITE,
                        MAP_SHARED | (region_address != NULL ? MAP_FIXED : 0), fd);
  DH_SYSCALL (close, fd);
  if (address < 0)
    return NULL;

  DH_SYSCALL (madvise, address, sizeof (DhAgentRegion), MADV_DONTDUMP);
  return region_address = (void *) address;
}

static bool
set_up_once (void)
{
  const char *name = secure_getenv (DH_AGENT_SOCKET_VARIABLE);

  if (name == NULL || strlen (name) >= sizeof recorder_address.sun_path)
    return false;

  memcpy (recorder_address.sun_path + 1, name, strlen (name));
  recorder_address_size = (socklen_t) (offsetof (struct sockaddr_un, sun_path) + 1 + strlen (name));
  return DH_SYSCALL (madvise, &dh_agent_process, sizeof dh_agent_process, MADV_WIPEONFORK) == 0 &&
         pthread_key_create (&thread_end_key, on_thread_end) == 0;
}

DH_SLOW_PATH DhAgentRegion *
dh_agent_connect (void)
{
  DhAgentRegion *region = NULL;

  /* Too early, or in a vfork child, which would connect its parent's memory under its own pid. */
  if (environ == NULL || is_finding_next || (forked_pid != 0 && forked_pid != DH_SYSCALL (getpid)))
    return NULL;
  if (!DH_SWAP_IF (dh_agent_process.has_connected, 0, 1))
    return dh_agent_process.region;

  if (n_connections > 0 || set_up_once ())
    region = fetch_region ();
  forked_pid = 0;
  dh_agent_process.serial = ++n_connections;
  dh_agent_tools = region != NULL ? region->tools : 0;
  DH_STORE (dh_agent_process.region, region);
  return region;
}

__attribute__ ((constructor)) static void
on_load (void)
{
  int saved_errno = errno;

  dh_agent_find_next ();
  pthread_atfork (NULL, NULL, on_fork_child);
  if (dh_agent_region_for (DH_AGENT_IO | DH_AGENT_ALLOCATIONS) != NULL)
    {
      DhAgentRegion *region = dh_agent_process.region;
      uint32_t tools = dh_agent_tools;

      dh_agent_tools = 0; /* what the dynamic linker allocates for us is not the program's */
      region->misses_streams = (tools & DH_AGENT_IO) && !dh_agent_io_hook_streams ();
      region->misses_allocator = (tools & DH_AGENT_ALLOCATIONS) && dh_agent_malloc_is_bypassed ();
      dh_agent_tools = tools;
    }
  errno = saved_errno;
}

__attribute__ ((destructor)) static void
on_exit_handlers_done (void)
{
  DhAgentRegion *region = dh_agent_process.region;

  if (region == NULL || dh_agent_tools == 0)
    return;

  send_thread_name (region);
  dh_agent_calls_end_process (region);
  dh_agent_show_maps (region);
}

/* Addresses are named later, so the recorder must catch up before they can change their meaning. */
DH_EXPORT int
dlclose (void *handle)
{
  DhAgentRegion *region = dh_agent_process.region;
  bool is_recording = region != NULL && (dh_agent_tools & ~(uint32_t) DH_AGENT_MARKS) != 0;
  int result;

  if (is_recording)
    dh_agent_send_and_wait (region, DH_EVENT_BARRIER, &(DhAgentEvent){ 0 });
  result = DH_NEXT (dlclose) (handle);
  dh_agent_throws_forget_libraries ();
  if (is_recording)
    dh_agent_send_and_wait (region, DH_EVENT_UNLOADED, &(DhAgentEvent){ 0 });
  return result;
}

/* AddressSanitizer ends a program in which another library is loaded before it, unless it is told this.
 * Its hooks still see every call, since ours pass them on. A program's own definition comes first. */
DH_EXPORT const char *__asan_default_options (void);

DH_EXPORT const char *
__asan_default_options (void)
{
  return "verify_asan_link_order=0";
}
