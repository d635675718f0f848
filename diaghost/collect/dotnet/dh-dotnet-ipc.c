#include "diaghost/collect/dotnet/dh-dotnet-ipc.h"

#include <string.h>

#include "base/dh-slice.h"
#include "diaghost/collect/linux/dh-dotnet-process.h"
#include "diaghost/collect/linux/dh-proc.h"

#define MAGIC "DOTNET_IPC_V1"
#define HEADER_SIZE 20
#define SIZE_OFFSET 14
#define REPLY_ERROR 0xFF

#define COMMAND_DUMP 0x0101
#define COMMAND_STOP_TRACING 0x0201
#define COMMAND_COLLECT_TRACING 0x0202   /* .NET Core 3.0 */
#define COMMAND_COLLECT_TRACING_2 0x0203 /* 3.1: rundown can be declined */
#define COMMAND_COLLECT_TRACING_3 0x0204 /* 8: stacks can be declined */
#define COMMAND_PROCESS_INFO 0x0400
#define COMMAND_RESUME 0x0401
#define COMMAND_SET_VARIABLE 0x0403
#define COMMAND_PROCESS_INFO_2 0x0404

#define HRESULT_UNKNOWN_COMMAND 0x80131385U
#define FORMAT_NETTRACE 1
#define DEFAULT_BUFFER_MB 256

/* A process that is stopped, as by a debugger, never answers. */
#define TIMEOUT_S 30
#define NO_TIMEOUT 0
#define CONNECTION_POLL_US (50 * G_TIME_SPAN_MILLISECOND)

struct _DhDotnetIpc
{
  int pid;
  GAsyncQueue *connections; /* GSocket; NULL when we are the side that connects */
  int collect_command;      /* atomic: the newest that the runtime has not refused */
};

static DhDotnetIpc *
ipc_new (int pid)
{
  DhDotnetIpc *self = g_atomic_rc_box_new0 (DhDotnetIpc);

  self->pid = pid;
  self->collect_command = COMMAND_COLLECT_TRACING_3;
  return self;
}

DhDotnetIpc *
dh_dotnet_ipc_new_for_pid (int pid, GError **error)
{
  g_autoptr (GSocket) probe = dh_dotnet_process_connect (pid, NULL, error);

  return probe != NULL ? ipc_new (pid) : NULL;
}

DhDotnetIpc *
dh_dotnet_ipc_new_reversed (int pid)
{
  DhDotnetIpc *self = ipc_new (pid);

  self->connections = g_async_queue_new_full (g_object_unref);
  return self;
}

void
dh_dotnet_ipc_offer_connection (DhDotnetIpc *self, GSocket *connection)
{
  g_async_queue_push (self->connections, g_object_ref (connection));
}

void
dh_dotnet_ipc_drop_connections (DhDotnetIpc *self)
{
  GSocket *connection;

  while ((connection = g_async_queue_try_pop (self->connections)) != NULL)
    g_object_unref (connection);
}

DhDotnetIpc *
dh_dotnet_ipc_ref (DhDotnetIpc *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
ipc_clear (gpointer data)
{
  DhDotnetIpc *self = data;

  g_clear_pointer (&self->connections, g_async_queue_unref);
}

void
dh_dotnet_ipc_unref (DhDotnetIpc *self)
{
  g_atomic_rc_box_release_full (self, ipc_clear);
}

int
dh_dotnet_ipc_get_pid (DhDotnetIpc *self)
{
  return self->pid;
}

static void
put_number (GByteArray *message, guint64 value, guint n_bytes)
{
  value = GUINT64_TO_LE (value);
  g_byte_array_append (message, (const guint8 *) &value, n_bytes);
}

static void
put_string (GByteArray *message, const char *text)
{
  g_autofree char *valid = text != NULL && *text != '\0' ? g_utf8_make_valid (text, -1) : NULL;
  glong n_units = -1;
  g_autofree gunichar2 *units = valid != NULL ? g_utf8_to_utf16 (valid, -1, NULL, &n_units, NULL) : NULL;

  put_number (message, n_units + 1, 4);
  for (glong i = 0; units != NULL && i <= n_units; i++)
    put_number (message, units[i], 2);
}

static GByteArray *
message_new (guint command)
{
  GByteArray *message = g_byte_array_new ();

  g_byte_array_append (message, (const guint8 *) MAGIC, sizeof MAGIC);
  put_number (message, 0, 2);
  put_number (message, command >> 8, 1);
  put_number (message, command & 0xFF, 1);
  put_number (message, 0, 2);
  return message;
}

static GSocket *
take_connection (DhDotnetIpc *self, GCancellable *cancellable, GError **error)
{
  gint64 deadline = g_get_monotonic_time () + TIMEOUT_S * G_TIME_SPAN_SECOND;

  if (self->connections == NULL)
    return dh_dotnet_process_connect (self->pid, cancellable, error);

  while (!g_cancellable_set_error_if_cancelled (cancellable, error))
    {
      GSocket *socket = g_async_queue_timeout_pop (self->connections, CONNECTION_POLL_US);

      if (socket != NULL)
        return socket;
      if (!dh_proc_is_running (self->pid) || g_get_monotonic_time () > deadline)
        {
          g_set_error (error, G_IO_ERROR, G_IO_ERROR_CLOSED,
                       ".NET process %d no longer answers; check that it is still running", self->pid);
          break;
        }
    }

  return NULL;
}

gboolean
dh_dotnet_socket_receive (GSocket *socket, guint8 *buffer, gsize length, GCancellable *cancellable,
                          GError **error)
{
  for (gsize done = 0; done < length;)
    {
      gssize n = g_socket_receive (socket, (char *) buffer + done, length - done, cancellable, error);

      if (n == 0)
        g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CLOSED, "the connection was closed");
      if (n <= 0)
        return FALSE;
      done += n;
    }

  return TRUE;
}

