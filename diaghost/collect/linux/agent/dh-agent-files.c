/* Reads and writes, by stack and by file or socket. */
#include "diaghost/collect/linux/agent/dh-agent-peer.h"
#include "diaghost/model/dh-standard-tables.h"

#include <gio/gunixsocketaddress.h>
#include <string.h>
#include <sys/socket.h>

/* In the order of the columns. */
enum
{
  READ_BYTES,
  WRITTEN_BYTES,
  READS,
  WRITES,
  FLUSHES,
  WAIT_NS,
  N_VALUES
};

static const DhColumn file_columns[] = {
  DH_TEXT_COLUMN ("path", "File"),
  DH_TEXT_COLUMN ("kind", "Kind"),
  { "readBytes", "Read", "bytes", DH_COLUMN_NUMBER, DH_FOLD_SUM },
  { "writtenBytes", "Written", "bytes", DH_COLUMN_NUMBER, DH_FOLD_SUM },
  { "reads", "Reads", "count", DH_COLUMN_NUMBER, DH_FOLD_SUM },
  { "writes", "Writes", "count", DH_COLUMN_NUMBER, DH_FOLD_SUM },
  { "flushes", "Flushes", "count", DH_COLUMN_NUMBER, DH_FOLD_SUM },
  { "waitNs", "Time", "nanoseconds", DH_COLUMN_NUMBER, DH_FOLD_SUM },
  { "timeMs", "First", "milliseconds", DH_COLUMN_TIME, DH_FOLD_MIN, .hidden = TRUE },
  { "thread", "Thread", NULL, DH_COLUMN_THREAD, DH_FOLD_FIRST, .hidden = TRUE },
  { "stack", "Stack", NULL, DH_COLUMN_STACK, DH_FOLD_FIRST, .hidden = TRUE },
};
static const DhTableSpec files_table = DH_TABLE_SPEC ("files", "Files", file_columns, "waitNs", TRUE);

static const char *const kind_names[DH_N_AGENT_FILE_KINDS] = { "file", "socket", "pipe", "device", "other" };

typedef struct
{
  guint32 name; /* in the pool */
  guint32 kind;
} File;

typedef struct
{
  DhAgentPeer *peer;
  DhSums *sums;
  DhTable *wait, *read, *written, *table;
  DhTextPool names;
  DhRecords files;         /* File; a sum's subject is an index */
  GHashTable *descriptors; /* to such an index */
} Files;

static void
write_entry (const DhSum *entry, gpointer user_data)
{
  Files *self = user_data;
  const File *file = (const File *) self->files.items.data + entry->key.subject;
  const char *name = (const char *) self->names.bytes.data + file->name;
  guint32 labels = dh_builder_labels (self->peer->builder, 0, "file", name);
  DhCell row[G_N_ELEMENTS (file_columns)] = { { .text = name }, { .text = kind_names[file->kind] } };
  DhCell *cell = row + 2;

  dh_agent_peer_add_sample (self->peer, self->wait, entry, labels, entry->values[WAIT_NS]);
  dh_agent_peer_add_sample (self->peer, self->read, entry, labels, entry->values[READ_BYTES]);
  dh_agent_peer_add_sample (self->peer, self->written, entry, labels, entry->values[WRITTEN_BYTES]);

  for (guint i = 0; i < N_VALUES; i++)
    cell++->number = entry->values[i];
  cell++->time_ns = entry->time_ns;
  cell++->id = entry->key.thread;
  cell->id = entry->key.stack;
  dh_table_append (self->table, row);
}

/* NULL for an end that has no address. */
static char *
describe_address (const guint64 *native, gsize size, gsize room)
{
  g_autoptr (GSocketAddress) address =
      size > sizeof (sa_family_t) ? g_socket_address_new_from_native ((gpointer) native, MIN (size, room))
                                  : NULL;

  if (G_IS_INET_SOCKET_ADDRESS (address))
    return g_socket_connectable_to_string (G_SOCKET_CONNECTABLE (address));
  if (!G_IS_UNIX_SOCKET_ADDRESS (address))
    return NULL;
  return g_strconcat (g_unix_socket_address_get_address_type (G_UNIX_SOCKET_ADDRESS (address)) ==
                              G_UNIX_SOCKET_ADDRESS_PATH
                          ? ""
                          : "@",
                      g_unix_socket_address_get_path (G_UNIX_SOCKET_ADDRESS (address)), NULL);
}

