sources += import('gnome').compile_resources('dh-benchmark-resources', '../../diaghost/benchmarks/benchmarks.gresource.xml',
  source_dir: '../../diaghost/benchmarks',
  c_name: 'dh_benchmarks',
)[0]
