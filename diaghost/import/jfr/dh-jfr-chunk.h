/* One chunk of a Java Flight Recorder file. A chunk describes its own types, and holds the constants (stacks,
 * methods, threads, strings) that its events refer to. Constants are indexed, and decoded only when asked
 * for. */
#pragma once

#include "base/dh-reader.h"
#include "diaghost/model/dh-intern.h"

#define DH_JFR_HEADER_SIZE 68
#define DH_JFR_MAX_FIELDS 128

typedef enum
{
  DH_JFR_STRUCT,
  DH_JFR_BOOLEAN,
  DH_JFR_BYTE,
  DH_JFR_CHAR,
  DH_JFR_SHORT,
  DH_JFR_INT,
  DH_JFR_LONG,
  DH_JFR_FLOAT,
  DH_JFR_DOUBLE,
  DH_JFR_STRING,
} DhJfrKind;

typedef struct _DhJfrType DhJfrType;

typedef struct
{
  const char *name;
  DhJfrType *type;
  gboolean is_constant, is_array;
  gboolean is_timestamp;
  double ns_per_unit; /* of a timespan or a timestamp in ticks, else 0 */
} DhJfrField;

struct _DhJfrType
{
  guint64 id;
  guint32 index;
  const char *name;
  DhJfrKind kind;
  DhJfrField *fields;
  guint n_fields;
  guint64 n_events;
  gconstpointer user_data;
};

typedef struct
{
  const DhJfrType *type;   /* NULL for null, and for whatever is missing */
  const DhJfrField *field; /* that holds it, if any */
  gint64 integer;          /* or an array's length */
  guint32 offset;
  guint32 constant; /* its number among the chunk's constants, or 0 */
} DhJfrValue;

/* An event or a struct, with each field decoded. */
typedef struct
{
  const DhJfrType *type;
  DhJfrValue fields[DH_JFR_MAX_FIELDS];
} DhJfrRecord;

typedef struct
{
  gint64 start_unix_ns, duration_ns, start_ticks;
  double ns_per_tick;
  guint64 n_damaged; /* records that could not be decoded */

  /*< private >*/
  DhReader bytes;
  gboolean has_varints;
  GPtrArray *texts;
  GPtrArray *types;
  GHashTable *types_by_id;
  DhRecords constant_keys;
  DhArray constant_offsets;
  gint64 steps_left;
} DhJfrChunk;

/* The size of the chunk that begins with `header`, or 0 if it is no chunk. */
guint64 dh_jfr_chunk_measure (DhReader header);

/* `bytes` is the whole chunk, and must outlive it. Clear it even after a failure. */
gboolean dh_jfr_chunk_init (DhJfrChunk *self, DhReader bytes, GError **error);
void dh_jfr_chunk_clear (DhJfrChunk *self);

DhJfrType *dh_jfr_chunk_find_type (const DhJfrChunk *self, const char *name);
gsize dh_jfr_chunk_count_constants (const DhJfrChunk *self);

/* Visits the events of one type, or of every type if it is NULL. */
typedef void (*DhJfrEventFunc) (const DhJfrRecord *event, gpointer data);
void dh_jfr_chunk_foreach_event (DhJfrChunk *self, const DhJfrType *type, DhJfrEventFunc visit,
                                 gpointer data);

/* Events refer to constants of any size, so the work on a chunk is limited to a multiple of its bytes. Fails
 * if that has run out, and values have been left undecoded. */
gboolean dh_jfr_chunk_check_work (const DhJfrChunk *self, GError **error);

/* Decodes a struct. A null or damaged one has no fields. */
void dh_jfr_open (DhJfrChunk *self, DhJfrValue value, DhJfrRecord *out_record);

/* Decodes the first struct of an array, and removes it from the array. */
gboolean dh_jfr_shift (DhJfrChunk *self, DhJfrValue *array, DhJfrRecord *out_record);

DhJfrValue dh_jfr_field (const DhJfrRecord *record, const char *name);
DhJfrValue dh_jfr_member (DhJfrChunk *self, DhJfrValue value, const char *name);

/* NAN unless it is a number. A timespan is in nanoseconds. */
double dh_jfr_number (const DhJfrChunk *self, DhJfrValue value);

/* Appends any value as text: a thread, class or method by its name. */
void dh_jfr_describe (DhJfrChunk *self, DhJfrValue value, GString *out);
char *dh_jfr_dup_text (DhJfrChunk *self, DhJfrValue value);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (DhJfrChunk, dh_jfr_chunk_clear)
