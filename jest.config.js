const project = (name, folder = name) => ({
  displayName: name,
  testMatch: [`<rootDir>/test/${folder}/**/*.test.ts`],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2023', experimental: { keepImportAttributes: true } } }] },
});

export default {
  testTimeout: 60_000,
  projects: [project('unit'), project('core', 'e2e/core'), project('full', 'e2e/full'), project('vm')],
};
