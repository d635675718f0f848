/* V8's .cpuprofile, as Node, Deno, Bun and Chromium's developer tools write it. */

#include "diaghost/import/dh-v8-profile.h"

static const DhJsonRule root_rules[] = { DH_JSON_MEMBERS ("", dh_v8_profile_rules), { 0 } };

static gboolean
sniff (const guint8 *head, gsize len)
{
  static const char *const paths[] = { "/nodes/[]/callFrame", "/timeDeltas", NULL };

  return dh_json_head_has (head, len, paths);
}

gboolean
dh_cpuprofile_load (DhImport *import, const DhHandover *handover, GError **error)
{
  DhV8Profile profile = { 0 };
  DhJsonWalk walk;
  GError *cause = NULL;
  gboolean ok;

  dh_json_walk_init (&walk);
  dh_json_walk_run (&walk, import->input, root_rules, &profile, &cause);
  ok = dh_forgive_cut (import->builder, profile.nodes.len > 0, cause, error);
  if (ok)
    {
      gint64 origin_ns = handover != NULL ? handover->origin_ns : dh_to_ns (profile.start_us * 1e3);
      guint32 thread =
          handover != NULL ? dh_builder_thread (import->builder, handover->pid, handover->tid) : 0;

      dh_v8_profile_add (&profile, &walk, import->builder, thread, origin_ns, handover);
      dh_builder_extend_duration (import->builder, dh_to_ns (profile.end_us * 1e3) - origin_ns);
    }
  dh_v8_profile_clear (&profile);
  dh_json_walk_clear (&walk);
  return ok;
}

static gboolean
load (DhImport *import, GError **error)
{
  return dh_cpuprofile_load (import, NULL, error);
}

const DhFormat dh_format_cpuprofile = {
  .name = "cpuprofile", .title = "V8 .cpuprofile", .sniff = sniff, .load = load
};
