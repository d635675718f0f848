/* One HTML file that shows a view: a template, and the replies of the methods that the page would call. */
#pragma once

#include "diaghost/export/dh-output.h"
#include "diaghost/server/dh-view.h"

/* `call` holds the view's `session` and `filter`. */
gboolean dh_write_html_report (DhCall *call, DhView *view, const char *name, DhOutput *output,
                               GError **error);
