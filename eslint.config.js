import js from '@eslint/js';
import globals from 'globals';
import ts from 'typescript-eslint';
import { imports } from './scripts/import-rules.js';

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
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: false }],
      complexity: ['warn', 20],
      'max-depth': ['warn', 4],
    },
  },
  {
    files: ['pkg/**'],
    plugins: { allocgc: { rules: { imports } } },
    rules: { 'allocgc/imports': 'error' },
  },
);
