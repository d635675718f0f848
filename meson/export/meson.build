sources += import('gnome').compile_resources('dh-export-resources', '../../diaghost/export/export.gresource.xml',
  source_dir: '../../diaghost/export',
  c_name: 'dh_export',
)[0]
