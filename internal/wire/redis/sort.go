package redis

var sortCommands []command