/* "tcp 127.0.0.1:80 -> 127.0.0.1:41234", with our end first. */
static char *
describe_socket (const DhAgentSocket *socket)
{
  g_autofree char *local = describe_address (socket->local, socket->local_size, sizeof socket->local);
  g_autofree char *peer = describe_address (socket->peer, socket->peer_size, sizeof socket->peer);
  const char *protocol = "socket";
  sa_family_t family;

  memcpy (&family, socket->local, sizeof family);
  if (family == AF_UNIX)
    protocol = "unix";
  else if (family == AF_INET || family == AF_INET6)
    protocol = socket->type == SOCK_STREAM ? "tcp" : socket->type == SOCK_DGRAM ? "udp" : "ip";

  if (local == NULL && peer == NULL)
    return g_strdup_printf ("%s [%" G_GUINT64_FORMAT "]", protocol, socket->inode);
  return g_strconcat (protocol, local != NULL ? " " : "", local != NULL ? local : "",
                      peer != NULL ? " -> " : NULL, peer, NULL);
}

/* The .NET runtime's events reach us through a socket, which is no I/O of the program's. */
static gboolean
is_our_socket (Files *self, const char *name)
{
  return g_str_has_prefix (name, "unix ") &&
         (strstr (name, "/dotnet-diagnostic-") != NULL ||
          strstr (name, dh_recording_get_scratch_dir (self->peer->shared->recording)) != NULL);
}

static void
on_file (gpointer state, const DhAgentRecord *record)
{
  Files *self = state;
  const DhAgentEvent *event = record->event;
  gboolean is_socket = event->detail == DH_AGENT_FILE_SOCKET && event->text_size == sizeof (DhAgentSocket);
  g_autofree char *name =
      is_socket ? describe_socket ((const DhAgentSocket *) event->text) : g_strdup (event->text);
  File file = { dh_text_pool_intern (&self->names, name[0] != '\0' ? name : "[unknown]"),
                MIN (event->detail, DH_AGENT_FILE_OTHER) };
  guint32 index = is_socket && is_our_socket (self, name) ? 0 : dh_records_intern (&self->files, &file);

  g_hash_table_insert (self->descriptors, GUINT_TO_POINTER (event->subject), GUINT_TO_POINTER (index));
}

/* An operation counts at the time when it began. */
static void
on_operation (gpointer state, const DhAgentRecord *record)
{
  Files *self = state;
  const DhAgentEvent *event = record->event;
  guint32 file =
      GPOINTER_TO_UINT (g_hash_table_lookup (self->descriptors, GUINT_TO_POINTER (event->subject)));
  double wait_ns = dh_agent_peer_ticks_to_ns (self->peer, event->detail);
  gboolean is_read = event->header.kind == DH_EVENT_READ;
  double *values;

  if (file == 0)
    return;

  values = dh_sums_at (self->sums, dh_agent_record_get_key (record, file), record->time_ns - (gint64) wait_ns)
               ->values;
  values[WAIT_NS] += wait_ns;
  values[is_read ? READ_BYTES : WRITTEN_BYTES] += (double) event->amount;
  values[is_read ? READS : event->header.kind == DH_EVENT_WRITE ? WRITES : FLUSHES]++;
}

static gpointer
files_create (DhAgentPeer *peer)
{
  Files *self = g_new0 (Files, 1);

  self->peer = peer;
  self->sums = dh_sums_new (write_entry, self);
  self->descriptors = g_hash_table_new (NULL, NULL);
  dh_text_pool_init (&self->names);
  dh_records_init (&self->files, sizeof (File));
  self->wait = dh_builder_metric (peer->builder, "ioWait", "nanoseconds");
  self->read = dh_builder_metric (peer->builder, "readBytes", "bytes");
  self->written = dh_builder_metric (peer->builder, "writtenBytes", "bytes");
  self->table = dh_builder_table (peer->builder, &files_table);
  return self;
}

static void
files_flush (gpointer state, gint64 now_ns)
{
  dh_sums_flush (((Files *) state)->sums, now_ns);
}

static void
files_free (gpointer state)
{
  Files *self = state;

  dh_sums_free (self->sums);
  dh_records_clear (&self->files);
  dh_text_pool_clear (&self->names);
  g_hash_table_unref (self->descriptors);
  g_free (self);
}

const DhAgentTool dh_agent_tool_files = {
  .tools = DH_AGENT_IO,
  .create = files_create,
  .handlers = { [DH_EVENT_FILE] = on_file,
                [DH_EVENT_READ] = on_operation,
                [DH_EVENT_WRITE] = on_operation,
                [DH_EVENT_FLUSH] = on_operation },
  .flush = files_flush,
  .free = files_free,
};
