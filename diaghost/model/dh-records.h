/* What a profile's samples and rows refer to. Every field is a 32-bit id or number, so that one routine
 * stores and validates them all. Id 0 always exists and means none: the empty string, no module, no file, the
 * empty stack, no labels, no particular thread. */
#pragma once

#include "diaghost/model/dh-intern.h"

typedef enum
{
  DH_CODE_NATIVE,
  DH_CODE_MANAGED, /* .NET: a function without lines is the user's if its assembly is */
  DH_CODE_SCRIPT,  /* any other runtime */
  DH_CODE_KERNEL,
  DH_CODE_MARKER, /* no code, but a remark such as "[cut stack]" */
  DH_CODE_TYPE,   /* the type allocated or thrown, as the last frame; its weight goes to its caller's line */
  DH_N_CODE_KINDS
} DhCodeKind;

typedef struct
{
  guint32 name, path, build_id; /* strings */
} DhModule;

typedef struct
{
  guint32 path; /* as recorded */
} DhFile;

/* All the fields together are a function's identity. */
typedef struct
{
  guint32 name, module, file, line, column, kind;
} DhFunction;

/* Function 1 always exists too. It stands for a stack of which a view shows nothing. */
#define DH_FUNCTION_EXTERNAL 1

/* A line of source being run within a function. `file` and `line` are 0 when unknown. */
typedef struct
{
  guint32 function, file, line;
} DhPlace;

/* A position in a body of code. Body 0 is the module's own image; a JIT numbers the bodies that it makes. */
typedef struct
{
  guint32 module, body, offset_low, offset_high;
} DhFrame;

typedef enum
{
  DH_NAMING_PLAIN,
  DH_NAMING_REPLACES_CALLER, /* on-stack replacement: a caller of the same function is this very call */
  DH_N_NAMING_KINDS
} DhNamingKind;

/* What a frame stands for: a run of places, the innermost inlined call first. A later naming of the same
 * frame wins, so symbols that arrive late rewrite nothing. */
typedef struct
{
  guint32 frame, first_place, n_places, kind;
} DhNaming;

#define DH_MAX_PLACES 1024

typedef struct
{
  guint32 pid, tid_low, tid_high;
} DhThread;

/* Here too the last one wins. */
typedef struct
{
  guint32 thread;
  guint32 id, name, process; /* strings; `id` is how the protocol names the thread */
} DhThreadName;

typedef struct
{
  guint32 key, value; /* strings */
} DhLabel;

typedef struct
{
  guint32 id, name, unit, provider, tags, kind; /* strings */
} DhSeries;

typedef enum
{
  DH_PART_TEXT,
  DH_PART_MODULES,
  DH_PART_FILES,
  DH_PART_FUNCTIONS,
  DH_PART_PLACES,
  DH_PART_FRAMES,
  DH_PART_NAMINGS,
  DH_PART_STACKS, /* DhNode: (caller's stack, frame) */
  DH_PART_THREADS,
  DH_PART_THREAD_NAMES,
  DH_PART_LABELS,
  DH_PART_LABEL_SETS, /* DhNode: (smaller set, label) */
  DH_PART_SERIES,
  DH_N_PARTS
} DhPart;
