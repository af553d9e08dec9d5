import js from '@eslint/js';
import globals from 'globals';

export default [
  { ignores: ['.cache/', 'dist/', '**/vendor/'] },
  js.configs.recommended,
  {
    rules: {
      eqeqeq: 'error',
      'no-var': 'error',
      'prefer-const': ['error', { destructuring: 'all' }],
      // Users' text stays text.
      'no-restricted-properties': ['error', ...['innerHTML', 'outerHTML', 'insertAdjacentHTML'].map((property) => ({ property }))],
    },
  },
  { ignores: ['test/aisdk/**'], languageOptions: { globals: globals.browser } },
  { files: ['test/aisdk/**'], languageOptions: { globals: globals.nodeBuiltin } },
];
