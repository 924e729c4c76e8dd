// For tests/long/browser. A page's scripts share one scope, so each may use what another declares.
'use strict';
const fs = require('node:fs');
const path = require('node:path');
const {configs} = require('@eslint/js');
const globals = require('globals');

function declaredInPages() {
  const directory = path.join(__dirname, '../../pages'), names = {};
  for (const file of fs.readdirSync(directory).filter(name => name.endsWith('.js'))) {
    const text = fs.readFileSync(path.join(directory, file), 'utf8');
    for (const [, name] of text.matchAll(/^(?:const|let|function|async function) (\w+)/gm))
      names[name] = 'writable';
  }
  return names;
}

const ofPages = {...globals.browser, ...declaredInPages()};

module.exports = [
  configs.recommended,
  {rules: {'eqeqeq': 'error', 'no-var': 'error', 'prefer-const': 'error', 'no-nested-ternary': 'error', 'strict': 'error'}},
  {
    files: ['pages/*.js'],
    languageOptions: {sourceType: 'script', globals: ofPages},
    rules: {
      'strict': ['error', 'global'],
      'no-redeclare': ['error', {builtinGlobals: false}],
      'no-unused-vars': ['error', {vars: 'local'}],
    },
  },
  // The tests hand functions to the page, which run there.
  {files: ['tests/browser/*.js'], languageOptions: {sourceType: 'commonjs', globals: {...ofPages, ...globals.node}},
    rules: {'no-redeclare': ['error', {builtinGlobals: false}]}},
];
