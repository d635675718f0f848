/* CodeView, the debug records inside a Windows PDB: how they are framed, and the names that they give. */
#pragma once

#include "symbols/windows/dh-msf.h"

/* A position in the image is a section's number, then an offset in it, so that positions sort. */
static inline guint64
dh_codeview_position (guint16 section, guint32 offset)
{
  return (guint64) section << 32 | offset;
}

/* Reads an offset, then a section's number. */
static inline guint64
dh_codeview_read_position (DhReader *reader)
{
  guint32 offset = dh_reader_u32 (reader);

  return dh_codeview_position (dh_reader_u16 (reader), offset);
}

/* Reads the next symbol or type record. Returns its kind, or 0 at the end. */
static inline guint16
dh_codeview_next (DhReader *records, DhReader *out_body)
{
  *out_body = dh_reader_sub (records, dh_reader_u16 (records));
  return dh_reader_u16 (out_body);
}

/* The names of a PDB. Each result is valid UTF-8, and lives as long as this does. */
typedef struct _DhCodeviewNames DhCodeviewNames;

/* `strings` is the stream called "/names". */
DhCodeviewNames *dh_codeview_names_new (DhMsf *msf, DhReader strings);
void dh_codeview_names_free (DhCodeviewNames *self);

const char *dh_codeview_names_keep (DhCodeviewNames *self, const char *text);
const char *dh_codeview_names_get_string (DhCodeviewNames *self, guint32 offset);

/* That of an inlined function, with its class or namespace; or NULL. */
const char *dh_codeview_names_get_function (DhCodeviewNames *self, guint32 id);

/* "?Run@Engine@game@@QEAAXXZ" becomes "game::Engine::Run". Templates and operators stay as they are. */
const char *dh_codeview_names_undecorate (DhCodeviewNames *self, const char *name);
