/* C++ exceptions, through the entry points of the Itanium ABI. No code of the program is run to learn about
 * one, not even what (). */
#include "diaghost/agent/dh-agent.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

typedef struct TypeInfo TypeInfo;

struct TypeInfo
{
  const TypeInfo *const *vtable; /* the entry before the first is the TypeInfo of this TypeInfo */
  const char *name;
  const TypeInfo *base; /* only in one that describes plain single inheritance */
};

typedef enum
{
  ENTRY_THROW,
  ENTRY_RETHROW,
  ENTRY_BEGIN_CATCH,
  ENTRY_CURRENT_TYPE,
  N_ENTRIES,
} Entry;

static const char *const entry_names[N_ENTRIES] = { "__cxa_throw", "__cxa_rethrow", "__cxa_begin_catch",
                                                    "__cxa_current_exception_type" };

/* A C program's plug-ins may each bring a C++ library that is in no global scope, so the function that a
 * call would have reached depends on the caller. */
typedef struct
{
  uint64_t caller;
  uint32_t generation;
  void *function;
} Binding;

static DH_THREAD_LOCAL Binding bindings[N_ENTRIES];
static void *global_functions[N_ENTRIES];
static uint32_t generation;

DH_DECLARE_NEXT (dlclose);

DH_EXPORT __attribute__ ((noreturn)) void __cxa_throw (void *object, const TypeInfo *type,
                                                       void (*destroy) (void *));
DH_EXPORT __attribute__ ((noreturn)) void __cxa_rethrow (void);
DH_EXPORT void *__cxa_begin_catch (void *exception);

void
dh_agent_throws_forget_libraries (void)
{
  DH_ADD (generation, 1);
  for (Entry entry = 0; entry < N_ENTRIES; entry++)
    global_functions[entry] = NULL;
}

static void *
find_in_library (const char *path, Entry entry)
{
  void *library = path[0] != '\0' ? dlopen (path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  void *function = library != NULL ? dlsym (library, entry_names[entry]) : NULL;

  if (library != NULL)
    DH_NEXT (dlclose) (library);
  return function;
}

DH_SLOW_PATH static void *
bind_entry (Entry entry, uint64_t caller)
{
  void *function = global_functions[entry] = dlsym (RTLD_NEXT, entry_names[entry]);
  struct link_map *library = NULL;
  Dl_info info;

  if (function != NULL)
    return function;

  if (dladdr1 ((void *) (caller - 1), &info, (void **) &library, RTLD_DL_LINKMAP) != 0)
    function = find_in_library (library->l_name, entry);

  /* JIT code, or a library that relies on the one that loaded it. */
  if (function == NULL)
    function = find_in_library ("libstdc++.so.6", entry);
  if (function == NULL)
    function = find_in_library ("libc++abi.so.1", entry);
  if (function == NULL)
    abort (); /* without us, the dynamic linker would have ended the program here */
  dlerror ();

  bindings[entry] = (Binding){ caller, DH_LOAD (generation), function };
  return function;
}

static void *
find_entry (Entry entry, uint64_t caller)
{
  void *function = global_functions[entry];
  int saved_errno = errno;

  if (function != NULL)
    return function;
  if (bindings[entry].caller == caller && bindings[entry].generation == DH_LOAD (generation))
    return bindings[entry].function;

  function = bind_entry (entry, caller);
  errno = saved_errno;
  return function;
}

/* In both standard libraries, these two classes keep their message behind the vtable pointer. */
static const char *
find_message (const void *object, const TypeInfo *type)
{
  for (; object != NULL; type = type->base)
    if (strcmp (type->name, "St13runtime_error") == 0 || strcmp (type->name, "St11logic_error") == 0)
      return ((const char *const *) object)[1];
    else if (strcmp (type->vtable[-1]->name, "N10__cxxabiv120__si_class_type_infoE") != 0)
      break;
  return "";
}

static void
send_throw (DhAgentRegion *region, const void *object, const TypeInfo *type, DhAgentRegisters caller)
{
  const char *message = find_message (object, type);
  size_t name_length = strnlen (type->name, DH_AGENT_MAX_TEXT);
  size_t message_length = message != NULL ? strnlen (message, DH_AGENT_MAX_TEXT) : 0;
  DhAgentEvent fields = { .stack = dh_agent_capture_stack (region, caller) };
  DhAgentEvent *event = dh_agent_begin_event (region, &fields, name_length + message_length + 2);

  if (event == NULL)
    return;

  memcpy (event->text, type->name, name_length);
  if (message_length > 0)
    memcpy (event->text + name_length + 1, message, message_length);
  dh_agent_commit (event, DH_EVENT_THROW);
}

DH_EXPORT void
__cxa_throw (void *object, const TypeInfo *type, void (*destroy) (void *))
{
  DhAgentRegion *region = dh_agent_active_region_for (DH_AGENT_THROWS);
  __typeof__ (__cxa_throw) *next = find_entry (ENTRY_THROW, DH_CALLER.pc);

  if (region != NULL && type != NULL)
    send_throw (region, object, type, DH_CALLER);
  next (object, type, destroy);
  __builtin_unreachable ();
}

DH_EXPORT void
__cxa_rethrow (void)
{
  DhAgentRegion *region = dh_agent_active_region_for (DH_AGENT_THROWS);
  __typeof__ (__cxa_rethrow) *next = find_entry (ENTRY_RETHROW, DH_CALLER.pc);
  static const TypeInfo unknown = { .name = "" };

  if (region != NULL)
    {
      const TypeInfo *(*get_type) (void) = find_entry (ENTRY_CURRENT_TYPE, DH_CALLER.pc);
      const TypeInfo *type = get_type ();

      send_throw (region, NULL, type != NULL ? type : &unknown, DH_CALLER);
    }
  next ();
  __builtin_unreachable ();
}

/* Clang's -finstrument-functions does not report the calls that an exception ends. */
DH_EXPORT void *
__cxa_begin_catch (void *exception)
{
  __typeof__ (__cxa_begin_catch) *next = find_entry (ENTRY_BEGIN_CATCH, DH_CALLER.pc);

  dh_agent_calls_unwind_to (DH_CALLER.sp);
  return next (exception);
}
