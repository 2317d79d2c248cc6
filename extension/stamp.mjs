// Builds are not byte-identical, so the bundle carries a hash of the sources that it was built from.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';

const STAMP = 'jupyter/labextensions/mmreport/sources.sha256';
const inside = folder => readdirSync(folder).map(name => `${folder}/${name}`);
const sources = ['package.json', 'package-lock.json', 'tsconfig.json', ...inside('src'), ...inside('style')];

const hash = createHash('sha256');
for (const path of sources.sort()) {
  hash.update(`${path}\0${readFileSync(path, 'utf8').replaceAll('\r\n', '\n')}\0`);
}
const digest = `${hash.digest('hex')}\n`;

if (process.argv[2] === 'write') {
  writeFileSync(STAMP, digest);
} else if (readFileSync(STAMP, 'utf8') !== digest) {
  console.error('The bundle is stale. Run `npm run build` in extension/, and commit the result.');
  process.exit(1);
}
