/* The registry of instruments. Runtimes come first, so that the general ones see what is left to serve. */

#include "diaghost/collect/dh-instrument.h"

#pragma weak dh_instrument_dotnet
#pragma weak dh_instrument_dotnet_live
#pragma weak dh_instrument_heap
#pragma weak dh_instrument_benchmark
#pragma weak dh_instrument_java
#pragma weak dh_instrument_node
#pragma weak dh_instrument_python
#pragma weak dh_instrument_go
#pragma weak dh_instrument_julia
#pragma weak dh_instrument_agent
#pragma weak dh_instrument_os

const DhInstrument *const *
dh_instruments (void)
{
  static const DhInstrument *const listed[] = {
    &dh_instrument_dotnet, &dh_instrument_dotnet_live, &dh_instrument_heap,   &dh_instrument_benchmark,
    &dh_instrument_java,   &dh_instrument_node,        &dh_instrument_python, &dh_instrument_go,
    &dh_instrument_julia,  &dh_instrument_agent,       &dh_instrument_os,
  };
  static const DhInstrument *present[G_N_ELEMENTS (listed) + 1];
  static gsize once;

  if (g_once_init_enter (&once))
    {
      for (guint i = 0, n = 0; i < G_N_ELEMENTS (listed); i++)
        if (listed[i] != NULL)
          present[n++] = listed[i];
      g_once_init_leave (&once, 1);
    }
  return present;
}

const char *
dh_instruments_find_runtime (const DhProgram *program)
{
  for (const DhInstrument *const *each = dh_instruments (); *each != NULL; each++)
    if ((*each)->recognize != NULL && (*each)->recognize (program))
      return (*each)->runtime;
  return "native";
}

void
dh_launch_free (DhLaunch *self)
{
  g_strfreev (self->argv);
  g_free (self->program);
  g_strfreev (self->envp);
  g_free (self->cwd);
  g_free (self);
}
