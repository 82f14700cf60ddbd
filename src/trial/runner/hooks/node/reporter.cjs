// A reporter for node:test that writes the result of each test as a line of JSON.
'use strict';

const path = require('path');

function statusOf(type, test) {
  if (test.skip !== undefined) return 'skipped';
  if (test.todo !== undefined || test.expectFailure) return 'expected-failure';
  if (type === 'test:pass') return 'passed';
  return test.details.error?.failureType === 'hookFailed' ? 'errored' : 'failed';
}

module.exports = async function* report(events) {
  const titles = [];
  const errorOutput = new Map();
  for await (const { type, data: test } of events) {
    if (type === 'test:start') titles.splice(test.nesting, Infinity, test.name);
    if (type === 'test:stderr') {
      const file = path.resolve(test.file);
      errorOutput.set(file, `${errorOutput.get(file) ?? ''}${test.message}`.slice(-4000));
    }
    if (type !== 'test:pass' && type !== 'test:fail') continue;

    const file = test.file?.startsWith('file:') ? require('url').fileURLToPath(test.file) : test.file;
    const { error } = test.details;
    const cause = error?.cause ?? error;
    const result = {
      file,
      name: [...titles.slice(0, test.nesting), test.name].join(' > '),
      status: statusOf(type, test),
      message: String(cause?.stack ?? cause ?? ''),
    };
    // A file appears as a test when it holds none, or when its process failed.
    if (path.resolve(test.name) === file) {
      if (type === 'test:pass') continue;
      Object.assign(result, { name: '', status: 'errored', message: errorOutput.get(file) ?? result.message });
    }
    const failedItself = error && error.failureType !== 'subtestsFailed';
    if (test.details.type === 'suite' && !failedItself && result.status !== 'skipped') continue;
    yield `${JSON.stringify(result)}\n`;
  }
};