static gboolean
send_message (GSocket *socket, GByteArray *message, GCancellable *cancellable, GError **error)
{
  message->data[SIZE_OFFSET] = message->len & 0xFF;
  message->data[SIZE_OFFSET + 1] = message->len >> 8;

  for (gsize done = 0; done < message->len;)
    {
      gssize n =
          g_socket_send (socket, (char *) message->data + done, message->len - done, cancellable, error);

      if (n < 0)
        return FALSE;
      done += n;
    }

  return TRUE;
}

static gboolean
check_hresult (GBytes *payload, GError **error)
{
  DhReader reader = dh_reader_for_bytes (payload);
  guint32 hresult = dh_reader_u32 (&reader);

  if (hresult == HRESULT_UNKNOWN_COMMAND)
    g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_NOT_SUPPORTED, "its runtime is too old for that");
  else if (hresult != 0)
    g_set_error (error, G_IO_ERROR, G_IO_ERROR_FAILED, "it answered with error 0x%08X", hresult);
  return hresult == 0;
}

static GBytes *
receive_reply (GSocket *socket, GCancellable *cancellable, GError **error)
{
  guint8 header[HEADER_SIZE];
  g_autofree guint8 *data = NULL;
  g_autoptr (GBytes) payload = NULL;
  gsize size;

  if (!dh_dotnet_socket_receive (socket, header, sizeof header, cancellable, error))
    return NULL;

  size = header[SIZE_OFFSET] | header[SIZE_OFFSET + 1] << 8;
  if (memcmp (header, MAGIC, sizeof MAGIC) != 0 || size < HEADER_SIZE)
    {
      g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_INVALID_DATA,
                           "its answer is not a diagnostics message");
      return NULL;
    }

  data = g_malloc (size);
  if (!dh_dotnet_socket_receive (socket, data, size - HEADER_SIZE, cancellable, error))
    return NULL;

  payload = g_bytes_new_take (g_steal_pointer (&data), size - HEADER_SIZE);
  if (header[SIZE_OFFSET + 3] != REPLY_ERROR)
    return g_steal_pointer (&payload);

  if (check_hresult (payload, error))
    g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_FAILED, "it refused without a reason");
  return NULL;
}

/* Returns the reply's payload, and in @out_socket the connection, for whatever follows the reply. */
static GBytes *
call (DhDotnetIpc *self, GByteArray *message, guint timeout_s, GSocket **out_socket,
      GCancellable *cancellable, GError **error)
{
  g_autoptr (GSocket) socket = NULL;
  GBytes *reply = NULL;

  if (message->len > G_MAXUINT16)
    {
      g_set_error_literal (
          error, G_IO_ERROR, G_IO_ERROR_MESSAGE_TOO_LARGE,
          "A .NET diagnostics command holds 64 KB at most; choose fewer providers or counters");
      return NULL;
    }

  socket = take_connection (self, cancellable, error);
  if (socket == NULL)
    return NULL;

  g_socket_set_timeout (socket, timeout_s);
  if (send_message (socket, message, cancellable, error))
    reply = receive_reply (socket, cancellable, error);
  g_socket_set_timeout (socket, NO_TIMEOUT);

  if (reply == NULL)
    g_prefix_error (
        error, "Check that .NET process %d is running and not paused, as it failed a command: ", self->pid);
  else if (out_socket != NULL)
    *out_socket = g_steal_pointer (&socket);
  return reply;
}

static GByteArray *
collect_message_new (guint command, const DhEventPipeConfig *config)
{
  GByteArray *message = message_new (command);

  put_number (message, config->buffer_mb != 0 ? config->buffer_mb : DEFAULT_BUFFER_MB, 4);
  put_number (message, FORMAT_NETTRACE, 4);
  if (command >= COMMAND_COLLECT_TRACING_2)
    put_number (message, config->rundown != FALSE, 1);
  if (command >= COMMAND_COLLECT_TRACING_3)
    put_number (message, config->stacks != FALSE, 1);

  put_number (message, config->n_providers, 4);
  for (guint i = 0; i < config->n_providers; i++)
    {
      put_number (message, config->providers[i].keywords, 8);
      put_number (message, config->providers[i].level, 4);
      put_string (message, config->providers[i].name);
      put_string (message, config->providers[i].arguments);
    }

  return message;
}

