import js from '@eslint/js';

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: { process: 'readonly', URL: 'readonly' } },
    rules: { eqeqeq: 'error', 'no-shadow': 'error', 'no-var': 'error', 'prefer-const': 'error' },
  },
];
