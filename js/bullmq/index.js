'use strict'

const { invalid } = require('../options.js')
const { Coordinator } = require('./coordinator.js')

/** @type {typeof import('../../bullmq').createEvaluator} */
function createEvaluator(options) {
  const { redis, ...unknown } = options ?? {}
  if (
    typeof redis !== 'string' ||
    !/^rediss?:\/\//.test(redis) ||
    !URL.canParse(redis) ||
    Object.keys(unknown).length
  ) {
    throw invalid("createEvaluator() takes only a URL, as in { redis: 'redis://localhost:6379' }.")
  }
  return { connect: (queue, warn) => Coordinator.connect({ redis, queue, env: process.env, warn }) }
}

module.exports = { createEvaluator }
