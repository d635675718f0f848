/* libFuzzer's entry for what a recorder reads: the memory that it shares with the agent, the kernel's perf
 * records, its control socket, and the logs of the scripts in other runtimes. The first byte chooses.
 * It needs no seeds, but for the logs: give it some lines of the kinds in dh-runtime-log.h after a '3'. */

#include <gio/gunixsocketaddress.h>
#include <sys/socket.h>

#include "base/dh-reader.h"
#include "diaghost/collect/dh-recording-private.h"
#include "diaghost/collect/linux/agent/dh-call-functions.h"
#include "diaghost/collect/linux/agent/dh-exact-objects.h"
#include "diaghost/collect/linux/dh-perf-decode.h"
#include "diaghost/collect/linux/dh-proc.h"
#include "diaghost/collect/runtimes/dh-runtime-log.h"
#include "diaghost/query/dh-call-tables.h"
#include "diaghost/query/dh-table-query.h"

#define N_NODES 64
#define N_THREADS 4

int LLVMFuzzerTestOneInput (const guint8 *data, size_t size);

/* The agent */

static void
overwrite (DhReader *input, void *place, gsize room)
{
  gsize offset = dh_reader_u16 (input) % room, size = dh_reader_u8 (input);

  size = MIN (MIN (size, room - offset), dh_reader_left (input));
  if (size > 0)
    memcpy ((guint8 *) place + offset, dh_reader_take (input, size), size);
}

/* Small numbers come from one byte, so that events often speak of the same thread, stack or block. */
static guint64
read_word (DhReader *input)
{
  guint8 first = dh_reader_u8 (input);

  return first < 0xf0 ? first : first < 0xfe ? (guint64) (first & 7) << 56 : dh_reader_u64 (input);
}

static void
write_event (DhReader *input, DhAgentRegion *region, guint kind)
{
  guint n_words = dh_reader_u8 (input) % 48;
  DhAgentEventHeader *header = dh_agent_region_event_at (region, region->head);
  guint64 *words = (guint64 *) (header + 1);

  if (region->head > DH_AGENT_RING_BYTES / 2)
    return;
  for (guint i = 0; i < n_words; i++)
    words[i] = i == 0 ? read_word (input) | (guint64) dh_reader_u16 (input) << 32 : read_word (input);
  if (kind == DH_EVENT_MODULE)
    ((DhAgentEvent *) header)->text[0] = 'x'; /* so that it names no file of this machine */
  *header = (DhAgentEventHeader){ sizeof *header + n_words * sizeof *words, kind };
  region->head += header->size;
}

static void
add_node (DhReader *input, DhAgentRegion *region)
{
  DhAgentNode *node = &region->nodes[region->n_nodes++ % N_NODES];

  node->function = read_word (input);
  node->parent = dh_reader_u8 (input);
  node->calls = read_word (input);
  node->self_ticks = read_word (input);
}

static void
flush (DhAgentPeer *peer)
{
  DhCallTotals *totals = dh_call_functions_get_totals (peer->shared->functions);
  gint64 now_ns = dh_recording_get_elapsed_ns (peer->shared->recording);

  dh_agent_peer_drain (peer);
  dh_call_totals_begin (totals);
  dh_agent_peer_flush (peer, now_ns);
  dh_call_totals_write (totals, now_ns);
}

static void
act_as_agent (DhReader *input, DhAgentPeer *peer)
{
  DhAgentRegion *region = peer->region;

  while (dh_reader_left (input) > 0)
    {
      guint step = dh_reader_u8 (input) % (DH_N_AGENT_EVENTS + 7);

      if (step <= DH_N_AGENT_EVENTS)
        write_event (input, region, step);
      else if (step == DH_N_AGENT_EVENTS + 1)
        add_node (input, region);
      else if (step == DH_N_AGENT_EVENTS + 2)
        overwrite (input, region->nodes, N_NODES * sizeof (DhAgentNode));
      else if (step == DH_N_AGENT_EVENTS + 3)
        overwrite (input, region->threads, N_THREADS * sizeof (DhAgentThreadSlot));
      else if (step == DH_N_AGENT_EVENTS + 4)
        overwrite (input, region->ring, 4096);
      else if (step == DH_N_AGENT_EVENTS + 5)
        region->n_threads = dh_reader_u8 (input) % (N_THREADS + 1);
      else
        flush (peer);
    }
  flush (peer);
}

static DhAgentLink *
connect_to (DhAgentServer *server)
{
  g_autoptr (GSocket) socket = g_socket_new (G_SOCKET_FAMILY_UNIX, G_SOCKET_TYPE_STREAM, 0, NULL);
  g_autoptr (GSocketAddress) address = g_unix_socket_address_new_with_type (
      dh_agent_server_get_name (server), -1, G_UNIX_SOCKET_ADDRESS_ABSTRACT);
  char byte;

  g_socket_connect (socket, address, NULL, NULL);
  g_socket_receive (socket, &byte, 1, NULL, NULL);
  return dh_agent_server_take_link (server);
}