GSocket *
dh_dotnet_ipc_start_session (DhDotnetIpc *self, const DhEventPipeConfig *config, guint64 *out_session_id,
                             GCancellable *cancellable, GError **error)
{
  for (int command = g_atomic_int_get (&self->collect_command);; command--)
    {
      g_autoptr (GByteArray) message = collect_message_new (command, config);
      g_autoptr (GError) local_error = NULL;
      GSocket *socket = NULL;
      g_autoptr (GBytes) reply = call (self, message, TIMEOUT_S, &socket, cancellable, &local_error);

      if (reply != NULL)
        {
          DhReader reader = dh_reader_for_bytes (reply);

          g_atomic_int_set (&self->collect_command, command);
          *out_session_id = dh_reader_u64 (&reader);
          return socket;
        }

      if (command == COMMAND_COLLECT_TRACING ||
          !g_error_matches (local_error, G_IO_ERROR, G_IO_ERROR_NOT_SUPPORTED))
        {
          g_propagate_error (error, g_steal_pointer (&local_error));
          return NULL;
        }
    }
}

gboolean
dh_dotnet_ipc_stop_session (DhDotnetIpc *self, guint64 session_id, GCancellable *cancellable, GError **error)
{
  g_autoptr (GByteArray) message = message_new (COMMAND_STOP_TRACING);
  g_autoptr (GBytes) reply = NULL;

  put_number (message, session_id, 8);
  reply = call (self, message, NO_TIMEOUT, NULL, cancellable, error);
  return reply != NULL;
}

gboolean
dh_dotnet_ipc_write_dump (DhDotnetIpc *self, const char *path, DhDotnetDumpType type,
                          GCancellable *cancellable, GError **error)
{
  g_autoptr (GByteArray) message = message_new (COMMAND_DUMP);
  g_autoptr (GBytes) reply = NULL;

  put_string (message, path);
  put_number (message, type, 4);
  put_number (message, 0, 4);
  reply = call (self, message, NO_TIMEOUT, NULL, cancellable, error);
  return reply != NULL && check_hresult (reply, error);
}

gboolean
dh_dotnet_ipc_resume (DhDotnetIpc *self, GCancellable *cancellable, GError **error)
{
  g_autoptr (GByteArray) message = message_new (COMMAND_RESUME);
  g_autoptr (GBytes) reply = call (self, message, TIMEOUT_S, NULL, cancellable, error);

  return reply != NULL;
}

gboolean
dh_dotnet_ipc_set_variable (DhDotnetIpc *self, const char *name, const char *value, GCancellable *cancellable,
                            GError **error)
{
  g_autoptr (GByteArray) message = message_new (COMMAND_SET_VARIABLE);
  g_autoptr (GBytes) reply = NULL;

  put_string (message, name);
  put_string (message, value);
  reply = call (self, message, TIMEOUT_S, NULL, cancellable, error);
  return reply != NULL && check_hresult (reply, error);
}

static char *
read_string (DhReader *reader)
{
  guint32 n_units = dh_reader_u32 (reader);
  GString *text = g_string_new (NULL);

  if (n_units > 0)
    dh_reader_utf16_string (reader, text);
  return g_string_free (text, n_units == 0);
}

DhDotnetInfo *
dh_dotnet_ipc_get_info (DhDotnetIpc *self, GCancellable *cancellable, GError **error)
{
  g_autoptr (GByteArray) message = message_new (COMMAND_PROCESS_INFO_2);
  g_autoptr (GByteArray) older_message = message_new (COMMAND_PROCESS_INFO);
  g_autoptr (GError) local_error = NULL;
  g_autoptr (GBytes) reply = call (self, message, TIMEOUT_S, NULL, cancellable, &local_error);
  DhDotnetInfo *info;
  DhReader reader;

  if (g_error_matches (local_error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT))
    g_propagate_error (error, g_steal_pointer (&local_error));
  else if (reply == NULL)
    reply = call (self, older_message, TIMEOUT_S, NULL, cancellable, error);
  if (reply == NULL)
    return NULL;

  reader = dh_reader_for_bytes (reply);
  dh_reader_skip (&reader, 8 + 16); /* pid and runtime cookie */
  info = g_new0 (DhDotnetInfo, 1);
  info->command_line = read_string (&reader);
  info->os = read_string (&reader);
  info->arch = read_string (&reader);
  info->entry_assembly = read_string (&reader);
  info->runtime_version = read_string (&reader);
  return info;
}

void
dh_dotnet_info_free (DhDotnetInfo *self)
{
  g_free (self->command_line);
  g_free (self->os);
  g_free (self->arch);
  g_free (self->entry_assembly);
  g_free (self->runtime_version);
  g_free (self);
}
