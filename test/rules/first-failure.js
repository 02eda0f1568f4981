// A Jest environment that skips the rest of a file once a test has failed. One failure is all that a break needs.
import { TestEnvironment } from 'jest-environment-node';

export default class extends TestEnvironment {
  #hasFailed = false;

  handleTestEvent({ name, test }) {
    if (name === 'test_fn_failure') this.#hasFailed = true;
    if (name === 'test_start' && this.#hasFailed) test.mode = 'skip';
  }
}
