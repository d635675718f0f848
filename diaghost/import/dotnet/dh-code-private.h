/* The parts of the code map: dh-code-events.c fills the processes, dh-code-process.c finds the body at an
 * address, dh-code-assembly.c reads files, dh-code-map.c finds frames and stacks, and dh-code-sites.c names
 * the frames as more becomes known. */
#pragma once

#include "diaghost/import/dotnet/dh-code-map.h"
#include "symbols/dotnet/dh-assembly.h"
#include "symbols/dotnet/dh-ready-to-run.h"
#include "symbols/windows/dh-windows-pdb.h"

#define DH_ALWAYS G_MININT64
#define DH_NEVER G_MAXINT64

/* Far above any real method; it bounds the work that a damaged event can cause. */
#define DH_MAX_BODY_SIZE (8 << 20)

/* One build of an assembly, whichever processes load it. Its files are opened when first needed. */
typedef struct
{
  char *path;
  char *root; /* of a process that has it, or NULL */
  char *pdb_path;
  guint8 guid[DH_PDB_GUID_SIZE];
  guint32 module; /* the builder's, once used */
  gboolean file_sought, pdb_sought, is_other_build;
  DhAssembly *file;
  DhReadyToRun *precompiled;
  DhPortablePdb *pdb;
  DhWindowsPdb *windows_pdb; /* only if it has no portable one */
} DhCodeAssembly;

/* An assembly as one process knows it. A rundown mentions it before it says which it is. */
typedef struct
{
  guint64 id;
  DhCodeAssembly *assembly;
} DhCodeModule;

typedef struct _DhCodeBody DhCodeBody;

typedef struct
{
  guint64 id;
  DhManagedMethod names; /* all NULL while only the id is known; `name` is made when first needed */
  DhCodeModule *module;  /* may be NULL */
  guint32 token;         /* 0 if unknown */
  gboolean raises_events, polls;
  gboolean has_entry; /* it is precompiled, and is never unloaded */
  DhCodeBody *newest_body;
  GArray *early_il_map; /* a rundown's map comes before its body */
} DhCodeMethod;

/* One compilation of a method. */
struct _DhCodeBody
{
  guint64 start;
  guint32 size;
  guint32 number;
  gint64 loaded_ns; /* DH_ALWAYS if we did not see it */
  gint64 unloaded_ns;
  gint64 gone_ns; /* when it was unloaded, or other code took its place */
  guint64 version;
  DhCodeMethod *method;
  DhCodeBody *older; /* of the same method */
  GArray *il_map;
  DhCodeAssembly *image; /* the file that holds precompiled code, when known from its address */
  guint32 rva;
  gboolean is_precompiled, is_osr;
  gboolean is_contested; /* other code had some of these addresses at another time */
};

typedef struct
{
  guint32 pid;
  guint32 number;
  gint64 complete_ns; /* up to when all its code is known */
  GPtrArray *all_modules, *all_methods, *all_bodies;
  guint n_gone;        /* of those bodies */
  GHashTable *modules; /* id -> DhCodeModule */
  GHashTable *methods; /* id -> DhCodeMethod */
  GHashTable *pages;   /* page number -> the bodies that touch it, by time of loading */
  GTree *entries;      /* DhCodeEntry: precompiled methods of unknown size */
  GHashTable *images;  /* mapped path -> DhCodeAssembly or NULL */
} DhCodeProcess;

typedef struct
{
  guint64 address;
  DhCodeMethod *method;
} DhCodeEntry;

typedef enum
{
  DH_KNOWS_NOTHING,
  DH_KNOWS_NAME,
  DH_KNOWS_ASSEMBLY,
  DH_KNOWS_TOKEN,
  DH_KNOWS_ALL,
} DhCodeKnowledge;

/* A frame and what it stands for. */
typedef struct
{
  guint32 frame;
  DhCodeKnowledge named_from;
  gboolean from_runtime; /* whose own stacks leave a replaced body out, so there is nothing to fold */
  DhCodeProcess *process;
  guint64 address;
  gint64 time_ns;
  DhCodeBody *body; /* NULL while it is not known */
} DhCodeSite;

