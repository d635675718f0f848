project('diaghost', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DDH_VERSION="@0@"'.format(meson.project_version()),
  '-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_72',
  '-Wno-unused-parameter',
  '-Wno-missing-field-initializers',
  '-Wmissing-prototypes',
  '-Wformat=2',
  '-Wshadow',
  language: 'c',
)

# Clang takes a variable that only holds a lock for unused, and looks into GLib's own headers.
if cc.get_id() == 'clang'
  add_project_arguments('-Wno-unused-variable', '-Wno-format-nonliteral', language: 'c')
endif

# Debian's libdwarf comes without a pkg-config file.
libdwarf = dependency('libdwarf', required: false)
if not libdwarf.found()
  libdwarf = cc.find_library('dwarf', has_headers: ['libdwarf/libdwarf.h'])
endif

dependencies = [
  dependency('gio-unix-2.0', version: '>= 2.72'),
  dependency('json-glib-1.0'),
  dependency('jsonrpc-glib-1.0'),
  dependency('libdeflate'),
  dependency('libelf'),
  dependency('libprotobuf-c'),
  dependency('libsoup-3.0', version: '>= 3.2'),
  dependency('libzstd'),
  dependency('sqlite3'),
  dependency('threads'),
  dependency('yajl'),
  libdwarf,
  cc.find_library('iberty'),
  cc.find_library('m'),
]

root_include = include_directories('.', 'include')

# The others add to `sources` and `dependencies`. Rules for diaghost/ live in meson/, because a build folder of that
# name would collide with the executable.
subdir('meson/sources')
subdir('meson/agent')
subdir('meson/benchmarks')
subdir('meson/export')
subdir('meson/pprof')
subdir('meson/runtimes')
subdir('editors/page')
subdir('include')

core = static_library('diaghost-core', sources, dependencies: dependencies, include_directories: root_include)
core_dep = declare_dependency(link_whole: core, dependencies: dependencies, include_directories: root_include)

main = ['diaghost/cli/main.c']
wrapped = []
if get_option('b_sanitize') == 'thread'
  main += 'tests/unit/thread-annotations.c'
  foreach name : ['mutex_lock', 'mutex_unlock', 'rw_lock_reader_lock', 'rw_lock_reader_unlock', 'rw_lock_writer_lock',
                  'rw_lock_writer_unlock', 'cond_wait', 'cond_wait_until', 'atomic_ref_count_dec',
                  'atomic_ref_count_compare', 'atomic_rc_box_release_full', 'thread_pool_new', 'thread_pool_push',
                  'thread_pool_free', 'async_queue_push', 'async_queue_pop', 'async_queue_try_pop',
                  'async_queue_timeout_pop', 'thread_pool_new_full']
    wrapped += '-Wl,--wrap=g_' + name
  endforeach
endif
executable('diaghost', main, dependencies: core_dep, link_args: wrapped, install: true)

subdir('packaging')
if get_option('tests')
  subdir('tests/unit')
endif
if get_option('fuzzers')
  subdir('tests/fuzz')
endif
