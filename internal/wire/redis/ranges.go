package redis

var rangeCommands []command