typedef struct _DhCachedFrame DhCachedFrame;
typedef struct _DhLastStack DhLastStack;

struct _DhCodeMap
{
  DhBuilder *builder;
  DhLiveProcesses live;
  guint32 frame_module;
  guint32 last_number;    /* processes and bodies share the builder's body numbers */
  GHashTable *processes;  /* pid -> DhCodeProcess */
  GHashTable *assemblies; /* file name and build -> DhCodeAssembly */
  GString *texts[2];      /* for decoding */
  GArray *reuse_times;    /* gint64, sorted */
  guint n_forgotten_reuses;
  GArray *unsettled; /* DhCodeSite, whose name may yet improve */
  DhCachedFrame *cache;
  DhLastStack *last_stacks; /* by thread */
  gboolean has_news;        /* since the last flush */
  gint64 excess_size;       /* by how much the announced bodies are larger than is plausible */
  guint64 n_damaged, n_unnamed;
};

DhCodeProcess *dh_code_process_get (DhCodeMap *map, guint32 pid);
void dh_code_process_free (DhCodeProcess *self);
DhCodeModule *dh_code_process_new_module (DhCodeProcess *self, guint64 id);

/* With NULL names, whatever has this id; else the method with these names, which may take the id over. */
DhCodeMethod *dh_code_process_method (DhCodeProcess *self, guint64 id, const char *type_name,
                                      const char *method_name);

/* Adds a body, unless it is the one known to be there at @time_ns. */
DhCodeBody *dh_code_process_add_body (DhCodeMap *map, DhCodeProcess *self, const DhCodeBody *body,
                                      gint64 time_ns);
void dh_code_process_unload_body (DhCodeProcess *self, DhCodeBody *body, gint64 time_ns);
void dh_code_process_add_entry (DhCodeProcess *self, guint64 address, DhCodeMethod *method);
DhCodeBody *dh_code_process_find_body (DhCodeMap *map, DhCodeProcess *self, guint64 address, gint64 time_ns);

/* Frees the bodies that were gone before @time_ns, and the methods that have no other. */
void dh_code_process_forget_before (DhCodeProcess *self, gint64 time_ns);

/* @guid may be NULL. */
DhCodeAssembly *dh_code_assembly_get (DhCodeMap *map, guint32 pid, const char *path, const guint8 *guid,
                                      const char *pdb_path);

/* The assembly at a path that the process has mapped, or NULL if it is none. */
DhCodeAssembly *dh_code_assembly_get_mapped (DhCodeMap *map, guint32 pid, const char *path);
DhReadyToRun *dh_code_assembly_get_precompiled (DhCodeAssembly *self);
guint32 dh_code_assembly_get_module (DhCodeMap *map, DhCodeAssembly *self);
gboolean dh_code_assembly_has_lines (DhCodeMap *map, DhCodeAssembly *self);

/* Sets the file and line of @place, if there are any: for an IL offset, or with NULL the method's first. */
void dh_code_assembly_find_line (DhCodeMap *map, DhCodeAssembly *self, guint32 token,
                                 const guint32 *il_offset, DhPlace *place);
void dh_code_assembly_free (DhCodeAssembly *self);

/* NULL for no method, and while its names are not known. */
const DhManagedMethod *dh_code_method_get_names (DhCodeMethod *method);

/* The frame at @offset in the body or process with this @number. A new one is named after @site. */
guint32 dh_code_map_get_frame (DhCodeMap *self, guint32 number, guint64 offset, DhCodeSite site);

/* Lets go of the bodies of @process that were gone before @time_ns, or with DH_NEVER of all that is its. */
void dh_code_map_release_sites (DhCodeMap *self, const DhCodeProcess *process, gint64 time_ns);

/* Notes that an address got other code at @time_ns. */
void dh_code_map_note_reuse (DhCodeMap *self, gint64 time_ns);
