sources += import('gnome').compile_resources('dh-runtime-resources', '../../diaghost/collect/runtimes/runtimes.gresource.xml',
  source_dir: '../../diaghost/collect/runtimes',
  c_name: 'dh_runtimes',
)[0]