static void
fuzz_agent (DhReader *input, DhRecording *recording)
{
  static GSourceFuncs no_funcs;
  static DhAgentServer *server;
  DhAgentShared shared = { recording, recording->builder, .sample_bytes = dh_reader_u8 (input) };
  DhAgentPeer *peer;

  if (server == NULL)
    server = dh_agent_server_new (
        &(DhAgentSettings){ G_MAXUINT32, G_MAXUINT32, .wakeup = g_source_new (&no_funcs, sizeof (GSource)) },
        NULL);
  shared.functions = dh_call_functions_new (recording);
  shared.objects = dh_exact_objects_new ();
  peer = dh_agent_peer_new (&shared, connect_to (server));
  shared.clock = dh_agent_server_read_clock (server);

  act_as_agent (input, peer);
  dh_agent_peer_end (peer, input->len % 3, dh_recording_get_elapsed_ns (recording));
  dh_agent_peer_free (peer);
  dh_exact_objects_free (shared.objects);
  dh_call_functions_free (shared.functions);
}

/* The others */

static void
fuzz_perf (DhReader *input, DhRecording *recording)
{
  g_autoptr (GPtrArray) events = g_ptr_array_new_with_free_func (g_free);

  dh_perf_decode (input->data, input->len, events);
}

static void
use_message (const DhMessage *message, DhRecording *recording)
{
  g_autoptr (GError) error = NULL;

  dh_message_propagate_error (message, &error);
  recording->request->options = message->body;
  dh_recording_get_option_number (recording, "a", 0);
  dh_recording_get_option_boolean (recording, "b", FALSE);
  g_strfreev (dh_recording_dup_option_list (recording, "c"));
  dh_recording_diagnose_options (recording);
  recording->request->options = NULL;
}

/* The input is a message's body; the framing is jsonrpc-glib's. */
static void
fuzz_channel (DhReader *input, DhRecording *recording)
{
  g_autoptr (GBytes) bytes = g_bytes_new (input->data, MIN (input->len, 16384));
  g_autoptr (DhChannel) sender = NULL, receiver = NULL;
  DhMessage *message;
  int ends[2];

  socketpair (AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
  sender = dh_channel_new_for_fd (ends[0]);
  receiver = dh_channel_new_for_fd (ends[1]);
  dh_channel_send (sender, "error", g_variant_new_from_bytes (G_VARIANT_TYPE_VARDICT, bytes, FALSE), NULL);
  dh_channel_shut_down (sender);
  for (; (message = dh_channel_receive (receiver, NULL, NULL)) != NULL; dh_message_free (message))
    use_message (message, recording);
}

static void
fuzz_log (DhReader *input, DhRecording *recording)
{
  g_autofree char *path = g_build_filename (dh_recording_get_scratch_dir (recording), "log-0", NULL);
  DhRuntimeLog *log;
  DhDriver driver;

  g_file_set_contents_full (path, (const char *) input->data, input->len, G_FILE_SET_CONTENTS_NONE, 0600,
                            NULL);
  dh_driver_init (&driver, recording, DH_TOOLS_ALL);
  log = dh_runtime_log_new (&driver);
  dh_runtime_log_finish (log);
  dh_runtime_log_free (log);
  dh_driver_clear (&driver);
}

static void
query_tables (DhBuilder *builder)
{
  g_autoptr (DhProfile) profile = dh_builder_snapshot (builder);
  DhFilter filter = { .start_ns = 1, .end_ns = G_MAXINT64 };

  for (guint i = 0; i < profile->tables[DH_ROLE_TABLE]->len; i++)
    {
      DhTable *whole = profile->tables[DH_ROLE_TABLE]->pdata[i];
      g_autoptr (DhTable) table = g_str_has_prefix (whole->spec.name, "call")
                                      ? dh_call_table_for_filter (profile, whole, &filter, NULL, NULL)
                                      : dh_table_ref (whole);
      g_autoptr (DhTablePage) page =
          dh_table_query (profile, table, &(DhTableQuery){ .filter = &filter, .limit = 10 }, NULL, NULL);

      g_assert (page != NULL);
    }
}

int
LLVMFuzzerTestOneInput (const guint8 *data, size_t size)
{
  static void (*const targets[]) (DhReader *, DhRecording *) = { fuzz_agent, fuzz_perf, fuzz_channel,
                                                                 fuzz_log };
  g_autoptr (DhBuilder) builder = NULL;
  DhRecording *recording;
  DhReader input;

  if (size == 0)
    return 0;

  g_log_set_always_fatal (G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
  input = dh_reader_new (data + 1, size - 1);
  recording = dh_recording_new (dh_record_request_new ());
  recording->request->tools = DH_TOOLS_ALL;
  recording->builder = builder = dh_builder_new ();
  recording->origin_ns = dh_monotonic_ns ();
  if (data[0] % G_N_ELEMENTS (targets) == 0)
    recording->frames = dh_native_frames_new (builder, TRUE);

  targets[data[0] % G_N_ELEMENTS (targets)](&input, recording);
  query_tables (builder);
  dh_recording_free (recording);
  return 0;
}
