// Bundles the extension with the page and packages it: node build.mjs [OUTPUT.vsix]
import { execFileSync } from 'node:child_process';
import { copyFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createVSIX } from '@vscode/vsce';
import { build } from 'esbuild';

const here = fileURLToPath(new URL('.', import.meta.url));
const dist = join(here, 'dist');

await build({
  entryPoints: [join(here, 'src/extension.ts')],
  outdir: dist,
  bundle: true,
  minify: true,
  platform: 'node',
  external: ['vscode'],
  logLevel: 'warning',
});
execFileSync(process.execPath, [join(here, '../page/build.mjs'), dist], { stdio: 'inherit' });
copyFileSync(join(here, '../../LICENSE'), join(dist, 'LICENSE'));
await createVSIX({
  cwd: here,
  packagePath: resolve(process.argv[2] ?? join(here, 'diaghost.vsix')),
  dependencies: false,
  allowMissingRepository: true,
  skipLicense: true,
});
