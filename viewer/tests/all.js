// Many files of tests in one process, since a browser takes longer to start than most take to run.
// `node all.js 1 2` runs the first of two shares of them.
import { readdirSync } from 'node:fs';

const [share = 1, shares = 1] = process.argv.slice(2).map(Number);
const names = readdirSync(new URL('.', import.meta.url))
  .filter((name) => name.endsWith('.test.js'))
  .filter((_, i) => i % shares === share - 1);
for (const name of names) await import(`./${name}`);
