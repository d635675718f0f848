/* A trace format is one file that defines a DhFormat, and one row in dh-formats.c. */
#pragma once

#include "diaghost/import/dh-input.h"
#include "diaghost/model/dh-builder.h"

/* How much of a file's start `sniff` sees, at most. */
#define DH_SNIFF_SIZE (256 * 1024)

typedef struct
{
  const char *path;
  DhInput *input; /* at offset 0 */
  DhBuilder *builder;
  const DhProgress *progress;

  /* Add the path of every other file that the result depends on, such as a binary or a PDB, also when it is
   * missing: the cached index is made anew once any of them changes. Takes allocated strings. */
  GPtrArray *dependencies;
} DhImport;

typedef struct
{
  const char *name;  /* the summary's `format` */
  const char *title; /* for the list of what opens */
  gboolean (*sniff) (const guint8 *head, gsize len);

  /* A file that is cut short keeps what came before, and counts the rest as a loss. */
  gboolean (*load) (DhImport *import, GError **error);
} DhFormat;

/* Recognises the file by its content, and adds it to the builder. `dependencies` may be NULL. */
gboolean dh_import_file (const char *path, DhBuilder *builder, GPtrArray *dependencies,
                         const DhProgress *progress, GError **error);
