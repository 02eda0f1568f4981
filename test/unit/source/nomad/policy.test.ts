import { expect, test } from '@jest/globals';
import { controllerPolicy } from '../../../../pkg/source/nomad/policy.ts';

test.each([
  [[], 'submit-job'],
  [['1.9.7'], 'submit-job'],
  [['1.11.1+ent'], 'submit-job'],
  [['1.11.3', '1.10.5'], 'submit-job'],
  [['1.11.2'], 'delete-service-registration'],
  [['1.11.10+ent', '2.0.5'], 'delete-service-registration'],
])("for servers of %j, the controller's policy grants %s", (releases, right) => {
  expect(/capabilities = \["read-job", "([\w-]+)"/.exec(controllerPolicy(releases))?.[1]).toBe(right);
});
