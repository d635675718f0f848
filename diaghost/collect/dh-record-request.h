/* All that a recorder is told when it starts. */
#pragma once

#include "diaghost/collect/dh-launch.h"
#include "diaghost/model/dh-tools.h"
#include "diaghost/session/dh-manifest.h"
#include "diaghost/session/dh-source-map.h"

#define DH_DEFAULT_FREQUENCY_HZ 1000
#define DH_MAX_FREQUENCY_HZ 20000
#define DH_MAX_DURATION_MS (G_GINT64_CONSTANT (40) * 24 * 3600 * 1000)

typedef struct
{
  int pid;          /* to attach to, if there is no launch */
  DhLaunch *launch; /* complete, as dh_record_request_launch () leaves it */
  char *project;    /* what the launch was built from, or NULL */

  char *folder; /* NULL: a new one in sessions_dir */
  char *sessions_dir;
  char *workspace;    /* may be NULL */
  GStrv prefix_maps;  /* may be NULL */
  char *name;         /* NULL: the program's */
  GStrv tags;         /* key, value, key, value...; may be NULL */
  GVariant *options;  /* a{sv}; may be NULL */
  GVariant *manifest; /* a{sv} of more members for session.json; may be NULL */

  DhTools tools;
  DhTools optional_tools; /* those of the tools that are left out if nothing serves them */
  guint frequency_hz;
  gint64 duration_ms; /* 0: open-ended */
  gboolean detached;
  gboolean inherits_streams; /* the program gets our stdin, stdout, stderr and terminal */
} DhRecordRequest;

/* The cpu tool at the default frequency. */
DhRecordRequest *dh_record_request_new (void);
void dh_record_request_free (DhRecordRequest *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhRecordRequest, dh_record_request_free)

void dh_record_request_set_workspace (DhRecordRequest *self, DhSourceMap *sources, const char *sessions_dir);
void dh_record_request_add_tag (DhRecordRequest *self, const char *key, const char *value);

/* Sets the launch. A project is built first. */
gboolean dh_record_request_launch (DhRecordRequest *self, const DhLaunchRequest *wanted,
                                   GCancellable *cancellable, GError **error);

/* As an a{sv}, for the channel. Paths and arguments need not be UTF-8. */
GVariant *dh_record_request_to_variant (const DhRecordRequest *self);
DhRecordRequest *dh_record_request_new_for_variant (GVariant *variant);

/* What session.json says of the request. It leaves out the environment. */
JsonObject *dh_record_request_to_manifest (const DhRecordRequest *self, const char *name, int pid);

/* A command line that a shell would read back as argv, in valid UTF-8. */
char *dh_format_command_line (const char *const *argv);
