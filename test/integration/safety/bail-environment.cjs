const { TestEnvironment } = require('jest-environment-node');

/** Skips the rest of a test file after its first failure. Jest's own `--bail` counts files. */
module.exports = class BailEnvironment extends TestEnvironment {
  #hasFailed = false;

  handleTestEvent({ name, test }) {
    if (name === 'test_fn_failure') this.#hasFailed = true;
    if (name === 'test_start' && this.#hasFailed) test.mode = 'skip';
  }
};
