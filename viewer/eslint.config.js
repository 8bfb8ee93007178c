// Run from the repository's root, so that it reaches the benchmark too.
import js from '@eslint/js';
import globals from 'globals';

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: 'error',
      'max-lines': ['error', 450],
      'no-shadow': 'error',
      'no-var': 'error',
      'prefer-const': 'error',
      // Names from a recording must stay text.
      'no-restricted-properties': [
        'error',
        ...['innerHTML', 'outerHTML', 'insertAdjacentHTML'].map((property) => ({ property })),
      ],
    },
  },
  { ignores: ['viewer/page/**'], languageOptions: { globals: globals.node } },
];
