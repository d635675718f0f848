# The page is bundled into the program. Its few packages are installed in the build folder, once for each lock file.
node = find_program('node')
npm = find_program('npm')

page_packages = custom_target('page-packages',
  input: ['../package.json', '../package-lock.json'],
  output: 'packages.stamp',
  command: ['sh', '-ec', '''cp "$2" "$3" "$4"; "$1" ci --prefix "$4" --omit=dev --ignore-scripts --prefer-offline --no-audit --no-fund --loglevel=error >/dev/null; touch "$5"''',
            'install', npm, '@INPUT@', '@OUTDIR@', '@OUTPUT@'],
)

page_bundle = custom_target('page-bundle',
  input: ['build.mjs', page_packages],
  output: ['page.js', 'page.css'],
  depfile: 'page.d',
  command: [node, '@INPUT0@', '@OUTDIR@', '@OUTDIR@'],
)

sources += import('gnome').compile_resources('dh-page-resources', 'page.gresource.xml',
  c_name: 'dh_page',
  dependencies: page_bundle,
)[0]
