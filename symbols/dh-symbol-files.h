/* Where symbols are kept apart from their programs: the system's debug folders, the caches of perf and
 * debuginfod, the folders in $DIAGHOST_SYMBOL_PATH, and the store that fetched files go in.
 * Nothing here reaches the network, and an ELF file of another build is never returned. */
#pragma once

#include "symbols/dh-elf-file.h"

/* Where a fetched file is kept, laid out as on a symbol server: STORE/name/id/name.
 * NULL if `name` or `id` is not a plain file name. */
char *dh_symbol_store_get_path (const char *name, const char *id);

#define DH_STORE_DEBUG_FILE "_.debug"      /* the name of an ELF debug file, whose id is its build id */
#define DH_STORE_EXECUTABLE "_.executable" /* the same for the program itself */

/* The paths where a file with that name and id may be. */
GPtrArray *dh_symbol_files_list_candidates (const char *name, const char *id);

/* A copy of the program or library with that build id. If that is NULL, any of its name that the user has
 * put in a folder for it. */
DhElfFile *dh_symbol_files_find_executable (const char *path, const char *build_id);

/* The debug file of what a process under `root` mapped from `path`. `file` and `build_id` may be NULL. */
DhElfFile *dh_symbol_files_find_debug_file (const char *root, const char *path, const char *build_id,
                                            DhElfFile *file);

/* The paths that those two try. `out_checksum`, which may be NULL, gets that of the debug link. */
GPtrArray *dh_symbol_files_list_executables (const char *path, const char *build_id);
GPtrArray *dh_symbol_files_list_debug_files (const char *root, const char *path, const char *build_id,
                                             DhElfFile *file, guint32 *out_checksum);

/* The file into which dwz moved what `debug_file` shares with others. */
DhElfFile *dh_symbol_files_find_shared_debug_file (const char *root, DhElfFile *debug_file);
char *dh_symbol_files_dup_shared_build_id (DhElfFile *debug_file);
