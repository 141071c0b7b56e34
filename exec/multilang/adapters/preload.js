// Lets require('./storm') find gale's module when the script has no such file beside it.
'use strict';

const loader = /** @type {{_resolveFilename(request: string, ...rest: unknown[]): string}} */ (
  /** @type {unknown} */ (require('node:module'))
);
const resolve = loader._resolveFilename;
const ours = require.resolve('./storm.js');

loader._resolveFilename = function (request, ...rest) {
  try {
    return resolve.call(this, request, ...rest);
  } catch (error) {
    if (/^(\.\.?\/)*storm(\.js)?$/.test(request)) return ours;
    throw error;
  }
};
