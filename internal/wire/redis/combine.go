package redis

var combineCommands []command
