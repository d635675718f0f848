// Bundles the page into page.js and page.css: node build.mjs OUTPUT_FOLDER [PACKAGE_FOLDER]
// PACKAGE_FOLDER holds node_modules, and is editors/ by default.
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

const here = fileURLToPath(new URL('.', import.meta.url));
const [output = 'dist', packages = join(here, '..')] = process.argv.slice(2);
/** @type {(name: 'esbuild') => typeof import('esbuild')} */
const load = createRequire(resolve(packages, 'package.json'));

const { metafile } = await load('esbuild').build({
  entryPoints: { page: join(here, 'src/main.tsx') },
  outdir: output,
  nodePaths: [resolve(packages, 'node_modules')],
  bundle: true,
  minify: true,
  metafile: true,
  logLevel: 'warning',
});

// Tells the build system when to run this again.
const inputs = Object.keys(metafile.inputs).map((path) => path.replaceAll(' ', '\\ '));
writeFileSync(join(output, 'page.d'), `${join(output, 'page.js')}: ${inputs.join(' ')}\n`);
