// Listens to Mocha's runner, so that the project's own reporter stays as it is.
'use strict';

const fs = require('fs');
const { createRequire } = require('module');
const path = require('path');

module.exports = function hook(script, report, narrow) {
  const { Runner } = createRequire(fs.realpathSync(script))('mocha');
  // Bound now, because tests replace such functions with mocks.
  const { openSync, writeSync } = fs;
  const { stringify } = JSON;
  const run = Runner.prototype.run;

  // A file that does not load stops Mocha before any test. Mocha may also have run in a child.
  const countReports = () => fs.readdirSync(path.dirname(report)).length;
  const before = countReports();
  process.once('exit', (code) => {
    if (code === 0 || Runner.prototype.run === run || countReports() > before) return;
    const result = { name: '', status: 'errored', message: 'Mocha stopped before it ran a test.' };
    fs.writeFileSync(report, `${stringify(result)}\n`);
  });

  Runner.prototype.run = function runAndRecord(...args) {
    Runner.prototype.run = run;
    process.env.DEPUTY_IN_TEST = '1';
    const descriptor = openSync(report, 'a');
    const record = (test, status, error) => {
      const name = test.titlePath().filter(Boolean).join(' > ');
      const message = String(error?.stack ?? error ?? '');
      writeSync(descriptor, `${stringify({ file: test.file, name, status, message })}\n`);
    };
    this.on('pass', (test) => record(test, 'passed'));
    this.on('pending', (test) => record(test, 'skipped'));
    this.on('retry', (test, error) => record(test, 'flaky', error));
    this.on('fail', (test, error) => {
      if (test.type === 'hook') record(test.parent, 'errored', error);
      else record(test, 'failed', error);
    });
    // A second pattern would replace the command's own choice.
    if (String(this._grep) === '/.*/') narrow((pattern) => this.grep(new RegExp(pattern)));
    return run.apply(this, args);
  };
};
