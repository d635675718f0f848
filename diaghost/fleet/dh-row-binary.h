/* ClickHouse's RowBinary format. Numbers are little-endian, and an array is its length and then its items. */
#pragma once

#include <glib.h>

void dh_row_put_number (GByteArray *row, guint64 value, guint n_bytes);
void dh_row_put_double (GByteArray *row, double value);
void dh_row_put_length (GByteArray *row, guint64 length);
void dh_row_put_text (GByteArray *row, const char *text);
