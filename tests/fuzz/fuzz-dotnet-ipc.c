/* Answers diagnostics commands with the input, cut into one reply for each connection at every "|". Seed it
 * with replies: "DOTNET_IPC_V1\0", a 16-bit size, 0xFF, 0 or 0xFF, two zeros and a payload. */
#include <sys/socket.h>
#include <unistd.h>

#include "diaghost/collect/dotnet/dh-dotnet-ipc.h"

/* As many as a command can take while it tries older forms. */
#define N_CONNECTIONS 3

int LLVMFuzzerTestOneInput (const guint8 *data, gsize len);

static void
run_command (DhDotnetIpc *ipc, guint which)
{
  const DhDotnetProvider provider = { "Fuzzed", 1, DH_LEVEL_VERBOSE, "key=value" };
  g_autoptr (GError) error = NULL;
  g_autoptr (DhDotnetInfo) info = NULL;
  g_autoptr (GSocket) stream = NULL;
  gboolean done;
  guint64 id;

  if (which == 0)
    done = (info = dh_dotnet_ipc_get_info (ipc, NULL, &error)) != NULL;
  else if (which == 1)
    done = (stream = dh_dotnet_ipc_start_session (ipc, &(DhEventPipeConfig){ &provider, 1 }, &id, NULL,
                                                  &error)) != NULL;
  else if (which == 2)
    done = dh_dotnet_ipc_set_variable (ipc, "NAME", "value", NULL, &error);
  else
    done = dh_dotnet_ipc_stop_session (ipc, 1, NULL, &error);

  g_assert_true (done == (error == NULL));
  g_assert_true (info == NULL || info->runtime_version == NULL ||
                 g_utf8_validate (info->runtime_version, -1, NULL));
}

/* Returns the runtime's end. */
static int
offer_reply (DhDotnetIpc *ipc, const guint8 *reply, gsize len)
{
  g_autoptr (GSocket) connection = NULL;
  int ends[2];

  g_assert_cmpint (socketpair (AF_UNIX, SOCK_STREAM, 0, ends), ==, 0);
  send (ends[0], reply, len, MSG_DONTWAIT);
  shutdown (ends[0], SHUT_WR);
  connection = g_socket_new_from_fd (ends[1], NULL);
  dh_dotnet_ipc_offer_connection (ipc, connection);
  return ends[0];
}

int
LLVMFuzzerTestOneInput (const guint8 *data, gsize len)
{
  for (guint which = 0; which < 4; which++)
    {
      g_autoptr (DhDotnetIpc) ipc = dh_dotnet_ipc_new_reversed (getpid ());
      const guint8 *reply = data, *end = data + len;
      int fds[N_CONNECTIONS];

      for (guint i = 0; i < N_CONNECTIONS; i++)
        {
          const guint8 *bar = memchr (reply, '|', end - reply);

          fds[i] = offer_reply (ipc, reply, (bar ?: end) - reply);
          reply = bar != NULL ? bar + 1 : end;
        }
      run_command (ipc, which);
      for (guint i = 0; i < N_CONNECTIONS; i++)
        close (fds[i]);
    }
  return 0;
}
