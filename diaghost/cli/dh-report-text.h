/* The results of stack views, as text for people. Paths under `root` are shown from there. */
#pragma once

#include <json-glib/json-glib.h>

void dh_report_print_functions (JsonObject *result, const char *root);
void dh_report_print_tree (JsonObject *result, const char *root);
void dh_report_print_files (JsonObject *result, const char *root);

/* The result of `profile/hotLines` beside the source, or alone if `text` is NULL. */
void dh_report_print_lines (JsonObject *result, const char *path, const char *text, const char *root);
