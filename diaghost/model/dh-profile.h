/* An immutable snapshot of a session, which any number of threads read without locks. Every id in it is
 * valid. */
#pragma once

#include "base/dh-memo.h"
#include "diaghost/model/dh-overview.h"
#include "diaghost/model/dh-records.h"
#include "diaghost/model/dh-table.h"

typedef enum
{
  DH_ROLE_METRIC, /* columns: DH_SAMPLE_* */
  DH_ROLE_VALUES, /* one table for all series; columns: DH_VALUE_* */
  DH_ROLE_TABLE,
  DH_N_ROLES
} DhRole;

enum
{
  DH_SAMPLE_TIME,
  DH_SAMPLE_THREAD,
  DH_SAMPLE_STACK,
  DH_SAMPLE_LABELS,
  DH_SAMPLE_WEIGHT,
};

enum
{
  DH_VALUE_TIME,
  DH_VALUE_SERIES,
  DH_VALUE_NUMBER,
};

typedef struct _DhSample
{
  gint64 time_ns;
  guint32 thread;
  guint32 stack;
  guint32 labels;
  double weight;
} DhSample;

/* Where a recorded source file is on this machine. */
typedef struct
{
  const char *path; /* the recorded path when it was not found */
  guint32 file;     /* the first file with this path: one source may be recorded under several spellings */
  gboolean is_user;
} DhFileLocation;

typedef struct
{
  guint64 revision;
  guint serial; /* tells it from every other snapshot in the process */
  DhOverview *overview;
  GPtrArray *tables[DH_N_ROLES]; /* DhTable; the default metric first */

  const DhModule *modules;
  const DhFile *files;
  const DhFileLocation *locations; /* by file */
  const DhFunction *functions;
  const DhFrame *frames;
  const DhNode *stacks;
  const DhThread *threads;
  const DhLabel *labels;
  const DhNode *label_sets;
  const DhSeries *series;
  guint32 n_modules, n_files, n_functions, n_frames, n_stacks, n_threads, n_labels, n_label_sets, n_series;

  DhMemo *memo;    /* for what is derived from this snapshot */
  DhMemo *lineage; /* shared by every snapshot of one builder */

  /*< private >*/
  DhArray parts[DH_N_PARTS];
  DhArray frame_namings;
  DhArray thread_names;
  GStringChunk *located_paths;
} DhProfile;

DhProfile *dh_profile_ref (DhProfile *self);
void dh_profile_unref (DhProfile *self);

static inline const char *
dh_profile_text (const DhProfile *self, guint32 string)
{
  return (const char *) self->parts[DH_PART_TEXT].data + string;
}

static inline const DhNaming *
dh_profile_naming (const DhProfile *self, guint32 frame)
{
  return (const DhNaming *) self->parts[DH_PART_NAMINGS].data +
         ((const guint32 *) self->frame_namings.data)[frame];
}

/* What a frame stands for, the innermost inlined call first. There may be none. */
static inline const DhPlace *
dh_profile_places (const DhProfile *self, guint32 frame, guint *out_n_places)
{
  const DhNaming *naming = dh_profile_naming (self, frame);

  *out_n_places = naming->n_places;
  return (const DhPlace *) self->parts[DH_PART_PLACES].data + naming->first_place;
}

/* A caller of this function is the very call that the frame goes on with; G_MAXUINT32 for most frames. */
static inline guint32
dh_profile_replaced_function (const DhProfile *self, guint32 frame)
{
  guint n_places;
  const DhPlace *places = dh_profile_places (self, frame, &n_places);

  return n_places > 0 && dh_profile_naming (self, frame)->kind == DH_NAMING_REPLACES_CALLER
             ? places[n_places - 1].function
             : G_MAXUINT32;
}

static inline const DhThreadName *
dh_profile_thread_name (const DhProfile *self, guint32 thread)
{
  return (const DhThreadName *) self->thread_names.data + thread;
}

static inline guint64
dh_frame_offset (const DhFrame *self)
{
  return (guint64) self->offset_high << 32 | self->offset_low;
}

static inline guint64
dh_thread_tid (const DhThread *self)
{
  return (guint64) self->tid_high << 32 | self->tid_low;
}

const char *dh_profile_function_name (const DhProfile *self, guint32 function);
const char *dh_profile_module_name (const DhProfile *self, guint32 function);

/* NULL when there is none. */
DhTable *dh_profile_find_table (const DhProfile *self, DhRole role, const char *name);

/* Says where files are: `paths[file]` is NULL for one that stays as recorded. Call it before sharing the
 * profile. */
void dh_profile_locate_files (DhProfile *self, const char *const *paths, const gboolean *is_user);

/* "count" if it has none, or for no metric. */
const char *dh_metric_unit (const DhTable *metric);
double dh_metric_total (const DhTable *metric);
gboolean dh_metric_is_live (const DhTable *metric);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhProfile, dh_profile_unref)
