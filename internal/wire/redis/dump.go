package redis

var dumpCommands []command
