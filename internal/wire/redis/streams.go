package redis

var streamCommands []command
