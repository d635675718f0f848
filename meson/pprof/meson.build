sources += custom_target('pprof-messages',
  input: meson.project_source_root() / 'diaghost/import/dh-pprof.proto',
  output: ['dh-pprof.pb-c.c', 'dh-pprof.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@SOURCE_ROOT@/diaghost/import', '--c_out=@OUTDIR@', 'dh-pprof.proto'],
)
dependencies += declare_dependency(include_directories: include_directories('.'))
