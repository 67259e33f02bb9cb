#!/usr/bin/env node
'use strict'

const { commandLine, exitWith } = require('../command-line.js')

exitWith(commandLine(process.argv.slice(2)))
