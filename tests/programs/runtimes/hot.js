// Does known work on marked lines. The argument is seconds of CPU time; "worker" spins in a worker thread instead.
const { Worker, isMainThread } = require('worker_threads');

function spin(x) {
  for (let i = 0; i < 2e6; i++) x = (x * 1103515245 + i) % 1000003; // HOT
  return x;
}

function run(seconds) {
  const used = () => (process.cpuUsage().user + process.cpuUsage().system) * 1e3;
  const start = used();
  require('fs').writeSync(1, 'ready\n');
  while (used() - start < seconds * 1e9) spin(1);
  require('fs').writeSync(1, `spun ${used() - start}\n`);
}

if (isMainThread && process.argv[3] === 'worker') new Worker(__filename, { argv: [process.argv[2]] });
else setTimeout(run, 300, Number(process.argv[2]));
