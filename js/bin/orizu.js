#!/usr/bin/env node
'use strict'
// `orizu optimizations run-gepa` is ours. Any other command goes to the real Orizu CLI.

const { commandLine, exitWith } = require('../command-line.js')
const { handOver } = require('../orizu-cli.js')

const argv = process.argv.slice(2)
let words = 0
while (/^--(local|json|server(=.*)?)$/.test(argv[words] ?? '')) words += argv[words] === '--server' ? 2 : 1

const ours = argv[words] === 'optimizations' && argv[words + 1] === 'run-gepa'
exitWith(ours ? commandLine(argv.toSpliced(words, 2), { asOrizu: true }) : handOver(argv))
