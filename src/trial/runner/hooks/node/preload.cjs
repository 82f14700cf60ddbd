// Loaded into each Node process. Where that is a test runner, asks it for a report, and narrows it.
'use strict';

const fs = require('fs');
const path = require('path');

const folder = path.dirname(__dirname);
const reportFor = (runner) => path.join(folder, 'reports', `${process.pid}-${Date.now()}.${runner}`);
const has = (args, option) => args.some((arg) => option.test(arg));
const markNarrowed = () => fs.writeFileSync(path.join(folder, 'narrowed'), '');

function filterFor(runner) {
  const file = path.join(folder, 'only', runner);
  return fs.existsSync(file) ? JSON.parse(fs.readFileSync(file, 'utf8')) : {};
}

// Jest and Vitest take nearly the same options.
function addOptions(runner, reporting, noCoverage) {
  let args = process.argv.slice(2);
  const verb = args[0] === 'run' ? [args.shift()] : [];
  const { files, pattern } = filterFor(runner);
  // A second list of files would add tests to the command's own choice.
  const choosesFiles = has(args, /^(?:[^-]|--testPath|--runTestsByPath)/);
  const quote = (name) => (runner === 'jest' ? name.replace(/\W/g, '\\$&') : name);
  const names = files && !choosesFiles ? files.map((file) => quote(path.basename(file))) : [];
  const options = pattern && !has(args, /^(-t|--testNamePattern)/) ? [`--testNamePattern=${pattern}`] : [];
  if (names.length + options.length > 0) {
    markNarrowed();
    // Part of a suite cannot reach the coverage that is asked of the whole.
    args = args.filter((arg) => !/^--(coverage|collectCoverage|passWithNoTests)$/.test(arg));
    if (!has(args, /^--(no-)?coverage(=|\.enabled|$)/)) options.push(noCoverage);
    options.push('--passWithNoTests');
  }
  process.argv.splice(2, Infinity, ...verb, ...names, ...args, ...options, ...reporting);
}

function mocha(script) {
  const narrow = (apply) => {
    const { pattern } = filterFor('mocha');
    if (!pattern) return;
    markNarrowed();
    apply(pattern);
  };
  try {
    require('./mocha.cjs')(script, reportFor('mocha'), narrow);
  } catch {
    // A Mocha that cannot be hooked still runs, and is judged by its exit status.
  }
}

function jest(args) {
  const ownReport = has(args, /^--(json|outputFile)/);
  addOptions('jest', ownReport ? [] : ['--json', `--outputFile=${reportFor('jest')}`], '--coverage=false');
}

function vitest(args) {
  const usual = has(args, /^--reporter/) ? [] : ['--reporter=default'];
  const ownReport = has(args, /^--outputFile(=|$|\.json)|^(--reporter=)?json$/);
  const reporting = [...usual, '--reporter=json', `--outputFile.json=${reportFor('vitest')}`];
  addOptions('vitest', ownReport ? [] : reporting, '--coverage.enabled=false');
}

// Node has read its own options by now, so it is started again with one more reporter.
function nodeTest() {
  const all = [...process.execArgv, ...process.env.NODE_OPTIONS.split(' ')];
  const options = [];
  if (!has(all, /^--test-reporter(=|$)/)) options.push('--test-reporter=spec');
  if (!has(all, /^--test-reporter-destination/)) options.push('--test-reporter-destination=stdout');
  options.push(`--test-reporter=${path.join(__dirname, 'reporter.cjs')}`);
  options.push(`--test-reporter-destination=${reportFor('node')}`);
  const args = [...process.execArgv, ...options, ...process.argv.slice(1)];
  const env = { ...process.env, DEPUTY_IN_TEST: 'node' };
  const run = require('child_process').spawnSync(process.execPath, args, { stdio: 'inherit', env });
  if (run.signal) process.kill(process.pid, run.signal);
  process.exit(run.status ?? 1);
}

// Only whole files are left out: a name pattern also drops the subtests of a test that it
// matches, which then passes with nothing checked.
function nodeTestFile() {
  process.env.DEPUTY_IN_TEST = '1';
  const { files } = filterFor('node');
  if (!files) return;
  markNarrowed();
  const stem = (file) => path.basename(file, path.extname(file));
  if (!files.map(stem).includes(stem(process.argv[1]))) process.exit(0);
}

// Part of a suite cannot reach the coverage that is asked of the whole.
function dropThresholds(args) {
  if (!filterFor('node').files && !filterFor('mocha').pattern) return;
  if (args[0] === 'check-coverage') process.exit(0);
  const others = args.filter((arg) => !/^--(100|check-coverage)(=|$)/.test(arg));
  process.argv.splice(2, Infinity, '--check-coverage=false', '--100=false', ...others);
}

function main() {
  const script = process.argv[1] ?? '';
  const args = process.argv.slice(2);
  if (process.env.DEPUTY_IN_TEST === 'node' && process.env.NODE_TEST_CONTEXT) return nodeTestFile();
  if (process.env.DEPUTY_IN_TEST) return;
  if (process.execArgv.includes('--test')) {
    if (process.allowedNodeEnvironmentFlags.has('--test-reporter')) nodeTest();
    return;
  }
  if (/\/\.?bin\/(c8|nyc)(\.js)?$/.test(script)) return dropThresholds(args);
  if (/\/(\.?bin\/_?mocha(\.js)?|mocha\/lib\/cli\/cli\.c?js)$/.test(script)) return mocha(script);
  const runner = /\/(?:\.?bin\/(jest)(?:\.js)?|(vitest)(?:\.mjs)?)$/.exec(script);
  if (!runner || has(args, /^(--(listTests|showConfig|version|help|clearCache)|list|bench)$/)) return;
  // A run that a test starts is part of that test, and is left alone.
  process.env.DEPUTY_IN_TEST = '1';
  (runner[1] ? jest : vitest)(args);
}

main();
