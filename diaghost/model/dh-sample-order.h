#pragma once

#include "diaghost/model/dh-profile.h"

/* By thread, and then by time. */
void dh_sort_samples (DhSample *samples, gsize n_samples);
