import js from '@eslint/js';
import globals from 'globals';
import ts from 'typescript-eslint';

/** Imports point inward: a package may not import those listed for it. */
const forbid = (folder, group) => ({
  files: [`pkg/${folder}/**`],
  rules: { 'no-restricted-imports': ['error', { patterns: [{ regex: group }] }] },
});

export default ts.config(
  { ignores: ['dist', 'artifacts'] },
  js.configs.recommended,
  ts.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['cmd/**', 'pkg/**'],
    extends: [ts.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/no-confusing-void-expression': 'off',
      complexity: ['warn', 20],
      'max-depth': ['warn', 4],
    },
  },
  forbid('model', '^(?!\\./)'),
  forbid('plan', '^(?!\\./|\\.\\./model/)'),
  forbid('reconcile', '/(source|collector|report|config|cluster)/'),
  forbid('collector', '/(source|plan|reconcile|report|config)/'),
  forbid('source', '/(plan|reconcile|report|cluster)/'),
);
