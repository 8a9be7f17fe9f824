package redis

var sortedSetCommands []command
