/* Feeds the EventPipe reader, the importer and every tool: seed it with small .nettrace files. */
#include "diaghost/import/dotnet/dh-trace-importer.h"

int LLVMFuzzerTestOneInput (const guint8 *data, gsize len);

int
LLVMFuzzerTestOneInput (const guint8 *data, gsize len)
{
  g_autoptr (DhBuilder) builder = dh_builder_new ();
  g_autoptr (DhCodeMap) code_map = dh_code_map_new (builder);
  g_autoptr (DhAsyncStacks) async_stacks = dh_async_stacks_new (builder, len % 2);
  g_autoptr (DhTraceImporter) importer = dh_trace_importer_new (
      builder, code_map, &(DhTraceOptions){ .tools = DH_TOOLS_ALL, .async_stacks = async_stacks });

  /* By its length, an input is a file or a live stream. */
  if (len % 2 == 0)
    {
      dh_trace_importer_survey (importer, data, len);
      dh_trace_importer_survey (importer, NULL, 0);
    }
  dh_trace_importer_feed (importer, data, len / 2);
  dh_trace_importer_flush (importer, dh_trace_importer_get_time (importer));
  if (len % 8 == 1)
    dh_code_map_forget_process (code_map, dh_trace_importer_get_info (importer)->pid);
  dh_code_map_forget_before (code_map, dh_trace_importer_get_time (importer) / 2);
  dh_async_stacks_forget_before (async_stacks, dh_trace_importer_get_time (importer) / 2);
  dh_trace_importer_feed (importer, data + len / 2, len - len / 2);
  dh_trace_importer_finish (importer, NULL);
  dh_code_map_finish (code_map);
  dh_profile_unref (dh_builder_snapshot (builder));
  return 0;
}
