// @ts-check
// Loaded before a Node program. Runs V8's profiler, and saves the profile when the thread ends or the recording does.
// Node's own --cpu-prof saves nothing when a signal ends the program.
'use strict';

const fs = require('fs');
const inspector = require('inspector');
const path = require('path');
const { Worker, isMainThread, workerData } = require('worker_threads');

const STOP_FILE = path.join(__dirname, 'stop');
const SAVE = 'diaghost.save';
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];

/** @param {() => void} action */
function onStop(action) {
  const timer = setInterval(() => {
    if (!fs.existsSync(STOP_FILE)) return;
    clearInterval(timer);
    action();
  }, 50);
  return timer;
}

/** A thread of its own, since the inspector can interrupt code that never returns to the event loop. */
function watch() {
  onStop(() => {
    const session = new inspector.Session();
    const alive = setInterval(() => {}, 1000);
    session.connectToMainThread();
    session.post('NodeWorker.enable', { waitForDebuggerOnStart: false });
    const message = { id: 1, method: 'Runtime.evaluate', params: { expression: `process[Symbol.for('${SAVE}')]?.()` } };
    session.on('NodeWorker.attachedToWorker', ({ params }) =>
      session.post('NodeWorker.sendMessageToWorker', { sessionId: params.sessionId, message: JSON.stringify(message) }));
    session.post(message.method, message.params, () =>
      setTimeout(() => {
        session.disconnect();
        clearInterval(alive);
      }, 50));
  });
}

function profile() {
  const tid = path.basename(fs.readlinkSync('/proc/thread-self'));
  const file = path.join(__dirname, `${process.pid}-${tid}`);
  const session = new inspector.Session();
  let isSaved = false;

  function save() {
    if (isSaved) return;
    isSaved = true;
    SIGNALS.forEach((signal) => process.off(signal, onSignal));
    session.post('Profiler.stop', (error, result) => {
      if (error || !fs.existsSync(__dirname)) return;
      fs.writeFileSync(`${file}.running`, JSON.stringify(result.profile));
      fs.renameSync(`${file}.running`, `${file}.cpuprofile`);
    });
    session.disconnect();
  }

  /** The program's own listeners come after this one has gone, and decide what the signal does. @param {string} signal */
  function onSignal(signal) {
    if (process.listenerCount(signal) > 0) return;
    save();
    process.kill(process.pid, signal);
  }

  fs.writeFileSync(`${file}.running`, '');
  Object.defineProperty(process, Symbol.for(SAVE), { value: save });
  process.on('exit', save);
  if (isMainThread) {
    SIGNALS.forEach((signal) => process.prependOnceListener(/** @type {NodeJS.Signals} */ (signal), onSignal));
    new Worker(__filename, { workerData: SAVE, env: {}, execArgv: [] }).unref();
  }
  session.connect();
  session.post('Profiler.enable');
  session.post('Profiler.setSamplingInterval', { interval: Math.round(1e6 / Number(process.env.DIAGHOST_FREQUENCY_HZ ?? 1000)) });
  session.post('Profiler.start');
}

if (workerData === SAVE) watch();
else if (!fs.existsSync(STOP_FILE)) profile();
