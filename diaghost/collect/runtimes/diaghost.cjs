// @ts-check
// Loaded before a Node program. Runs V8's profiler, and saves what it has every second and at the end, so that the
// session grows and a killed program loses little. dh-node.c names the files.
'use strict';

const { existsSync, readlinkSync, renameSync, rmSync, writeFileSync } = require('fs');
const inspector = require('inspector');
const path = require('path');
const { Worker, isMainThread, workerData } = require('worker_threads');

const FOLDER = process.env.DIAGHOST_SCRATCH ?? '';
const STOP_FILE = path.join(FOLDER, 'stop');
const SAVE_SLICE = 'diaghost.saveSlice';
const FINISH = 'diaghost.finish';
const SIGNALS = /** @type {const} */ (['SIGINT', 'SIGTERM', 'SIGHUP']);
const SLICE_MS = 1000;

/** A descendant may start when the recording is over, or as a user to whom its folder is closed. */
function isWanted() {
  return FOLDER !== '' && existsSync(`${FOLDER}/.`) && !existsSync(STOP_FILE);
}

/** The message that makes a thread call one of its functions above. @param {string} name */
function callOf(name) {
  return { id: 1, method: 'Runtime.evaluate', params: { expression: `process[Symbol.for('${name}')]?.()` } };
}

/** It does not wait for the answer: a program that ends while a session is open prints that it waits for a debugger. */
function interruptMainThread() {
  const session = new inspector.Session();
  const { method, params } = callOf(SAVE_SLICE);
  session.connectToMainThread();
  session.post(method, params);
  session.disconnect();
}

function finishAllThreads() {
  const session = new inspector.Session();
  const alive = setInterval(() => {}, 1000);
  const call = callOf(FINISH);
  session.connectToMainThread();
  session.post('NodeWorker.enable', { waitForDebuggerOnStart: false });
  session.on('NodeWorker.attachedToWorker', ({ params }) =>
    session.post('NodeWorker.sendMessageToWorker', { sessionId: params.sessionId, message: JSON.stringify(call) }));
  session.post(call.method, call.params, () =>
    setTimeout(() => {
      session.disconnect();
      clearInterval(alive);
    }, 50));
}

/**
 * A thread of its own, since the inspector can interrupt code that never returns to the event loop.
 * @param {Int32Array} slices how many the main thread has saved
 */
function watch(slices) {
  let expected = 0;
  const nudger = setInterval(() => {
    const saved = Atomics.load(slices, 0);
    if (saved === expected) interruptMainThread();
    if (saved >= expected) expected = saved + Number(saved === expected);
  }, 1.2 * SLICE_MS);
  const poller = setInterval(() => {
    if (isWanted()) return;
    clearInterval(nudger);
    clearInterval(poller);
    finishAllThreads();
  }, 50);
}

function profile() {
  const file = path.join(FOLDER, `${process.pid}-${path.basename(readlinkSync('/proc/thread-self'))}`);
  const keepsWhole = isMainThread && process.ppid === Number(process.env.DIAGHOST_RECORDER);
  const session = new inspector.Session();
  const slices = new Int32Array(new SharedArrayBuffer(4));
  const timer = setInterval(saveSlice, SLICE_MS).unref();
  let isBusy = false;
  let hasFinished = false;

  /** The recorder may be gone or the disk full, and the program must not hear of that. */
  function write(/** @type {string} */ name, /** @type {object} */ profile) {
    try {
      writeFileSync(`${file}.part`, JSON.stringify(profile));
      renameSync(`${file}.part`, name);
    } catch {
      // The recorder counts the CPU time that is missing.
    }
  }

  /** The next slice begins before this one ends, because starting the profiler anew costs a walk of the heap. */
  function saveSlice() {
    if (isBusy || hasFinished) return;
    isBusy = true;
    const ending = Atomics.load(slices, 0);
    inspector.console.profile(`diaghost ${ending + 1}`);
    inspector.console.profileEnd(`diaghost ${ending}`);
    Atomics.add(slices, 0, 1);
    isBusy = false;
  }

  function finish() {
    if (hasFinished) return;
    hasFinished = true;
    clearInterval(timer);
    SIGNALS.forEach((signal) => process.off(signal, onSignal));
    inspector.console.profileEnd(`diaghost ${Atomics.load(slices, 0)}`);
    if (keepsWhole) session.post('Profiler.stop', (error, result) => error || write(`${file}.cpuprofile`, result.profile));
    session.disconnect();
    if (existsSync(`${file}.running`)) rmSync(`${file}.running`, { force: true });
  }

  /** The program's own listeners come after this one has gone, and decide what the signal does. @param {string} signal */
  function onSignal(signal) {
    if (process.listenerCount(signal) > 0) return;
    finish();
    process.kill(process.pid, signal);
  }

  writeFileSync(`${file}.running`, '');
  Object.defineProperty(process, Symbol.for(SAVE_SLICE), { value: saveSlice });
  Object.defineProperty(process, Symbol.for(FINISH), { value: finish });
  process.on('exit', finish);
  if (isMainThread) {
    SIGNALS.forEach((signal) => process.prependOnceListener(signal, onSignal));
    new Worker(__filename, { workerData: { diaghostSlices: slices }, env: { DIAGHOST_SCRATCH: FOLDER }, execArgv: [] }).unref();
  }
  session.connect();
  session.on('Profiler.consoleProfileFinished', ({ params }) => {
    const [owner, number] = (params.title ?? '').split(' ');
    if (owner === 'diaghost') write(`${file}-${number.padStart(9, '0')}.slice`, params.profile);
  });
  session.post('Profiler.enable');
  session.post('Profiler.setSamplingInterval', { interval: Math.round(1e6 / Number(process.env.DIAGHOST_FREQUENCY_HZ ?? 1000)) });
  if (keepsWhole) session.post('Profiler.start');
  inspector.console.profile('diaghost 0');
}

if (workerData?.diaghostSlices) watch(workerData.diaghostSlices);
else if (isWanted()) profile();
