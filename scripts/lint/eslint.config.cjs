'use strict';

const js = require('@eslint/js');

const globals = ['Buffer', 'console', 'process', 'setImmediate', 'setTimeout'];

module.exports = [
  js.configs.recommended,
  {
    languageOptions: { sourceType: 'commonjs', globals: Object.fromEntries(globals.map((name) => [name, 'readonly'])) },
    rules: { 'no-unused-vars': ['error', { argsIgnorePattern: '^_' }] },
  },
  { ignores: ['ui/static/lib/'] },
  { files: ['ui/**'], languageOptions: { sourceType: 'module', globals: require('globals').browser } },
];
